/* A hash table from 64-bit keys to values of one fixed size, on an OpenCL device or on the host.
 * Every key is legal. Both places give the same results, bit for bit.
 *
 * Batches. A call takes n keys, up to FDL_TABLE_MOST_KEYS, and acts as if it took them one after
 * another. `keys` is int64 [n], `values` has the table's dtype and is [n, length] (or [n] for a
 * length of 1), and masks and statuses are uint8 [n]. Tensors stay the caller's, and an output must
 * not overlap another tensor of the call. Each lies on the host or, for a table on a device, in a
 * buffer of that table's context. A call that is refused, or finds no memory, changes no entry.
 *
 * Waiting. A call is complete when it returns, with one exception. If the table was opened with a
 * queue and all tensors are on the device, the work may only have been put on that queue.
 *
 * Threads. Every call but fdl_table_close() is safe from any thread; they take turns. */
#ifndef FEEDLINE_TABLE_H
#define FEEDLINE_TABLE_H

#include "device.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FDL_TABLE_MOST_KEYS (1 << 28)

typedef struct fdl_table fdl_table;

/* The value that a key starts with when it is given none. */
typedef enum fdl_table_fill {
    FDL_FILL_ZEROS,
    FDL_FILL_ONES,
    FDL_FILL_CONSTANT,
    FDL_FILL_NORMAL, /* for floats: noise that depends only on the seed and the key */
} fdl_table_fill;

/* Zero is the default for every field. */
typedef struct fdl_table_options {
    size_t size;                     /* sizeof(fdl_table_options) */
    fdl_dtype dtype;                 /* any numeric one but bool */
    int64_t length;                  /* elements in a value; 1 by default */
    const char *device;              /* see device.h; "host" loads no OpenCL driver */
    struct _cl_command_queue *queue; /* an in-order one to work on, in place of `device` */
    fdl_table_fill fill;
    double constant;        /* for FDL_FILL_CONSTANT */
    double mean, deviation; /* for FDL_FILL_NORMAL; the deviation is 1 by default */
    uint64_t seed;
} fdl_table_options;

/* The caller closes `*table`, which is NULL after a failure. The table retains the queue. */
FDL_API fdl_status fdl_table_open(const fdl_table_options *options, fdl_table **table,
                                  fdl_error *error);

/* Takes NULL. No other call on the table may be running. */
FDL_API void fdl_table_close(fdl_table *table);

/* The queue that it works on, whose context buffers must belong to; NULL on the host. It is valid
 * until the table closes. */
FDL_API struct _cl_command_queue *fdl_table_queue(const fdl_table *table);

/* ---- Batches ---- */

/* Writes each key's value and a 1 in `found`, or else zeros and a 0. Either output may be NULL. */
FDL_API fdl_status fdl_table_find(fdl_table *table, const fdl_tensor *keys,
                                  const fdl_tensor *values, const fdl_tensor *found,
                                  fdl_error *error);

/* Writes each key's value, after inserting those that are missing with the table's fill. */
FDL_API fdl_status fdl_table_find_or_insert(fdl_table *table, const fdl_tensor *keys,
                                            const fdl_tensor *values, fdl_error *error);

/* Inserts or assigns. Of repeated keys, the last wins. */
FDL_API fdl_status fdl_table_insert(fdl_table *table, const fdl_tensor *keys,
                                    const fdl_tensor *values, fdl_error *error);

/* Inserts the keys that are missing. `inserted`, which may be NULL, gets a 1 at the first
 * occurrence of each of those, and a 0 elsewhere. With no `values`, they get the table's fill. */
FDL_API fdl_status fdl_table_insert_if_absent(fdl_table *table, const fdl_tensor *keys,
                                              const fdl_tensor *values, const fdl_tensor *inserted,
                                              fdl_error *error);

/* Adds each row to its key's value, in the order of the batch; a missing key starts from the
 * table's fill. Every sum is rounded to the dtype, and integers wrap. A device that lacks float64,
 * or subnormal numbers, refuses the dtypes that need them. */
FDL_API fdl_status fdl_table_accumulate(fdl_table *table, const fdl_tensor *keys,
                                        const fdl_tensor *values, fdl_error *error);

/* Keys that are missing are ignored. */
FDL_API fdl_status fdl_table_erase(fdl_table *table, const fdl_tensor *keys, fdl_error *error);

