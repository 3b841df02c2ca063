#include "formats/records/file_hash.h"

#include <xxhash.h>

#include "core/base.h"

enum {
    BLOCK_SIZE = 256 << 10,
    SAMPLED_PIECE_SIZE = 16 << 10,
    RECORD_PIECE_SIZE = 1 << 10,
};

static fdl_status hash_all(fdl_scan_buffer *buffer, fdl_extent extent, uint64_t *hash,
                           fdl_error *error)
{
    for (int64_t done = 0; done < extent.size; done += BLOCK_SIZE) {
        const size_t size = (size_t)FDL_MIN(extent.size - done, BLOCK_SIZE);
        const char *bytes = NULL;
        FDL_TRY(fdl_scan_buffer_read(buffer, extent.offset + done, size, &bytes, error));
        *hash = XXH3_64bits_withSeed(bytes, size, *hash);
    }
    return FDL_OK;
}

/* Returns piece `number` of `count` evenly spaced pieces. The first piece starts where the extent
 * starts, and the last ends where the extent ends. */
static fdl_extent piece_at(fdl_extent extent, int64_t size, int64_t number, int64_t count)
{
    const int64_t span = extent.size - size, gaps = count - 1;
    return (fdl_extent){extent.offset + span / gaps * number + span % gaps * number / gaps, size};
}

/* Reads the file directly, because a scan buffer would read ahead into the gaps between pieces. */
static fdl_status hash_pieces(const fdl_file *file, fdl_extent extent, int64_t size, int64_t count,
                              uint64_t *hash, fdl_error *error)
{
    char bytes[SAMPLED_PIECE_SIZE];
    for (int64_t i = 0; i < count; i++) {
        FDL_TRY(fdl_read_at(file->descriptor, piece_at(extent, size, i, count).offset, bytes,
                            (size_t)size, error));
        *hash = XXH3_64bits_withSeed(bytes, (size_t)size, *hash);
    }
    return FDL_OK;
}

fdl_status fdl_hash_whole_file(fdl_scan_buffer *buffer, uint64_t *hash, fdl_error *error)
{
    return hash_all(buffer, (fdl_extent){0, (int64_t)buffer->file->size}, hash, error);
}

fdl_status fdl_hash_sampled(fdl_scan_buffer *buffer, int64_t budget, uint64_t *hash,
                            fdl_error *error)
{
    const fdl_extent whole = {0, (int64_t)buffer->file->size};
    budget = FDL_MAX(budget, 2);
    if (whole.size <= budget)
        return hash_all(buffer, whole, hash, error);
    const int64_t size = FDL_MIN(SAMPLED_PIECE_SIZE, budget / 2), count = budget / size;
    /* Prefetching lets a slow disk or a file server fetch the pieces in parallel. */
    for (int64_t i = 0; i < count; i++)
        fdl_file_prefetch(buffer->file->descriptor, piece_at(whole, size, i, count).offset, size);
    return hash_pieces(buffer->file, whole, size, count, hash, error);
}

fdl_status fdl_hash_pieces_of_record(const fdl_file *file, fdl_extent extent, uint64_t *hash,
                                     fdl_error *error)
{
    return hash_pieces(file, extent, RECORD_PIECE_SIZE, 3, hash, error);
}

fdl_status fdl_hash_extent(fdl_scan_buffer *buffer, fdl_extent extent, uint64_t *hash,
                           fdl_error *error)
{
    /* A truncated record is not an error here. It becomes a bad sample when it is read. */
    extent.size = FDL_MIN(extent.size, (int64_t)buffer->file->size - extent.offset);
    if (extent.size <= FDL_MAX_SMALL_RECORD)
        return hash_all(buffer, extent, hash, error);
    return fdl_hash_pieces_of_record(buffer->file, extent, hash, error);
}
