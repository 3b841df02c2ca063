/* Datasets whose every value follows from its record's number, so that wrong data shows. */
#ifndef FDL_TESTS_NUMBERED_H
#define FDL_TESTS_NUMBERED_H

#include "support/run.h"

/* Its columns are `data` (int32, of varying length), `name` (text) and `label`. */
fdl_writer *numbered_writer(const char *path, size_t shard_size);
fdl_status numbered_add(fdl_writer *writer, int64_t number, fdl_error *error);

void numbered_write(const char *path, int64_t count, size_t shard_size);

/* Takes up to `most` samples, and fails the test if one is not as it was written. */
transcript numbered_read(fdl_iterator *iterator, int64_t most);

/* How many of the process's descriptors are of a path with `part` in it. Fails the test if one of
 * them would outlive an exec. */
int count_descriptors(const char *part);

#endif
