#include "ops/cache_entries.h"

#include <string.h>

#include "core/base.h"
#include "shard/checksum.h"

enum {
    TABLE_BYTES = 48, /* for each entry, at the load after growing */
};

static size_t size_of(const fdl_tensor *tensor)
{
    return FDL_ROUND_UP(fdl_tensor_size(tensor) + fdl_tensor_payload(tensor), 16);
}

/* Returns where the next one goes. */
static char *copy(fdl_tensor *to, const fdl_tensor *from, char *room)
{
    *to = *from;
    to->data = room;
    fdl_tensor_copy(from, room, &(char *){room + fdl_tensor_size(from)});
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

/* `most` is what is left of the limit. */
static fdl_cached_image *keep_image(const fdl_cache_entries *self, const fdl_tensor *tensor,
                                    size_t most)
{
    fdl_resident resident = {0};
    if (self->store && !fdl_store_reserve(self->store, size_of(tensor), most, &resident))
        return NULL;
    const size_t head = FDL_ROUND_UP(sizeof(fdl_cached_image), 16);
    fdl_cached_image *image =
        fdl_cache_index_alloc(self->by_record, head + (self->store ? 0 : size_of(tensor)));
    if (!image)
        return NULL;
    *image = (fdl_cached_image){.tensor = *tensor, .resident = {resident.slab, resident.offset}};
    image->tensor.data = NULL;
    if (!self->store)
        copy(&image->tensor, tensor, (char *)image + head);
    return image;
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

    const size_t size = entry_size + sizeof *image + size_of(tensor), most = spend(self, size);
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

fdl_cache_entry *fdl_cache_entries_add(const fdl_cache_entries *entries, int64_t record,
                                       const fdl_value *values)
{
    const size_t head = FDL_ROUND_UP(
        sizeof(fdl_cache_entry) + (size_t)entries->column_count * sizeof(fdl_tensor), 16);
    size_t size = head;
    for (int i = 0; i < entries->column_count; i++)
        size += size_of(&values[entries->columns[i]].tensor);
    fdl_cached_image *image =
        entries->image >= 0 ? find_image(entries, values, size + TABLE_BYTES) : NULL;
    if (entries->image >= 0 ? !image : !spend(entries, size + TABLE_BYTES))
        return NULL;
    fdl_cache_entry *entry = fdl_cache_index_alloc(entries->by_record, size);
    if (!entry)
        return NULL;
    entry->image = image;
    char *room = (char *)entry + head;
    for (int i = 0; i < entries->column_count; i++)
        room = copy(&entry->values[i], &values[entries->columns[i]].tensor, room);
    return fdl_cache_index_add(entries->by_record, record, entry);
}
