/* Objects that are read in blocks through the disk cache, for many small reads.
 *
 * Blocks are not synced to the disk, so the caller must check what it reads. Any thread may read.
 * Messages leave out the URL. */
#ifndef FDL_IO_REMOTE_BLOCKS_H
#define FDL_IO_REMOTE_BLOCKS_H

#include "io/disk_cache.h"
#include "io/remote/object.h"

#define FDL_BLOCK_SIZE (1 << 20)

typedef struct fdl_blocks fdl_blocks;

typedef struct fdl_block_use {
    bool reads_all; /* of each object, sooner or later, so the next blocks are worth having */
    bool outgrows;  /* what will be read does not fit in the cache */
} fdl_block_use;

/* The objects have been examined, and outlive it. Any may be NULL. NULL when out of memory. */
fdl_blocks *fdl_blocks_new(fdl_object *const *objects, int64_t count, const fdl_disk_cache *cache,
                           fdl_block_use use);

/* Takes NULL. */
void fdl_blocks_free(fdl_blocks *blocks);

/* The bytes lie within the object. FDL_ERROR_DATA means that the cache's copy is damaged. */
fdl_status fdl_blocks_read(fdl_blocks *blocks, int64_t object, int64_t offset, void *bytes,
                           size_t size, fdl_error *error);

/* Takes the blocks of these bytes out of the cache. */
void fdl_blocks_drop(const fdl_blocks *blocks, int64_t object, int64_t offset, size_t size);

#endif
