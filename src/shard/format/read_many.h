/* Reads many small records of local shards with a few system calls. */
#ifndef FDL_SHARD_FORMAT_READ_MANY_H
#define FDL_SHARD_FORMAT_READ_MANY_H

#include "shard/format/reader.h"

/* Sets `records[i]` to a verified fdl_record in `arena`, for each record that is quick to read and
 * sound. The caller reads the others with fdl_reader_read(), which says what is wrong. */
void fdl_reader_read_many(const fdl_reader *reader, const int64_t *indices, int count,
                          fdl_arena *arena, void **records);

#endif
