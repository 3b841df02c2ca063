/* Finding equal content hashes with a hash table. */
#ifndef FDL_SHARD_OPERATORS_DUPLICATES_H
#define FDL_SHARD_OPERATORS_DUPLICATES_H

#include <feedline/duplicates.h>

/* Like fdl_find_duplicates(). If the OpenCL `queue` is not NULL, it decides the device. */
fdl_status fdl_find_firsts(const fdl_content_hash *hashes, int64_t count, const char *device,
                           void *queue, int64_t *firsts, fdl_error *error);

#endif
