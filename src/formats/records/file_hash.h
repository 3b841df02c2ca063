/* Hashes the content of an uncompressed file for a saved state. Each function mixes into `*hash`.
 *
 * Saved states contain these hashes, so no later release may choose other bytes or hash them
 * differently. Error messages omit the path. */
#ifndef FDL_FORMATS_RECORDS_FILE_HASH_H
#define FDL_FORMATS_RECORDS_FILE_HASH_H

#include "formats/records/format.h"

/* Hashes every byte. */
fdl_status fdl_hash_whole_file(fdl_scan_buffer *buffer, uint64_t *hash, fdl_error *error);

/* Hashes at most `budget` bytes, in evenly spaced pieces from the file's start to its end. */
fdl_status fdl_hash_sampled(fdl_scan_buffer *buffer, int64_t budget, uint64_t *hash,
                            fdl_error *error);

#define FDL_MAX_SMALL_RECORD 4096

/* Hashes the start, the middle and the end of a record or tar member that is larger than
 * FDL_MAX_SMALL_RECORD. A scan does not otherwise read the inside of such a record. */
fdl_status fdl_hash_pieces_of_record(const fdl_file *file, fdl_extent extent, uint64_t *hash,
                                     fdl_error *error);

/* Hashes all of a small record, or three pieces of a large record as above. */
fdl_status fdl_hash_extent(fdl_scan_buffer *buffer, fdl_extent extent, uint64_t *hash,
                           fdl_error *error);

#endif
