/* Stores a file's record index in the cache folder, and reads it back. */
#ifndef FDL_FORMATS_RECORDS_CACHED_INDEX_H
#define FDL_FORMATS_RECORDS_CACHED_INDEX_H

#include "formats/records/file_info.h"

#define FDL_CACHED_INDEX_VERSION 6

fdl_status fdl_cached_index_write(const fdl_record_file *file, int descriptor, fdl_error *error);

/* Returns false if the cached index is damaged or has another version. */
bool fdl_cached_index_read(fdl_record_file *file, const fdl_file *cached);

#endif
