/* Finds records with the same content, as `dedup` does. Safe from any thread. */
#ifndef FEEDLINE_DUPLICATES_H
#define FEEDLINE_DUPLICATES_H

#include "iterator.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A hash of a record's stored columns, except its labels and its path. */
typedef struct fdl_content_hash {
    uint8_t bytes[16];
} fdl_content_hash;

/* Gets the hashes of a source's records, in stored order. The caller frees `*hashes` with free().
 * Shards store their hashes. Any other source is read in full, on all cores. Call this before the
 * first fdl_iterator_next(). */
FDL_API fdl_status fdl_iterator_hash_source(fdl_iterator *iterator, int operator_id,
                                            fdl_content_hash **hashes, int64_t *count,
                                            fdl_error *error);

/* Sets `firsts[i]` to the position of the first hash that equals `hashes[i]` in all 128 bits. The
 * search uses a hash table on the named device (see device.h). */
FDL_API fdl_status fdl_find_duplicates(const fdl_content_hash *hashes, int64_t count,
                                       const char *device, int64_t *firsts, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
