#include "ops/cache/entries.h"

#include <string.h>

#include "core/base.h"
#include "ops/image/seek_index.h"
#include "shard/format/checksum.h"

enum {
    TABLE_BYTES = 48, /* for each entry, at the load after growing */
};

static size_t size_of(const fdl_tensor *tensor)
{
    const fdl_tensor whole = fdl_tensor_with_sidecars(tensor);
    return FDL_ROUND_UP(fdl_tensor_size(&whole) + fdl_tensor_payload(&whole), 16);
}

/* Returns where the next one goes. */
static char *copy(fdl_tensor *to, const fdl_tensor *from, char *room)
{
    *to = *from;
    to->data = room;
    const fdl_tensor whole = fdl_tensor_with_sidecars(from);
    fdl_tensor_copy(&whole, room, &(char *){room + fdl_tensor_size(&whole)});
    return room + size_of(from);
}

/* Returns what was left before, or 0 if that is too little. */
static size_t spend(const fdl_cache_entries *self, size_t size)
{
    int_fast64_t used = *self->bytes;
    while ((size_t)used + size <= self->limit) {
        if (atomic_compare_exchange_weak(self->bytes, &used, used + (int_fast64_t)size))
            return self->limit - (size_t)used;
    }
    return 0;
}

static XXH128_hash_t hash_of(const fdl_tensor *tensor)
{
    const uint64_t shape = XXH3_64bits(tensor->shape, (size_t)tensor->ndim * sizeof(int64_t));
    if (!fdl_dtype_is_string(tensor->dtype))
        return XXH3_128bits_withSeed(tensor->data, fdl_tensor_size(tensor), shape);
    XXH128_hash_t hashes[2] = {{shape}};
    for (int64_t i = 0; i < fdl_tensor_count(tensor); i++) {
        const fdl_string *string = (const fdl_string *)tensor->data + i;
        hashes[1] = XXH3_128bits(string->data, string->size);
        hashes[0] = XXH3_128bits(hashes, sizeof hashes);
    }
    return hashes[0];
}

#define IMAGE_HEAD FDL_ROUND_UP(sizeof(fdl_cached_image), 16)

static fdl_cached_image *new_image(const fdl_cache_entries *self, const fdl_resident *place,
                                   size_t room)
{
    fdl_cached_image *image = fdl_cache_index_alloc(self->by_record, IMAGE_HEAD + room);
    if (image)
        *image = (fdl_cached_image){.resident = {place->slab, place->offset}};
    return image;
}

static fdl_cached_image *keep_on_host(const fdl_cache_entries *self, const fdl_tensor *tensor)
{
    const int_fast64_t size = (int_fast64_t)size_of(tensor);
    if (self->of_files && atomic_fetch_sub(self->host_space, size) < size)
        return NULL;
    fdl_cached_image *image = new_image(self, &(fdl_resident){0}, size_of(tensor));
    if (image)
        copy(&image->tensor, tensor, (char *)image + IMAGE_HEAD);
    return image;
}

/* The batch that first has them puts the pixels in their place. */
static fdl_cached_image *keep_pixels(const fdl_cache_entries *self, const fdl_tensor *tensor,
                                     size_t most)
{
    fdl_resident place;
    fdl_cached_image *image = fdl_image_store_reserve(self->store, size_of(tensor), most, &place)
                                  ? new_image(self, &place, 0)
                                  : NULL;
    if (image) {
        image->tensor = *tensor;
        image->tensor.data = NULL;
    }
    return image;
}

static bool keeps_file_on_device(const fdl_cache_entries *self, const fdl_tensor *tensor)
{
    return self->of_files && fdl_tensor_sidecar_count(tensor) > 0;
}

static size_t header_size_of(const fdl_tensor *tensor)
{
    return fdl_seek_header_size(fdl_file_part(tensor, FDL_FILE),
                                fdl_file_part(tensor, FDL_SEEK_INDEX));
}

