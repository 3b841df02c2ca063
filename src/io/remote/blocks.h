/* Reads remote objects in blocks, through the disk cache. This suits many small reads.
 *
 * Blocks are not synced to the disk, so the caller must verify the bytes that it reads. Any thread
 * may read. Error messages leave out the URL. */
#ifndef FDL_IO_REMOTE_BLOCKS_H
#define FDL_IO_REMOTE_BLOCKS_H

#include "io/disk_cache.h"
#include "io/remote/object.h"

#define FDL_BLOCK_SIZE (1 << 20)

typedef struct fdl_blocks fdl_blocks;

typedef struct fdl_block_use {
    bool reads_all;     /* every object will be read in full, so prefetching pays */
    bool exceeds_cache; /* the bytes that will be read do not fit in the cache */
} fdl_block_use;

/* The objects must have been examined, and must outlive the result. An entry of `objects` may be
 * NULL. Returns NULL when out of memory. */
fdl_blocks *fdl_blocks_new(fdl_object *const *objects, int64_t count, const fdl_disk_cache *cache,
                           fdl_block_use use);

/* Accepts NULL. */
void fdl_blocks_free(fdl_blocks *blocks);

/* The range must lie within the object. FDL_ERROR_DATA means that the cached copy is damaged. */
fdl_status fdl_blocks_read(fdl_blocks *blocks, int64_t object, int64_t offset, void *bytes,
                           size_t size, fdl_error *error);

/* Removes the blocks that hold this range from the cache. */
void fdl_blocks_drop(const fdl_blocks *blocks, int64_t object, int64_t offset, size_t size);

#endif
