/* One file of records in a foreign format, with its record index.
 *
 * A compressed or remote file is read from a plain (uncompressed) copy in the disk cache. If that
 * copy is evicted, it is made again. Error messages omit the path. */
#ifndef FDL_FORMATS_RECORDS_RECORD_FILE_H
#define FDL_FORMATS_RECORDS_RECORD_FILE_H

#include <stdatomic.h>

#include "formats/records/file_info.h"

/* Loads the index from the cache folder, or else scans the file and caches the index. */
fdl_status fdl_record_file_index(fdl_record_file *file, const fdl_format *format, fdl_error *error);

/* Opens the plain file, after making the copy if one is needed. `stopped` may be NULL. */
fdl_status fdl_record_file_open(const fdl_record_file *file, const atomic_bool *stopped,
                                fdl_file *plain, fdl_error *error);

/* Opens the plain copy only if it is already in the disk cache. */
bool fdl_record_file_find_copy(const fdl_record_file *file, fdl_file *plain);

/* Deletes a plain copy that turned out to be damaged. */
void fdl_record_file_drop_copy(const fdl_record_file *file);

static inline bool fdl_record_file_is_copied(const fdl_record_file *file)
{
    return file->object || file->packing != FDL_PLAIN;
}

/* Whether single records can be fetched with range requests. The server must also report the file's
 * version, so that a change is noticed. */
static inline bool fdl_record_file_has_ranges(const fdl_record_file *file)
{
    return file->object && file->object->has_ranges && fdl_object_has_validator(file->object) &&
           file->packing == FDL_PLAIN;
}

/* Fails if the file has changed since it was indexed. `descriptor` is that of the plain file. */
fdl_status fdl_record_file_check(const fdl_record_file *file, int descriptor, fdl_error *error);

/* Hashes pieces from all over the file, for a format whose scan does no hashing. Fails if the file
 * has changed since it was indexed. */
fdl_status fdl_record_file_hash(const fdl_record_file *file, int descriptor, uint64_t *hash,
                                fdl_error *error);

void fdl_record_file_free(fdl_record_file *file);

#endif
