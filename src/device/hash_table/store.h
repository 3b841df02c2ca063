/* A back end: the buckets of one table, and what can be done to them. The front end has checked
 * every argument, has made room for the keys, and makes one call at a time. */
#ifndef FDL_DEVICE_HASH_TABLE_STORE_H
#define FDL_DEVICE_HASH_TABLE_STORE_H

#include "device/context.h"
#include "device/hash_table/numbers.h"

/* What stays the same for a table's life. */
typedef struct fdl_store_plan {
    fdl_context *context; /* this and the queue are NULL on the host */
    cl_command_queue queue;
    bool has_lanes; /* work-items that run side by side, and so should share a long value */
    fdl_dtype dtype;
    uint32_t kind; /* an FDL_NUMBER_ */
    uint32_t length;
    uint32_t element_size, value_size, bucket_size;
    uint64_t salt; /* of the hash, so that no set of keys collides in every table */
    fdl_fill fill;
} fdl_store_plan;

typedef struct fdl_store {
    const struct fdl_store_calls *calls;
    const fdl_store_plan *plan;
    uint32_t bucket_count;
} fdl_store;

/* The first `count` rows of some tensors, which is never none. Host data need not be aligned. */
typedef struct fdl_rows {
    size_t count;
    const fdl_tensor *keys;
    const fdl_tensor *values, *flags; /* may be NULL */
} fdl_rows;

/* The number of slots in each state but FDL_SLOT_FREE. */
typedef struct fdl_census {
    int32_t slots[FDL_SLOT_STATES];
} fdl_census;

typedef struct fdl_store_calls {
    /* Writes values, and flags by mapping each key's state through `answers`. */
    fdl_status (*find)(fdl_store *store, const fdl_rows *rows, uint32_t answers, fdl_error *error);
    /* Flags are statuses, which take the place of `changes`. */
    fdl_status (*assign)(fdl_store *store, const fdl_rows *rows, uint32_t changes,
                         fdl_error *error);
    /* Inserts keys that are not live, with the fill if there are no values, and flags those. */
    fdl_status (*add)(fdl_store *store, const fdl_rows *rows, fdl_error *error);
    fdl_status (*find_or_add)(fdl_store *store, const fdl_rows *rows, fdl_error *error);
    fdl_status (*accumulate)(fdl_store *store, const fdl_rows *rows, fdl_error *error);
    /* These change the states of some keys, and of all. A free slot must stay free. */
    fdl_status (*change)(fdl_store *store, const fdl_rows *rows, uint32_t changes,
                         fdl_error *error);
    fdl_status (*change_all)(fdl_store *store, uint32_t changes, fdl_error *error);
    fdl_status (*census)(fdl_store *store, fdl_census *census, fdl_error *error);
    /* Writes the `count` keys that are in these states, in any order. */
    fdl_status (*list)(fdl_store *store, uint32_t states, int64_t *keys, size_t count,
                       fdl_error *error);
    /* Copies the entries that a rebuild keeps into an empty store of the same plan. */
    fdl_status (*copy)(fdl_store *store, fdl_store *to, fdl_error *error);
    void (*close)(fdl_store *store);
} fdl_store_calls;

/* The plan must outlive the store. */
fdl_status fdl_host_store_open(const fdl_store_plan *plan, uint32_t bucket_count, fdl_store **store,
                               fdl_error *error);
fdl_status fdl_opencl_store_open(const fdl_store_plan *plan, uint32_t bucket_count,
                                 fdl_store **store, fdl_error *error);

static inline int64_t fdl_census_of(const fdl_census *census, uint32_t states)
{
    int64_t count = 0;
    for (uint32_t state = FDL_SLOT_GONE; state < FDL_SLOT_STATES; state++)
        count += fdl_state_in(state, states) ? census->slots[state] : 0;
    return count;
}

#endif
