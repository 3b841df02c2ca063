/* Finding equal content hashes with a hash table. */
#ifndef FDL_SHARD_OPERATORS_DUPLICATES_H
#define FDL_SHARD_OPERATORS_DUPLICATES_H

#include <feedline/duplicates.h>

/* fdl_find_duplicates(), on the device of `queue` if that is not NULL. */
fdl_status fdl_find_firsts(const fdl_content_hash *hashes, int64_t count, const char *device,
                           void *queue, int64_t *firsts, fdl_error *error);

#endif
