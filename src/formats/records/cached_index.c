#include "formats/records/cached_index.h"

/* The extents and the notes follow. */
typedef struct header {
    uint64_t checksum;
    int64_t size, count, stride;
    fdl_extent first;
    uint64_t head_hash, whole_hash, data_hash, extents_size, notes_size;
} header;

static uint64_t checksum_of(header head, const fdl_index *index)
{
    head.checksum = FDL_KEPT_INDEX_VERSION;
    uint64_t hash = XXH3_64bits(&head, sizeof head);
    hash = XXH3_64bits_withSeed(index->extents.data, index->extents.size, hash);
    return XXH3_64bits_withSeed(index->notes.data, index->notes.size, hash);
}

fdl_status fdl_kept_index_write(const fdl_record_file *file, int descriptor, fdl_error *error)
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
        .notes_size = index->notes.size,
    };
    head.checksum = checksum_of(head, index);
    FDL_TRY(fdl_write_all(descriptor, &head, sizeof head, error));
    FDL_TRY(fdl_write_all(descriptor, index->extents.data, index->extents.size, error));
    return fdl_write_all(descriptor, index->notes.data, index->notes.size, error);
}

static bool read_blob(const fdl_file *kept, size_t offset, size_t size, fdl_blob *blob)
{
    return fdl_blob_extend(blob, size) &&
           fdl_read_at(kept->descriptor, (int64_t)offset, blob->data, size, NULL) == FDL_OK;
}

bool fdl_kept_index_read(fdl_record_file *file, const fdl_file *kept)
{
    header head;
    if (fdl_read_at(kept->descriptor, 0, &head, sizeof head, NULL) != FDL_OK ||
        head.extents_size > kept->size || head.notes_size > kept->size)
        return false;
    fdl_index *index = &file->index;
    *index = (fdl_index){head.count, .first = head.first, .stride = head.stride};
    file->size = head.size;
    file->head_hash = head.head_hash;
    file->whole_hash = head.whole_hash;
    file->data_hash = head.data_hash;
    return read_blob(kept, sizeof head, head.extents_size, &index->extents) &&
           read_blob(kept, sizeof head + head.extents_size, head.notes_size, &index->notes) &&
           checksum_of(head, index) == head.checksum;
}
