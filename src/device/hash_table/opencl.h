/* Internals of the hash table's OpenCL back end, shared by opencl.c and opencl_batches.c. */
#ifndef FDL_DEVICE_HASH_TABLE_OPENCL_H
#define FDL_DEVICE_HASH_TABLE_OPENCL_H

#include "device/hash_table/protocol.h"
#include "device/hash_table/store.h"
#include "device/kernel.h"

/* A device buffer that is reused from call to call, and never shrinks. */
typedef struct fdl_scratch {
    cl_mem buffer;
    size_t size;
} fdl_scratch;

enum {
    FDL_SCRATCH_KEYS,
    FDL_SCRATCH_VALUES,
    FDL_SCRATCH_FLAGS,
    FDL_SCRATCH_PLACES,
    FDL_SCRATCH_PAIRS,
    FDL_SCRATCH_MERGED,
    FDL_SCRATCH_COUNT,
};

typedef struct fdl_opencl_store {
    fdl_store base;
    cl_mem buckets, census;
    uint32_t next_ticket;
    size_t part_rows; /* the most rows that claim slots in one launch */
    int lane_bits;    /* 2^lane_bits work-items copy each value */
    fdl_scratch scratch[FDL_SCRATCH_COUNT];
} fdl_opencl_store;

/* Sets `*buffer` to the scratch buffer `which`, grown to at least `size` bytes. The store owns
 * it. */
fdl_status fdl_opencl_scratch(fdl_opencl_store *store, int which, size_t size, cl_mem *buffer,
                              fdl_error *error);

fdl_status fdl_opencl_launch(const fdl_opencl_store *store, const char *kernel, size_t items,
                             const fdl_binding *bindings, fdl_error *error);

/* Launches one of the kernels in kernels.c. FDL_BIND_TABLE() gives the first five bindings. */
#define FDL_LAUNCH(store, kernel, items, error, ...) \
    fdl_opencl_launch(store, kernel, items, (const fdl_binding[]){__VA_ARGS__, {0}}, error)
/* clang-format off */
#define FDL_BIND(name, memory, type) {name, .buffer = (memory), .dtype = FDL_##type}
#define FDL_BIND_TABLE(store)                                                                     \
    FDL_BIND("buckets", (store)->buckets, UINT8), {"bucket_count", (store)->base.bucket_count},   \
    {"bucket_size", (store)->base.plan->bucket_size},                                             \
    {"value_size", (store)->base.plan->value_size}, {"salt", (int64_t)(store)->base.plan->salt}
/* clang-format on */

/* The store functions that take rows. store.h describes them. */
fdl_status fdl_opencl_find(fdl_store *store, const fdl_rows *rows, uint32_t flag_map,
                           fdl_error *error);
fdl_status fdl_opencl_assign(fdl_store *store, const fdl_rows *rows, uint32_t changes,
                             fdl_error *error);
fdl_status fdl_opencl_add(fdl_store *store, const fdl_rows *rows, fdl_error *error);
fdl_status fdl_opencl_find_or_add(fdl_store *store, const fdl_rows *rows, fdl_error *error);
fdl_status fdl_opencl_accumulate(fdl_store *store, const fdl_rows *rows, fdl_error *error);
fdl_status fdl_opencl_change(fdl_store *store, const fdl_rows *rows, uint32_t changes,
                             fdl_error *error);

#endif
