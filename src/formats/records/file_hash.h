/* Ways to hash a plain file's content for a saved state. Each function adds to `*hash`.
 *
 * Saved states hold these hashes, so no later release may choose other bytes or hash them in
 * another way. Messages leave out the path. */
#ifndef FDL_FORMATS_RECORDS_FILE_HASH_H
#define FDL_FORMATS_RECORDS_FILE_HASH_H

#include "formats/records/format.h"

/* Every byte. */
fdl_status fdl_hash_whole_file(fdl_scan_buffer *scan_buffer, uint64_t *hash, fdl_error *error);

/* At most `budget` bytes, in pieces that are evenly spaced from the file's start to its end. */
fdl_status fdl_hash_spread(fdl_scan_buffer *scan_buffer, int64_t budget, uint64_t *hash,
                           fdl_error *error);

#define FDL_MAX_SMALL_RECORD 4096

/* The start, the middle and the end of a larger record or tar member, whose inside a scan skips. */
fdl_status fdl_hash_pieces_of_record(const fdl_file *file, fdl_extent extent, uint64_t *hash,
                                     fdl_error *error);

/* All of a small record, or those pieces of a large one. */
fdl_status fdl_hash_extent(fdl_scan_buffer *scan_buffer, fdl_extent extent, uint64_t *hash,
                           fdl_error *error);

#endif
