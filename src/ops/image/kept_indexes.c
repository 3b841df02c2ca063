#include "ops/image/kept_indexes.h"

#include "core/error.h"
#include "core/hash.h"
#include "io/cache_folder.h"
#include "io/disk_cache.h"
#include "ops/image/seek_index.h"

enum {
    /* It seeds the keys. Raise it when a value changes its form, or other files get an index. */
    VERSION = 1,
};

fdl_disk_map *fdl_kept_open(void)
{
    fdl_error ignored;
    fdl_text folder;
    int64_t data_limit = 0;
    if (fdl_disk_cache_data_limit(&data_limit, &ignored) != FDL_OK ||
        !fdl_local_cache_folder("jpeg", &folder))
        return NULL;
    return fdl_disk_map_open(folder.chars, data_limit / 2);
}

/* Sets the key. The result's `data` is NULL if nothing is kept. */
static fdl_bytes look_up(fdl_disk_map *map, fdl_kept *kept, fdl_arena *scratch)
{
    fdl_bytes value = {0};
    if (map)
        kept->key = XXH3_128bits_withSeed(kept->file.data, kept->file.size, VERSION);
    value.data = fdl_disk_map_get(map, kept->key, scratch, &value.size);
    return value;
}

static void set_index(fdl_kept *kept, fdl_bytes index)
{
    kept->state = index.size > 0 ? FDL_INDEX_KNOWN : FDL_NO_INDEX;
    kept->index = index;
}

/* The standard Huffman tables make most copies about a tenth larger than their originals. */
static bool has_space_for_copy(fdl_disk_map *map, const fdl_kept *kept)
{
    return fdl_disk_map_has_space(map, kept->key, kept->file.size + kept->file.size / 2);
}

/* A copy that is too large is noted as no copy, so that it is not made again in every epoch. */
static fdl_status recode(fdl_disk_map *map, fdl_decoder *decoder, fdl_kept *kept, fdl_bytes *copy,
                         fdl_error *error)
{
    const fdl_status status = fdl_decode_recode(decoder, copy, error);
    if (status != FDL_OK && status != FDL_ERROR_DATA)
        return status;
    kept->recoded = status == FDL_OK;
    if (!kept->recoded || !fdl_disk_map_put(map, kept->key, copy->data, copy->size))
        fdl_disk_map_put(map, kept->key, "", 0);
    return FDL_OK;
}

static fdl_status switch_to_copy(fdl_disk_map *map, fdl_decoder *decoder, bool may_recode,
                                 fdl_arena *scratch, fdl_kept *kept, fdl_error *error)
{
    fdl_bytes copy = look_up(map, kept, scratch);
    if (!copy.data && may_recode && has_space_for_copy(map, kept))
        FDL_TRY(recode(map, decoder, kept, &copy, error));
    else if (copy.size == 0)
        return FDL_OK;
    if (copy.size > 0)
        kept->file = copy;
    return fdl_decode_header(decoder, kept->file.data, kept->file.size, scratch,
                             &(fdl_image_header){0}, error);
}

static fdl_status find(fdl_disk_map *map, fdl_decoder *decoder, fdl_bytes file, bool may_recode,
                       fdl_arena *scratch, fdl_kept *kept, fdl_error *error)
{
    *kept = (fdl_kept){FDL_NO_INDEX, file};
    if (map && !fdl_decode_frame(decoder) && fdl_decode_can_recode(decoder))
        FDL_TRY(switch_to_copy(map, decoder, may_recode, scratch, kept, error));
    if (!fdl_decode_frame(decoder))
        return FDL_OK;
    const fdl_bytes index = look_up(map, kept, scratch);
    if (index.data)
        set_index(kept, index);
    else
        kept->state = FDL_INDEX_UNKNOWN;
    return FDL_OK;
}

fdl_status fdl_kept_find(fdl_disk_map *map, fdl_decoder *decoder, fdl_bytes file,
                         fdl_arena *scratch, fdl_kept *kept, fdl_error *error)
{
    return find(map, decoder, file, true, scratch, kept, error);
}

fdl_status fdl_kept_build(fdl_disk_map *map, fdl_decoder *decoder, fdl_arena *scratch,
                          fdl_kept *kept, fdl_error *error)
{
    if (kept->state != FDL_INDEX_UNKNOWN)
        return FDL_OK;
    const fdl_jpeg_frame *frame = fdl_decode_frame(decoder);
    fdl_bytes index;
    FDL_TRY(fdl_seek_index_build(frame, kept->file, fdl_seek_index_spacing(frame, kept->file.size),
                                 scratch, &index, error));
    set_index(kept, index);
    kept->built = index.size > 0;
    fdl_disk_map_put(map, kept->key, index.data, index.size);
    return FDL_OK;
}

fdl_status fdl_kept_for_host(fdl_disk_map *map, fdl_decoder *decoder, fdl_bytes file,
                             fdl_kept_effort effort, fdl_arena *scratch, fdl_kept *kept,
                             fdl_error *error)
{
    FDL_TRY(find(map, decoder, file, effort == FDL_MAKE_COPY_TOO, scratch, kept, error));
    if (effort == FDL_MAKE_NOTHING || kept->state != FDL_INDEX_UNKNOWN)
        return FDL_OK;
    const fdl_jpeg_frame *frame = fdl_decode_frame(decoder);
    const size_t size = fdl_seek_index_size(frame, fdl_seek_index_spacing(frame, kept->file.size));
    return fdl_disk_map_has_space(map, kept->key, size)
               ? fdl_kept_build(map, decoder, scratch, kept, error)
               : FDL_OK;
}

static fdl_status find_or_build(fdl_disk_map *map, fdl_decoder *decoder, fdl_bytes file,
                                fdl_arena *scratch, fdl_kept *kept, fdl_error *error)
{
    FDL_TRY(
        fdl_decode_header(decoder, file.data, file.size, scratch, &(fdl_image_header){0}, error));
    FDL_TRY(fdl_kept_find(map, decoder, file, scratch, kept, error));
    return fdl_kept_build(map, decoder, scratch, kept, error);
}

fdl_status fdl_kept_attach(fdl_decoder **decoder, fdl_sample *sample, int column, fdl_error *error)
{
    fdl_value *value = &sample->values[column];
    const fdl_bytes file = fdl_file_part(&value->tensor, FDL_FILE);
    if (!fdl_decode_is_jpeg(file))
        return FDL_OK;
    FDL_TRY(fdl_seek_index_make_decoder(decoder, error));
    fdl_kept kept = {FDL_NO_INDEX};
    const fdl_status status = find_or_build(sample->op->run->kept_indexes, *decoder, file,
                                            &sample->scratch, &kept, error);
    if (status != FDL_OK || kept.state != FDL_INDEX_KNOWN)
        return status == FDL_ERROR_DATA ? FDL_OK : status; /* decode_image reports a bad header */
    const fdl_string index = {(const char *)kept.index.data, kept.index.size};
    if (!fdl_value_attach_sidecars(value, &index, 1, &sample->scratch))
        return fdl_fail_memory(error);
    ((fdl_string *)value->tensor.data)[FDL_FILE] =
        (fdl_string){(const char *)kept.file.data, kept.file.size};
    return FDL_OK;
}
