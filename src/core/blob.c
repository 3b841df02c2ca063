#include "core/blob.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"

enum {
    MIN_CAPACITY = 64,
};

void *fdl_blob_extend(fdl_blob *blob, size_t size)
{
    if (size > SIZE_MAX / 4 - blob->size)
        return NULL;
    if (!blob->data || size > blob->capacity - blob->size) {
        const size_t capacity = FDL_MAX(blob->size + size, 2 * blob->size + MIN_CAPACITY);
        char *data = realloc(blob->data, capacity);
        if (!data)
            return NULL;
        blob->data = data;
        blob->capacity = capacity;
    }
    blob->size += size;
    return blob->data + blob->size - size;
}

fdl_status fdl_blob_append(fdl_blob *blob, const void *bytes, size_t size, fdl_error *error)
{
    void *added = fdl_blob_extend(blob, size);
    if (!added)
        return fdl_fail_memory(error);
    if (size > 0)
        memcpy(added, bytes, size);
    return FDL_OK;
}

void fdl_blob_free(fdl_blob *blob)
{
    free(blob->data);
    *blob = (fdl_blob){0};
}