/* ---- The whole table ---- */

/* Erases every key, and keeps the capacity. */
FDL_API fdl_status fdl_table_clear(fdl_table *table, fdl_error *error);

/* Makes room for `count` keys in all. Without this the table grows as it must, and it never
 * shrinks. Before a batch it makes room for every missing key, repeats included. */
FDL_API fdl_status fdl_table_reserve(fdl_table *table, int64_t count, fdl_error *error);

/* The number of keys. */
FDL_API fdl_status fdl_table_size(fdl_table *table, int64_t *size, fdl_error *error);

/* The number of keys that it has room for, at which 90% of its slots are full. */
FDL_API fdl_status fdl_table_capacity(fdl_table *table, int64_t *capacity, fdl_error *error);

/* Writes all keys in ascending order, and their values, to the first `*count` rows. `values` may be
 * NULL. Too few rows is an error, after which `*count` is the number needed. */
FDL_API fdl_status fdl_table_entries(fdl_table *table, const fdl_tensor *keys,
                                     const fdl_tensor *values, int64_t *count, fdl_error *error);

/* ---- Statuses and exports ---- */

/* What has happened to a key since the last export that was confirmed or imported. */
typedef enum fdl_entry_status {
    FDL_ENTRY_UNCHANGED,
    FDL_ENTRY_MODIFIED,
    FDL_ENTRY_ERASED, /* it keeps its slot until an export of the erasure is confirmed */
    FDL_ENTRY_ABSENT, /* also an erased key that was never exported, nor given a status */
} fdl_entry_status;

FDL_API fdl_status fdl_table_statuses(fdl_table *table, const fdl_tensor *keys,
                                      const fdl_tensor *statuses, fdl_error *error);

/* fdl_table_insert(), giving each entry FDL_ENTRY_MODIFIED or FDL_ENTRY_UNCHANGED. The second is
 * for values that are already stored elsewhere: increments leave them out. */
FDL_API fdl_status fdl_table_insert_with_statuses(fdl_table *table, const fdl_tensor *keys,
                                                  const fdl_tensor *values,
                                                  const fdl_tensor *statuses, fdl_error *error);

/* Whether any entry is modified or erased. */
FDL_API fdl_status fdl_table_is_dirty(fdl_table *table, bool *dirty, fdl_error *error);

typedef enum fdl_export_kind {
    FDL_EXPORT_FULL,
    FDL_EXPORT_INCREMENTAL, /* the entries that are modified or erased */
} fdl_export_kind;

/* Bytes of an export. docs/table.md has the format. */
typedef struct fdl_table_slice {
    const void *data;
    size_t size;
} fdl_table_slice;

/* Stores a slice, which is valid only during the call. Anything but FDL_OK ends the export, which
 * returns it. Calls on the table from here are refused. */
typedef fdl_status (*fdl_table_sink)(void *user, fdl_table_slice slice, fdl_error *error);

/* Names one export. */
typedef struct fdl_table_receipt {
    int64_t sequence; /* one more than that of the last export that was confirmed or imported */
    uint64_t checksum;
} fdl_table_receipt;

/* Hands `sink` one or more slices of at most `slice_size` bytes, or just one if that is 0. It
 * changes no status, so an export that gets lost is covered by the next. `receipt` may be NULL. */
FDL_API fdl_status fdl_table_export(fdl_table *table, fdl_export_kind kind, size_t slice_size,
                                    fdl_table_sink sink, void *user, fdl_table_receipt *receipt,
                                    fdl_error *error);

/* Says that the latest export is safely stored. Its entries become unchanged, apart from those that
 * have changed again, and the next increment follows it. An earlier receipt is refused. */
FDL_API fdl_status fdl_table_confirm(fdl_table *table, fdl_table_receipt receipt, fdl_error *error);

/* Takes all slices of one export, in order; an element of `slices` may hold several, end to end.
 * They stay the caller's. A full export replaces what the table holds. An increment needs a table
 * that is not dirty, and stands at the export before it. Damage and gaps are FDL_ERROR_DATA, and
 * change nothing. If a device fails part of the way through an increment, import it again. */
FDL_API fdl_status fdl_table_import(fdl_table *table, const fdl_table_slice *slices, size_t count,
                                    fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
