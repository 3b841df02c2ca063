/* Turns a compressed file, or text in UTF-16, into a plain file that allows random access. */
#ifndef FDL_IO_UNPACK_H
#define FDL_IO_UNPACK_H

#include <stdatomic.h>
#include <stdbool.h>

#include "io/file.h"

typedef enum fdl_packing {
    FDL_PLAIN,
    FDL_GZIP,
    FDL_OTHER_COMPRESSOR, /* bzip2, xz or zstd */
    FDL_UTF16,            /* with a byte order mark; it is converted to UTF-8 */
} fdl_packing;

/* Recognizes the packing by a file's first bytes. */
fdl_packing fdl_packing_of(const char *head, size_t size, bool is_text);

typedef struct fdl_unpacking {
    const fdl_file *file;
    fdl_packing packing;
    int64_t limit;              /* the disk cache's size; more output is an error */
    const atomic_bool *stopped; /* may be NULL */
    /* Receives the unpacked bytes in order. */
    fdl_status (*write)(void *context, const char *bytes, size_t size, fdl_error *error);
    void *context;
} fdl_unpacking;

/* A file that is cut off or has a wrong checksum is an error. Error messages leave out the path. */
fdl_status fdl_unpack(const fdl_unpacking *job, fdl_error *error);

#endif
