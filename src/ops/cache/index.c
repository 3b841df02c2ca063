/* Keys are spread over stripes, each with a hash table of its own. A lookup takes no lock and
 * writes nothing, so any number of cores can find entries at once. That works because a slot never
 * changes once it is filled, and a table that was outgrown is kept until the end. */
#include "ops/cache/index.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/pages.h"
#include "core/splitmix.h"
#include "core/thread.h"

enum {
    STRIPE_BITS = 6,
    FIRST_SLOT_COUNT = 16,
    FIRST_BLOCK = 1 << 20,
    MAX_BLOCK = 64 << 20,
};

typedef struct block {
    _Alignas(FDL_ALIGNMENT) struct block *older;
    size_t size;
    atomic_size_t used; /* may exceed `size`, once the block is full */
} block;

typedef struct slot {
    int64_t key;
    void *_Atomic entry; /* NULL while the slot is empty; written after the key */
} slot;

/* Open addressing with linear probing. At most three quarters of the slots are filled. */
typedef struct table {
    size_t mask;
    slot *slots;
} table;

struct fdl_cache_index {
    int64_t dense_count;
    void *_Atomic *dense;
    const table *_Atomic tables[1 << STRIPE_BITS]; /* NULL until the stripe has an entry */
    struct stripe {
        _Alignas(FDL_ALIGNMENT) pthread_mutex_t lock; /* for adding */
        size_t count;
    } stripes[1 << STRIPE_BITS];
    block *_Atomic newest;
    pthread_mutex_t lock; /* for adding a block */
};

fdl_status fdl_cache_index_new(int64_t dense_count, fdl_cache_index **index, fdl_error *error)
{
    fdl_cache_index *made = *index = aligned_alloc(FDL_ALIGNMENT, sizeof *made);
    if (!made)
        return fdl_fail_memory(error);
    memset(made, 0, sizeof *made);
    pthread_mutex_init(&made->lock, NULL);
    for (size_t i = 0; i < FDL_LENGTH(made->stripes); i++)
        fdl_spinning_mutex_init(&made->stripes[i].lock);
    if (dense_count > 0 && !(made->dense = calloc((size_t)dense_count, sizeof *made->dense)))
        return fdl_fail_memory(error);
    made->dense_count = dense_count;
    return FDL_OK;
}

void fdl_cache_index_free(fdl_cache_index *index)
{
    if (!index)
        return;
    for (size_t i = 0; i < FDL_LENGTH(index->stripes); i++)
        pthread_mutex_destroy(&index->stripes[i].lock);
    for (block *at = index->newest, *older = NULL; at; at = older) {
        older = at->older;
        fdl_pages_free(at, at->size);
    }
    pthread_mutex_destroy(&index->lock);
    free(index->dense);
    free(index);
}

/* Does nothing if another thread has already replaced `full`. False when out of memory. */
static bool add_block(fdl_cache_index *index, block *full, size_t size)
{
    pthread_mutex_lock(&index->lock);
    block *added = index->newest;
    if (added == full) {
        const size_t usual = full ? FDL_MIN(2 * full->size, MAX_BLOCK) : FIRST_BLOCK,
                     total = FDL_MAX(usual, sizeof(block) + size);
        if ((added = fdl_pages_alloc(total))) {
            *added = (block){full, total, sizeof(block)};
            index->newest = added;
        }
    }
    pthread_mutex_unlock(&index->lock);
    return added != NULL;
}

void *fdl_cache_index_alloc(fdl_cache_index *index, size_t size)
{
    size = FDL_ROUND_UP(size, 16);
    for (;;) {
        block *current = index->newest;
        const size_t offset = current ? atomic_fetch_add(&current->used, size) : 0;
        if (current && offset + size <= current->size)
            return (char *)current + offset;
        if (!add_block(index, current, size))
            return NULL;
    }
}

static uint64_t hash_of(int64_t key)
{
    return fdl_hash(0, (uint64_t)key);
}

static size_t stripe_of(uint64_t hash)
{
    return hash >> (64 - STRIPE_BITS);
}

/* Returns the key's entry, or NULL. `*place` is the key's slot, or else the empty slot for it. */
static void *probe(const table *in, int64_t key, slot **place)
{
    for (size_t at = hash_of(key);; at++) {
        *place = &in->slots[at & in->mask];
        void *entry = atomic_load_explicit(&(*place)->entry, memory_order_acquire);
        if (!entry || (*place)->key == key)
            return entry;
    }
}

static bool is_dense(const fdl_cache_index *index, int64_t key)
{
    return key >= 0 && key < index->dense_count;
}

size_t fdl_cache_index_entry_size(const fdl_cache_index *index)
{
    /* A table that has just grown is three eighths full, and the outgrown ones are as large. */
    return index->dense ? sizeof *index->dense : 2 * sizeof(slot) * 8 / 3;
}

void *fdl_cache_index_find(const fdl_cache_index *index, int64_t key)
{
    if (is_dense(index, key))
        return index->dense[key];
    const table *in = index->tables[stripe_of(hash_of(key))];
    return in ? probe(in, key, &(slot *){NULL}) : NULL;
}

void fdl_cache_index_prefetch(const fdl_cache_index *index, int64_t key)
{
    if (is_dense(index, key)) {
        __builtin_prefetch(&index->dense[key]);
        return;
    }
    const uint64_t hash = hash_of(key);
    const table *in = index->tables[stripe_of(hash)];
    if (in)
        __builtin_prefetch(&in->slots[hash & in->mask]);
}

/* Returns the key's entry, which is `entry` unless it had one. The table must have space. */
static void *insert(const table *into, int64_t key, void *entry)
{
    slot *place = NULL;
    void *known = probe(into, key, &place);
    if (known)
        return known;
    place->key = key;
    atomic_store_explicit(&place->entry, entry, memory_order_release);
    return entry;
}

/* Returns a copy of `old`, which may be NULL, with twice the slots. NULL when out of memory. */
static const table *grown(fdl_cache_index *index, const table *old)
{
    const size_t count = old ? 2 * (old->mask + 1) : FIRST_SLOT_COUNT;
    table *made = fdl_cache_index_alloc(index, sizeof *made + count * sizeof(slot));
    if (!made)
        return NULL;
    *made = (table){count - 1, memset(made + 1, 0, count * sizeof(slot))};
    for (size_t i = 0; old && i <= old->mask; i++) {
        if (old->slots[i].entry)
            insert(made, old->slots[i].key, old->slots[i].entry);
    }
    return made;
}

void *fdl_cache_index_add(fdl_cache_index *index, int64_t key, void *entry)
{
    void *known = NULL;
    if (is_dense(index, key))
        return atomic_compare_exchange_strong(&index->dense[key], &known, entry) ? entry : known;
    const size_t number = stripe_of(hash_of(key));
    struct stripe *stripe = &index->stripes[number];
    pthread_mutex_lock(&stripe->lock);
    const table *into = index->tables[number];
    if ((!into || stripe->count > into->mask / 4 * 3) && (into = grown(index, into)))
        index->tables[number] = into;
    void *stored = into ? insert(into, key, entry) : NULL;
    stripe->count += stored == entry;
    pthread_mutex_unlock(&stripe->lock);
    return stored;
}
