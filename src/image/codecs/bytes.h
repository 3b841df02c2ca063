/* A range of a file's bytes, and comparisons with it. */
#ifndef FDL_IMAGE_CODECS_BYTES_H
#define FDL_IMAGE_CODECS_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct fdl_bytes {
    const uint8_t *data;
    size_t size;
} fdl_bytes;

static inline bool fdl_bytes_match(fdl_bytes bytes, size_t offset, const char *text, size_t size)
{
    return bytes.size >= offset + size && memcmp(bytes.data + offset, text, size) == 0;
}

/* Whether a string literal, which may hold zero bytes, stands at `offset`. */
#define FDL_BYTES_HAVE(bytes, offset, literal) \
    fdl_bytes_match(bytes, offset, literal, sizeof(literal) - 1)

#endif
