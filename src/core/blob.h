/* A growable byte buffer. A zeroed blob is empty. */
#ifndef FDL_CORE_BLOB_H
#define FDL_CORE_BLOB_H

#include <feedline/status.h>
#include <stddef.h>

typedef struct fdl_blob {
    char *data; /* aligned for any type; may move when the blob grows */
    size_t size, capacity;
} fdl_blob;

/* Appends `size` uninitialised bytes and returns their address, or NULL when out of memory. */
void *fdl_blob_extend(fdl_blob *blob, size_t size);

fdl_status fdl_blob_append(fdl_blob *blob, const void *bytes, size_t size, fdl_error *error);

void fdl_blob_free(fdl_blob *blob);

#endif
