/* A libjpeg memory manager that takes everything from an arena, and frees nothing. */
#ifndef FDL_IMAGE_CODECS_JPEG_MEMORY_H
#define FDL_IMAGE_CODECS_JPEG_MEMORY_H

#include <stdio.h> /* jpeglib.h needs FILE */

#include <jpeglib.h>

#include "core/arena.h"

typedef struct fdl_jpeg_memory {
    struct jpeg_memory_mgr manager;
    fdl_arena *arena;
    /* The rows of each component's coefficients, if libjpeg keeps them for the whole image. */
    JBLOCKARRAY blocks[MAX_COMPONENTS];
    int block_array_count;
} fdl_jpeg_memory;

/* Returns the value for libjpeg's `mem` member. libjpeg's own manager must be put back before
 * jpeg_destroy(). */
struct jpeg_memory_mgr *fdl_jpeg_memory_start(fdl_jpeg_memory *memory, fdl_arena *arena);

#endif
