/* Looking at a file piece by piece, mostly forwards, as a scan does.
 *
 * It reads far ahead while the pieces lie close together, and little when they do not. */
#ifndef FDL_FORMATS_RECORDS_SCAN_BUFFER_H
#define FDL_FORMATS_RECORDS_SCAN_BUFFER_H

#include "core/blob.h"
#include "io/file.h"

typedef struct fdl_scan_buffer {
    const fdl_file *file; /* the only field that the caller sets */
    int64_t start;
    fdl_blob bytes;
} fdl_scan_buffer;

/* The bytes must lie within the file. They last until the next call. */
fdl_status fdl_scan_buffer_read(fdl_scan_buffer *scan_buffer, int64_t offset, size_t size,
                                const char **bytes, fdl_error *error);

void fdl_scan_buffer_free(fdl_scan_buffer *scan_buffer);

#endif
