/* Tar files in WebDataset's convention. A member's name splits at the first dot of its last part,
 * into a key and a field, and the members with one key are a sample wherever they lie. */
#ifndef FDL_FORMATS_TAR_H
#define FDL_FORMATS_TAR_H

#include "formats/records/format.h"

extern const fdl_format fdl_tar_format;

typedef struct fdl_tar_sample {
    const char *key;
    int64_t count;
    const fdl_extent *members;
    const char *fields; /* each member's, in lower case; a zero byte ends each */
} fdl_tar_sample;

/* It points into the index. */
fdl_tar_sample fdl_tar_sample_at(const fdl_index *index, int64_t number);

#endif
