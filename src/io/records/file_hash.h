/* Ways to hash a plain file's content for a saved state. Each function adds to `*hash`.
 *
 * Saved states hold these hashes, so no later release may choose other bytes or hash them in
 * another way. Messages leave out the path. */
#ifndef FDL_IO_RECORDS_FILE_HASH_H
#define FDL_IO_RECORDS_FILE_HASH_H

#include "io/records/format.h"

/* Every byte. */
fdl_status fdl_hash_whole_file(fdl_lens *lens, uint64_t *hash, fdl_error *error);

/* At most `budget` bytes, in pieces that are evenly spaced from the file's start to its end. */
fdl_status fdl_hash_spread(fdl_lens *lens, int64_t budget, uint64_t *hash, fdl_error *error);

/* All of a small record or tar member. A scan skips the inside of a large one, so only its start,
 * its middle and its end are read. */
fdl_status fdl_hash_extent(fdl_lens *lens, fdl_extent extent, uint64_t *hash, fdl_error *error);

/* The same for each record of an index. */
fdl_status fdl_hash_records(fdl_lens *lens, const fdl_index *index, uint64_t *hash,
                            fdl_error *error);

#endif
