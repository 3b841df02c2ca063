/* Finding records with the same content, as `dedup` does. Safe from any thread. */
#ifndef FEEDLINE_DUPLICATES_H
#define FEEDLINE_DUPLICATES_H

#include "iterator.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Of all a record's columns but its labels and its path, as they are stored. */
typedef struct fdl_content_hash {
    uint8_t bytes[16];
} fdl_content_hash;

/* The hashes of a source's records, in stored order, which the caller frees with free(). Shards
 * have them stored; any other source is read, on all cores. It comes before the first
 * fdl_iterator_next(). */
FDL_API fdl_status fdl_iterator_hash_source(fdl_iterator *iterator, int operator_id,
                                            fdl_content_hash **hashes, int64_t *count,
                                            fdl_error *error);

/* Sets each of `firsts` to the position of the first hash that is equal, in all 128 bits, to the
 * one there. It uses a hash table on the device of that name (device.h). */
FDL_API fdl_status fdl_find_duplicates(const fdl_content_hash *hashes, int64_t count,
                                       const char *device, int64_t *firsts, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
