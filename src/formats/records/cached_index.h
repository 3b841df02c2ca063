/* What a scan has found, as the cache folder keeps it. */
#ifndef FDL_FORMATS_RECORDS_CACHED_INDEX_H
#define FDL_FORMATS_RECORDS_CACHED_INDEX_H

#include "formats/records/record_file.h"

#define FDL_KEPT_INDEX_VERSION 4

fdl_status fdl_kept_index_write(const fdl_record_file *file, int descriptor, fdl_error *error);

/* False if it is damaged, or of another version. */
bool fdl_kept_index_read(fdl_record_file *file, const fdl_file *kept);

#endif
