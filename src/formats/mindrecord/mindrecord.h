/* MindSpore's MindRecord files: a JSON header, then pages. Each row has two records. Its record in
 * a raw page holds its single numbers and strings. Its record in a blob page holds its bytes and
 * arrays. */
#ifndef FDL_FORMATS_MINDRECORD_MINDRECORD_H
#define FDL_FORMATS_MINDRECORD_MINDRECORD_H

#include <jansson.h>

#include "formats/records/format.h"

/* The index holds the extents of the blob records. The .db file beside a MindRecord file is treated
 * as a file with no rows. */
extern const fdl_format fdl_mindrecord_format;

/* These need an index with rows. */
fdl_extent fdl_mindrecord_raw_at(const fdl_index *index, int64_t number);
bool fdl_mindrecord_packs_integers(const fdl_index *index);
const char *fdl_mindrecord_schema_text(const fdl_index *index); /* JSON, with sorted keys */

/* The caller releases `*header`, which is NULL for a .db file. Error messages leave out the
 * path. */
fdl_status fdl_mindrecord_read_header(const fdl_file *file, json_t **header, fdl_error *error);

#endif
