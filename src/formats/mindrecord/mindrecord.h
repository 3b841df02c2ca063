/* MindSpore's MindRecord files: a JSON header, then pages. Each row has a record in a raw page, for
 * its single numbers and strings, and one in a blob page, for its bytes and arrays. */
#ifndef FDL_FORMATS_MINDRECORD_MINDRECORD_H
#define FDL_FORMATS_MINDRECORD_MINDRECORD_H

#include <jansson.h>

#include "formats/records/format.h"

/* The index has the blobs' extents. The .db file beside a shard passes for one with no rows. */
extern const fdl_format fdl_mindrecord_format;

/* These need an index with rows. */
fdl_extent fdl_mindrecord_raw_at(const fdl_index *index, int64_t number);
bool fdl_mindrecord_packs_integers(const fdl_index *index);
const char *fdl_mindrecord_schema_text(const fdl_index *index); /* JSON, with sorted keys */

/* The caller drops `*header`, which is NULL for a .db file. Messages leave out the path. */
fdl_status fdl_mindrecord_read_header(const fdl_file *file, json_t **header, fdl_error *error);

#endif
