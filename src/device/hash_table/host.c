/* The back end for the host. It takes keys one after another, which defines what a batch means. */
#include <stdlib.h>

#include "core/error.h"
#include "core/pages.h"
#include "device/hash_table/store.h"

enum {
    KEYS_AHEAD = 16, /* whose buckets are on their way from memory */
};

typedef struct host_store {
    fdl_store base;
    char *buckets;
    fdl_census census;
} host_store;

typedef struct slot {
    uint32_t *state;
    uint64_t *key;
    char *value;
} slot;

static fdl_bucket *bucket_at(const fdl_store *store, uint32_t number)
{
    return (void *)(((const host_store *)store)->buckets +
                    (size_t)number * store->plan->bucket_size);
}

static slot slot_in(const fdl_store *store, fdl_bucket *bucket, size_t i)
{
    return (slot){&bucket->marks[i], &bucket->keys[i],
                  (char *)(bucket + 1) + i * store->plan->value_size};
}

static slot slot_at(const fdl_store *store, size_t number)
{
    return slot_in(store, bucket_at(store, number / FDL_BUCKET_SLOTS), number % FDL_BUCKET_SLOTS);
}

static size_t slot_count(const fdl_store *store)
{
    return (size_t)store->bucket_count * FDL_BUCKET_SLOTS;
}

/* The key's slot, or the free one that it would get. */
static inline slot locate(const fdl_store *store, uint64_t key)
{
    uint32_t at = fdl_probe_home(key, store->plan->salt, store->bucket_count);
    for (uint32_t tried = 1;; at = fdl_probe_next(at, tried++, store->bucket_count)) {
        fdl_bucket *bucket = bucket_at(store, at);
        unsigned ends = 0; /* gathered without a branch, which could not be predicted */
        for (int i = 0; i < FDL_BUCKET_SLOTS; i++)
            ends |= (unsigned)((bucket->marks[i] == FDL_SLOT_FREE) | (bucket->keys[i] == key)) << i;
        if (ends)
            return slot_in(store, bucket, __builtin_ctz(ends));
    }
}

static uint64_t key_at(const fdl_rows *rows, size_t row)
{
    uint64_t key;
    memcpy(&key, (const char *)rows->keys->data + row * sizeof key, sizeof key);
    return key;
}

static inline slot locate_row(const fdl_store *store, const fdl_rows *rows, size_t row)
{
    if (row + KEYS_AHEAD < rows->count) {
        const uint64_t key = key_at(rows, row + KEYS_AHEAD);
        const uint32_t home = fdl_probe_home(key, store->plan->salt, store->bucket_count);
        __builtin_prefetch(bucket_at(store, home));
        __builtin_prefetch(bucket_at(store, home + 1));
    }
    return locate(store, key_at(rows, row));
}

static char *value_at(const fdl_store *store, const fdl_rows *rows, size_t row)
{
    return (char *)rows->values->data + row * store->plan->value_size;
}

static uint8_t *flag_at(const fdl_rows *rows, size_t row)
{
    return (uint8_t *)rows->flags->data + row;
}

/* The common sizes need no call. */
static inline void copy_bytes(void *to, const void *from, size_t size)
{
    if (size == 8)
        memcpy(to, from, 8);
    else if (size == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, size);
}

static void change_state(fdl_store *store, slot place, uint32_t changes)
{
    fdl_census *census = &((host_store *)store)->census;
    census->slots[*place.state]--;
    *place.state = fdl_state_after(*place.state, changes);
    census->slots[*place.state]++;
}

static void occupy(fdl_store *store, slot place, uint64_t key, uint32_t changes)
{
    *place.key = key;
    change_state(store, place, changes);
}

static void fill_value(const fdl_store_plan *plan, slot place)
{
    for (uint32_t i = 0; i < plan->length; i++) {
        const uint64_t bits = fdl_fill_element(plan->fill, plan->kind, *place.key, i);
        copy_bytes(place.value + (size_t)i * plan->element_size, &bits, plan->element_size);
    }
}

static fdl_status find(fdl_store *store, const fdl_rows *rows, uint32_t answers, fdl_error *error)
{
    const size_t size = store->plan->value_size;
    for (size_t row = 0; row < rows->count; row++) {
        const slot place = locate_row(store, rows, row);
        if (rows->values && fdl_state_in(*place.state, FDL_SLOTS_LIVE))
            copy_bytes(value_at(store, rows, row), place.value, size);
        else if (rows->values)
            memset(value_at(store, rows, row), 0, size);
        if (rows->flags)
            *flag_at(rows, row) = fdl_state_map(*place.state, answers);
    }
    return FDL_OK;
}

