/* A cached index is a header, the extents in blocks, the metadata, and a checksum of all those. */
#include "formats/records/cached_index.h"

#include "core/base.h"
#include "core/hash.h"

enum {
    BLOCK_EXTENTS = 8192,
    GAP_BITS = 8,
    SIZE_BITS = 32 - GAP_BITS,
    NOT_PACKED = -1,
};

typedef struct header {
    int64_t size, count, stride;
    fdl_extent first;
    uint64_t head_hash, whole_hash, data_hash, extents_size, metadata_size;
    uint32_t has_regular_rows, has_quoted_cells;
} header;

/* Most records are small, and start shortly after the one before. If all in a block do, each is
 * stored as its size and that gap. Otherwise `start` is NOT_PACKED, and is followed by the extents
 * as they are. */
typedef struct packed_block {
    int64_t start;
    uint32_t extents[BLOCK_EXTENTS];
} packed_block;

static bool pack(const fdl_extent *extents, size_t count, packed_block *block)
{
    uint64_t excess = (uint64_t)extents->size >> SIZE_BITS;
    block->extents[0] = (uint32_t)extents->size << GAP_BITS;
    for (size_t i = 1; i < count; i++) {
        const uint64_t size = (uint64_t)extents[i].size, gap = (uint64_t)extents[i].offset -
                                                               (uint64_t)extents[i - 1].offset -
                                                               (uint64_t)extents[i - 1].size;
        excess |= size >> SIZE_BITS | gap >> GAP_BITS;
        block->extents[i] = (uint32_t)(size << GAP_BITS | gap);
    }
    block->start = excess ? NOT_PACKED : extents->offset;
    return block->start != NOT_PACKED;
}

static void unpack(const packed_block *block, size_t count, fdl_extent *extents)
{
    uint64_t end = (uint64_t)block->start;
    for (size_t i = 0; i < count; i++) {
        const uint32_t size = block->extents[i] >> GAP_BITS, gap = (uint8_t)block->extents[i];
        extents[i] = (fdl_extent){(int64_t)(end + gap), size};
        end += gap + size;
    }
}

/* A place in the cached file, with the checksum of all bytes before it. */
typedef struct position {
    int descriptor;
    int64_t offset;
    uint64_t checksum;
} position;

static fdl_status write_part(position *at, const void *bytes, size_t size, fdl_error *error)
{
    at->checksum = XXH3_64bits_withSeed(bytes, size, at->checksum);
    return fdl_write_all(at->descriptor, bytes, size, error);
}

static bool read_part(position *at, void *bytes, size_t size)
{
    if (fdl_read_at(at->descriptor, at->offset, bytes, size, NULL) != FDL_OK)
        return false;
    at->checksum = XXH3_64bits_withSeed(bytes, size, at->checksum);
    at->offset += (int64_t)size;
    return true;
}

static fdl_status write_block(position *at, const fdl_extent *extents, size_t count,
                              fdl_error *error)
{
    packed_block block;
    const bool is_packed = pack(extents, count, &block);
    FDL_TRY(write_part(at, &block.start, sizeof block.start, error));
    return is_packed ? write_part(at, block.extents, count * sizeof *block.extents, error)
                     : write_part(at, extents, count * sizeof *extents, error);
}

static bool read_block(position *at, fdl_extent *extents, size_t count)
{
    packed_block block;
    if (!read_part(at, &block.start, sizeof block.start))
        return false;
    if (block.start == NOT_PACKED)
        return read_part(at, extents, count * sizeof *extents);
    if (!read_part(at, block.extents, count * sizeof *block.extents))
        return false;
    unpack(&block, count, extents);
    return true;
}

fdl_status fdl_cached_index_write(const fdl_record_file *file, int descriptor, fdl_error *error)
{
    const fdl_index *index = &file->index;
    const header head = {
        .size = file->size,
        .count = index->count,
        .stride = index->stride,
        .first = index->first,
        .head_hash = file->head_hash,
        .whole_hash = file->whole_hash,
        .data_hash = file->data_hash,
        .has_regular_rows = index->has_regular_rows,
        .has_quoted_cells = index->has_quoted_cells,
        .extents_size = index->extents.size,
        .metadata_size = index->metadata.size,
    };
    position at = {descriptor, .checksum = FDL_CACHED_INDEX_VERSION};
    FDL_TRY(write_part(&at, &head, sizeof head, error));
    const fdl_extent *extents = (const fdl_extent *)index->extents.data;
    const size_t count = index->extents.size / sizeof *extents;
    for (size_t done = 0; done < count; done += BLOCK_EXTENTS)
        FDL_TRY(write_block(&at, extents + done, FDL_MIN(count - done, BLOCK_EXTENTS), error));
    FDL_TRY(write_part(&at, index->metadata.data, index->metadata.size, error));
    return fdl_write_all(descriptor, &at.checksum, sizeof at.checksum, error);
}

bool fdl_cached_index_read(fdl_record_file *file, const fdl_file *cached)
{
    header head;
    position at = {cached->descriptor, .checksum = FDL_CACHED_INDEX_VERSION};
    if (!read_part(&at, &head, sizeof head))
        return false;
    const size_t count = head.extents_size / sizeof(fdl_extent);
    if (count > cached->size / sizeof(uint32_t) || head.metadata_size > cached->size)
        return false;
    fdl_index *index = &file->index;
    *index = (fdl_index){head.count, .first = head.first, .stride = head.stride,
                         .has_regular_rows = head.has_regular_rows,
                         .has_quoted_cells = head.has_quoted_cells};
    file->size = head.size;
    file->head_hash = head.head_hash;
    file->whole_hash = head.whole_hash;
    file->data_hash = head.data_hash;
    fdl_extent *extents = fdl_blob_extend(&index->extents, head.extents_size);
    if (!extents || !fdl_blob_extend(&index->metadata, head.metadata_size))
        return false;
    for (size_t done = 0; done < count; done += BLOCK_EXTENTS) {
        if (!read_block(&at, extents + done, FDL_MIN(count - done, BLOCK_EXTENTS)))
            return false;
    }
    uint64_t checksum = 0;
    return read_part(&at, index->metadata.data, index->metadata.size) &&
           fdl_read_at(at.descriptor, at.offset, &checksum, sizeof checksum, NULL) == FDL_OK &&
           checksum == at.checksum;
}
