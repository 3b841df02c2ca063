/* Indexes tar files that follow WebDataset's convention. A member's name is split at the first dot
 * of its last path component, into a key and a field. All members with the same key form one
 * sample, wherever they lie in the file. */
#ifndef FDL_FORMATS_TAR_H
#define FDL_FORMATS_TAR_H

#include "formats/records/format.h"

extern const fdl_format fdl_tar_format;

typedef struct fdl_tar_sample {
    const char *key;
    int64_t count;
    const fdl_extent *members;
    const char *fields; /* each member's field name, in lower case and ended by a zero byte */
} fdl_tar_sample;

/* The result points into the index. */
fdl_tar_sample fdl_tar_sample_at(const fdl_index *index, int64_t number);

#endif