static fdl_status assign(fdl_store *store, const fdl_rows *rows, uint32_t changes, fdl_error *error)
{
    for (size_t row = 0; row < rows->count; row++) {
        const slot place = locate_row(store, rows, row);
        occupy(store, place, key_at(rows, row),
               rows->flags ? fdl_changes_to(*flag_at(rows, row)) : changes);
        copy_bytes(place.value, value_at(store, rows, row), store->plan->value_size);
    }
    return FDL_OK;
}

static fdl_status add(fdl_store *store, const fdl_rows *rows, fdl_error *error)
{
    for (size_t row = 0; row < rows->count; row++) {
        const slot place = locate_row(store, rows, row);
        const bool absent = !fdl_state_in(*place.state, FDL_SLOTS_LIVE);
        if (rows->flags)
            *flag_at(rows, row) = absent;
        if (!absent)
            continue;
        occupy(store, place, key_at(rows, row), FDL_ON_WRITE);
        if (rows->values)
            copy_bytes(place.value, value_at(store, rows, row), store->plan->value_size);
        else
            fill_value(store->plan, place);
    }
    return FDL_OK;
}

static fdl_status find_or_add(fdl_store *store, const fdl_rows *rows, fdl_error *error)
{
    FDL_TRY(add(store, &(fdl_rows){rows->count, rows->keys}, error));
    return find(store, rows, 0, error);
}

static fdl_status accumulate(fdl_store *store, const fdl_rows *rows, fdl_error *error)
{
    const fdl_store_plan plan = *store->plan;
    for (size_t row = 0; row < rows->count; row++) {
        const slot place = locate_row(store, rows, row);
        const bool absent = !fdl_state_in(*place.state, FDL_SLOTS_LIVE);
        occupy(store, place, key_at(rows, row), FDL_ON_WRITE);
        if (absent)
            fill_value(&plan, place);
        const char *terms = value_at(store, rows, row);
        for (size_t at = 0; at < plan.value_size; at += plan.element_size) {
            uint64_t sum = 0, term = 0;
            copy_bytes(&sum, place.value + at, plan.element_size);
            copy_bytes(&term, terms + at, plan.element_size);
            sum = fdl_number_sum(plan.kind, sum, term);
            copy_bytes(place.value + at, &sum, plan.element_size);
        }
    }
    return FDL_OK;
}

static fdl_status change(fdl_store *store, const fdl_rows *rows, uint32_t changes, fdl_error *error)
{
    for (size_t row = 0; row < rows->count; row++)
        change_state(store, locate_row(store, rows, row), changes);
    return FDL_OK;
}

static fdl_status change_all(fdl_store *store, uint32_t changes, fdl_error *error)
{
    for (size_t i = 0; i < slot_count(store); i++)
        change_state(store, slot_at(store, i), changes);
    return FDL_OK;
}

static fdl_status take_census(fdl_store *store, fdl_census *census, fdl_error *error)
{
    *census = ((host_store *)store)->census;
    return FDL_OK;
}

static fdl_status list(fdl_store *store, uint32_t states, int64_t *keys, size_t count,
                       fdl_error *error)
{
    for (size_t i = 0; i < slot_count(store); i++) {
        const slot place = slot_at(store, i);
        if (fdl_state_in(*place.state, states))
            *keys++ = (int64_t)*place.key;
    }
    return FDL_OK;
}

static fdl_status copy(fdl_store *store, fdl_store *to, fdl_error *error)
{
    for (size_t i = 0; i < slot_count(store); i++) {
        const slot old = slot_at(store, i);
        if (!fdl_state_in(*old.state, FDL_SLOTS_KEPT))
            continue;
        const slot place = locate(to, *old.key);
        occupy(to, place, *old.key, FDL_MAP(FREE, *old.state));
        copy_bytes(place.value, old.value, store->plan->value_size);
    }
    return FDL_OK;
}

static void close_store(fdl_store *store)
{
    fdl_pages_free(((host_store *)store)->buckets,
                   (size_t)store->bucket_count * store->plan->bucket_size);
    free(store);
}

static const fdl_store_calls calls = {
    find,       assign,      add,  find_or_add, accumulate,  change,
    change_all, take_census, list, copy,        close_store,
};

fdl_status fdl_host_store_open(const fdl_store_plan *plan, uint32_t bucket_count, fdl_store **store,
                               fdl_error *error)
{
    host_store *made = malloc(sizeof *made);
    char *buckets = made ? fdl_pages_alloc((size_t)bucket_count * plan->bucket_size) : NULL;
    if (!buckets) {
        free(made);
        return fdl_fail_memory(error);
    }
    *made = (host_store){{&calls, plan, bucket_count}, buckets};
    *store = &made->base;
    for (uint32_t i = 0; i < bucket_count; i++)
        *bucket_at(*store, i) = (fdl_bucket){0};
    return FDL_OK;
}
