#include "formats/records/cached_index.h"

#include "core/hash.h"

/* The start of a cached index. The extents and then the metadata follow. */
typedef struct header {
    uint64_t checksum;
    int64_t size, count, stride;
    fdl_extent first;
    uint64_t head_hash, whole_hash, data_hash, extents_size, metadata_size;
} header;

static uint64_t checksum_of(header head, const fdl_index *index)
{
    head.checksum = FDL_CACHED_INDEX_VERSION;
    uint64_t hash = XXH3_64bits(&head, sizeof head);
    hash = XXH3_64bits_withSeed(index->extents.data, index->extents.size, hash);
    return XXH3_64bits_withSeed(index->metadata.data, index->metadata.size, hash);
}

fdl_status fdl_cached_index_write(const fdl_record_file *file, int descriptor, fdl_error *error)
{
    const fdl_index *index = &file->index;
    header head = {
        .size = file->size,
        .count = index->count,
        .stride = index->stride,
        .first = index->first,
        .head_hash = file->head_hash,
        .whole_hash = file->whole_hash,
        .data_hash = file->data_hash,
        .extents_size = index->extents.size,
        .metadata_size = index->metadata.size,
    };
    head.checksum = checksum_of(head, index);
    FDL_TRY(fdl_write_all(descriptor, &head, sizeof head, error));
    FDL_TRY(fdl_write_all(descriptor, index->extents.data, index->extents.size, error));
    return fdl_write_all(descriptor, index->metadata.data, index->metadata.size, error);
}

static bool read_blob(const fdl_file *cached, size_t offset, size_t size, fdl_blob *blob)
{
    return fdl_blob_extend(blob, size) &&
           fdl_read_at(cached->descriptor, (int64_t)offset, blob->data, size, NULL) == FDL_OK;
}

bool fdl_cached_index_read(fdl_record_file *file, const fdl_file *cached)
{
    header head;
    if (fdl_read_at(cached->descriptor, 0, &head, sizeof head, NULL) != FDL_OK ||
        head.extents_size > cached->size || head.metadata_size > cached->size)
        return false;
    fdl_index *index = &file->index;
    *index = (fdl_index){head.count, .first = head.first, .stride = head.stride};
    file->size = head.size;
    file->head_hash = head.head_hash;
    file->whole_hash = head.whole_hash;
    file->data_hash = head.data_hash;
    return read_blob(cached, sizeof head, head.extents_size, &index->extents) &&
           read_blob(cached, sizeof head + head.extents_size, head.metadata_size,
                     &index->metadata) &&
           checksum_of(head, index) == head.checksum;
}
