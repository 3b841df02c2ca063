/* Bytes that grow at their end. A zeroed blob is empty. */
#ifndef FDL_CORE_BLOB_H
#define FDL_CORE_BLOB_H

#include <feedline/status.h>
#include <stddef.h>

typedef struct fdl_blob {
    char *data; /* aligned for any type; it moves as the blob grows */
    size_t size, capacity;
} fdl_blob;

/* Adds `size` bytes, which the caller fills; NULL when out of memory. */
void *fdl_blob_extend(fdl_blob *blob, size_t size);

fdl_status fdl_blob_append(fdl_blob *blob, const void *bytes, size_t size, fdl_error *error);

void fdl_blob_free(fdl_blob *blob);

#endif
