/* The front end of the hash table, for its own files. It checks arguments, decides when to grow,
 * and keeps the chain of exports. */
#ifndef FDL_DEVICE_HASH_TABLE_TABLE_H
#define FDL_DEVICE_HASH_TABLE_TABLE_H

#include <feedline/table.h>
#include <pthread.h>

#include "device/hash_table/store.h"

struct fdl_table {
    fdl_store_plan plan;
    bool callers_queue;

    pthread_mutex_t lock; /* guards the rest */
    fdl_store *store;
    int64_t room; /* at least so many more keys fit, which spares asking a device each time */
    fdl_table_receipt confirmed; /* or imported; zeros for the empty table */
    fdl_table_receipt latest;    /* the same, or an export that awaits its confirmation */
};

/* fdl_table_open(), with options of this version's size. */
fdl_status fdl_table_new(const fdl_table_options *options, fdl_table **table, fdl_error *error);

/* Leaving waits for the device if it must, and returns `status` unless that fails. */
fdl_status fdl_table_enter(fdl_table *table, fdl_error *error);
fdl_status fdl_table_leave(fdl_table *table, fdl_status status, fdl_error *error);

/* Checks the tensors and counts their rows. Errors call the flags `flags_name`. */
fdl_status fdl_table_check_rows(const fdl_table *table, fdl_rows *rows, const char *flags_name,
                                fdl_error *error);

/* An empty store with room for so many keys. */
fdl_status fdl_table_open_store(const fdl_table *table, int64_t capacity, fdl_store **store,
                                fdl_error *error);

int64_t fdl_table_capacity_locked(const fdl_table *table);

/* The number of slots in these states. It also makes `room` exact. */
fdl_status fdl_table_count_locked(fdl_table *table, uint32_t states, int64_t *count,
                                  fdl_error *error);

/* Adds the rows whose keys have no entry to `*count`. */
fdl_status fdl_table_count_missing_locked(fdl_table *table, const fdl_rows *rows, int64_t *count,
                                          fdl_error *error);

/* Makes `room` exact, and at least `count`. */
fdl_status fdl_table_make_room_locked(fdl_table *table, int64_t count, fdl_error *error);

/* The keys in these states, in ascending order. The caller frees them, even after a failure. */
fdl_status fdl_table_list_locked(fdl_table *table, uint32_t states, int64_t **keys, int64_t *count,
                                 fdl_error *error);

/* A view of host memory, for a store: it looks at neither the dtype nor the shape. */
#define FDL_HOST_ROWS(pointer) (&(const fdl_tensor){(void *)(pointer)})

#endif