/* The host keeps what planning a decode needs, so the header is in both places. */
static fdl_cached_image *keep_file(const fdl_cache_entries *self, const fdl_tensor *tensor,
                                   size_t most)
{
    const fdl_bytes file = fdl_file_part(tensor, FDL_FILE),
                    index = fdl_file_part(tensor, FDL_SEEK_INDEX);
    fdl_resident place;
    if (!fdl_image_store_reserve(self->store, file.size, most, &place) ||
        !fdl_image_store_write(self->store, &place, file.data, file.size))
        return NULL;
    fdl_resident_file where = {NULL, file.size};
    fdl_string parts[] = {
        [FDL_FILE] = {(const char *)file.data, header_size_of(tensor)},
        [FDL_SEEK_INDEX] = {(const char *)index.data, index.size},
        [FDL_RESIDENT_FILE] = {(const char *)&where, sizeof where},
    };
    const fdl_tensor stub = {parts, FDL_BYTES, .shape = {FDL_RESIDENT_FILE}};
    fdl_cached_image *image = new_image(self, &place, size_of(&stub));
    if (image) {
        image->resident.ready = true;
        where.resident = &image->resident;
        copy(&image->tensor, &stub, (char *)image + IMAGE_HEAD);
    }
    return image;
}

/* `most` is what is left of the limit. */
static fdl_cached_image *keep_image(const fdl_cache_entries *self, const fdl_tensor *tensor,
                                    size_t most)
{
    if (keeps_file_on_device(self, tensor))
        return keep_file(self, tensor, most);
    return self->store && !self->of_files ? keep_pixels(self, tensor, most)
                                          : keep_on_host(self, tensor);
}

/* Records share an image only if they really have the same one, so a wrong key costs memory and
 * never changes a sample. */
static fdl_cached_image *find_image(const fdl_cache_entries *self, const fdl_value *values,
                                    size_t entry_size)
{
    const fdl_tensor *tensor = &values[self->image].tensor;
    const XXH128_hash_t hash = self->key >= 0 ? hash_of(tensor) : (XXH128_hash_t){0};
    const int64_t key =
        self->key >= 0 ? (int64_t)(hash_of(&values[self->key].tensor).low64 ^ hash.low64) : 0;
    fdl_cached_image *image = self->key >= 0 ? fdl_cache_index_find(self->by_key, key) : NULL;
    if (image && image->hash[0] == hash.low64 && image->hash[1] == hash.high64)
        return spend(self, entry_size) ? image : NULL;

    const size_t size = entry_size + sizeof *image + size_of(tensor) +
                        (keeps_file_on_device(self, tensor) ? header_size_of(tensor) : 0);
    const size_t most = spend(self, size);
    image = most ? keep_image(self, tensor, most) : NULL;
    if (most && !image)
        *self->bytes -= (int_fast64_t)size;
    if (image && self->key >= 0) {
        image->hash[0] = hash.low64;
        image->hash[1] = hash.high64;
        fdl_cache_index_add(self->by_key, key, image);
    }
    return image;
}

fdl_cached_record *fdl_cache_entries_add(const fdl_cache_entries *entries, int64_t record,
                                         const fdl_value *values)
{
    const size_t head = FDL_ROUND_UP(
        sizeof(fdl_cached_record) + (size_t)entries->column_count * sizeof(fdl_tensor), 16);
    size_t size = head;
    for (int i = 0; i < entries->column_count; i++)
        size += size_of(&values[entries->columns[i]].tensor);
    fdl_cached_image *image =
        entries->image >= 0 ? find_image(entries, values, size + TABLE_BYTES) : NULL;
    if (entries->image >= 0 ? !image : !spend(entries, size + TABLE_BYTES))
        return NULL;
    fdl_cached_record *entry = fdl_cache_index_alloc(entries->by_record, size);
    if (!entry)
        return NULL;
    entry->image = image;
    char *room = (char *)entry + head;
    for (int i = 0; i < entries->column_count; i++)
        room = copy(&entry->values[i], &values[entries->columns[i]].tensor, room);
    return fdl_cache_index_add(entries->by_record, record, entry);
}
