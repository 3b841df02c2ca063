#include "ops/cache/entries.h"

#include <string.h>

#include "core/base.h"
#include "ops/image/seek_index.h"
#include "shard/format/checksum.h"

static size_t size_of(const fdl_tensor *tensor)
{
    const fdl_tensor whole = fdl_tensor_with_sidecars(tensor);
    return FDL_ROUND_UP(fdl_tensor_size(&whole) + fdl_tensor_payload(&whole), 16);
}

/* Returns the address at which the next value goes. */
static char *copy(fdl_tensor *to, const fdl_tensor *from, char *buffer)
{
    *to = *from;
    to->data = buffer;
    const fdl_tensor whole = fdl_tensor_with_sidecars(from);
    fdl_tensor_copy(&whole, buffer, &(char *){buffer + fdl_tensor_size(&whole)});
    return buffer + size_of(from);
}

/* Counts `size` bytes against the cache's limit. Returns the free space before that, or 0 if it was
 * too little. */
static size_t take_space(const fdl_cache_entries *self, size_t size)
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
                                   size_t data_size)
{
    fdl_cached_image *image = fdl_cache_index_alloc(self->by_record, IMAGE_HEAD + data_size);
    if (image)
        *image = (fdl_cached_image){.resident = {place->slab, place->offset}};
    return image;
}

static fdl_cached_image *store_on_host(const fdl_cache_entries *self, const fdl_tensor *tensor)
{
    const int_fast64_t size = (int_fast64_t)size_of(tensor);
    if (self->of_files && atomic_fetch_sub(self->host_space, size) < size)
        return NULL;
    fdl_cached_image *image = new_image(self, &(fdl_resident){0}, size_of(tensor));
    if (image)
        copy(&image->tensor, tensor, (char *)image + IMAGE_HEAD);
    return image;
}

/* Only reserves a place on the device. The first batch that has the image copies its pixels there.
 */
static fdl_cached_image *store_pixels(const fdl_cache_entries *self, const fdl_tensor *tensor,
                                      size_t free_space)
{
    fdl_resident place;
    fdl_cached_image *image =
        fdl_image_store_reserve(self->store, size_of(tensor), free_space, &place)
            ? new_image(self, &place, 0)
            : NULL;
    if (image) {
        image->tensor = *tensor;
        image->tensor.data = NULL;
    }
    return image;
}

static bool stores_file_on_device(const fdl_cache_entries *self, const fdl_tensor *tensor)
{
    return self->of_files && fdl_tensor_sidecar_count(tensor) > 0;
}

static size_t header_size_of(const fdl_tensor *tensor)
{
    return fdl_seek_header_size(fdl_file_part(tensor, FDL_FILE),
                                fdl_file_part(tensor, FDL_SEEK_INDEX));
}

/* The host needs the header and the seek index to plan a decode, so the header is stored in both
 * places. */
static fdl_cached_image *store_file(const fdl_cache_entries *self, const fdl_tensor *tensor,
                                    size_t free_space)
{
    const fdl_bytes file = fdl_file_part(tensor, FDL_FILE),
                    index = fdl_file_part(tensor, FDL_SEEK_INDEX);
    fdl_resident place;
    if (!fdl_image_store_reserve(self->store, file.size, free_space, &place) ||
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

/* `free_space` is what is left of the cache's limit. */
static fdl_cached_image *store_image(const fdl_cache_entries *self, const fdl_tensor *tensor,
                                     size_t free_space)
{
    if (stores_file_on_device(self, tensor))
        return store_file(self, tensor, free_space);
    return self->store && !self->of_files ? store_pixels(self, tensor, free_space)
                                          : store_on_host(self, tensor);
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
        return take_space(self, entry_size) ? image : NULL;

    const size_t size = entry_size + sizeof *image + size_of(tensor) +
                        (stores_file_on_device(self, tensor) ? header_size_of(tensor) : 0);
    const size_t free_space = take_space(self, size);
    image = free_space ? store_image(self, tensor, free_space) : NULL;
    if (free_space && !image)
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
    const size_t counted = size + fdl_cache_index_entry_size(entries->by_record);
    fdl_cached_image *image = entries->image >= 0 ? find_image(entries, values, counted) : NULL;
    if (entries->image >= 0 ? !image : !take_space(entries, counted))
        return NULL;
    fdl_cached_record *entry = fdl_cache_index_alloc(entries->by_record, size);
    if (!entry)
        return NULL;
    entry->image = image;
    entry->image_size = IMAGE_HEAD + (image && image->tensor.data ? size_of(&image->tensor) : 0);
    char *buffer = (char *)entry + head;
    for (int i = 0; i < entries->column_count; i++)
        buffer = copy(&entry->values[i], &values[entries->columns[i]].tensor, buffer);
    return fdl_cache_index_add(entries->by_record, record, entry);
}
