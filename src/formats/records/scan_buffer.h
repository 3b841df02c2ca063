/* A read buffer for scanning a file in small pieces, mostly forwards.
 *
 * The buffer reads far ahead while the requested pieces are close together, and only a little when
 * they are far apart. */
#ifndef FDL_FORMATS_RECORDS_SCAN_BUFFER_H
#define FDL_FORMATS_RECORDS_SCAN_BUFFER_H

#include "core/blob.h"
#include "io/file.h"

typedef struct fdl_scan_buffer {
    const fdl_file *file; /* the only field that the caller sets */
    int64_t start;
    fdl_blob bytes;
} fdl_scan_buffer;

/* Fails unless the bytes lie within the file. `*bytes` is valid until the next call. */
fdl_status fdl_scan_buffer_read(fdl_scan_buffer *buffer, int64_t offset, size_t size,
                                const char **bytes, fdl_error *error);

void fdl_scan_buffer_free(fdl_scan_buffer *buffer);

#endif
