/* The hash table's OpenCL back end: its buffers, and the functions that work on the whole table. */
#include "device/hash_table/opencl.h"

#include <stdlib.h>

#include "core/error.h"

enum {
    /* Batches are split into parts of this many rows. Probing a slot that was claimed in the same
     * launch costs an extra read from the batch. At this size such reads are rare or cached, and a
     * part still fills a GPU. */
    PART_ROWS = 1 << 20,
    MAX_LANE_BITS = 6,
    LANE_BYTES = 16, /* the fewest bytes of a value that justify another work-item */
};

static fdl_status new_buffer(const fdl_store_plan *plan, size_t size, cl_mem *buffer,
                             fdl_error *error)
{
    if (size > plan->context->max_buffer_size)
        return fdl_fail(error, FDL_ERROR_SYSTEM, "the device has no buffer of more than %zu bytes",
                        plan->context->max_buffer_size);
    cl_int code = CL_SUCCESS;
    *buffer = clCreateBuffer(plan->context->handle, CL_MEM_READ_WRITE, size, NULL, &code);
    return fdl_cl_check(code, "make a buffer", error);
}

static void release(cl_mem buffer)
{
    if (buffer)
        clReleaseMemObject(buffer);
}

/* `size` must be a multiple of 32 bytes. */
static fdl_status clear_buffer(const fdl_store_plan *plan, cl_mem buffer, size_t size,
                               fdl_error *error)
{
    static const char zeros[32];
    return fdl_cl_check(
        clEnqueueFillBuffer(plan->queue, buffer, zeros, sizeof zeros, 0, size, 0, NULL, NULL),
        "clear a buffer", error);
}

fdl_status fdl_opencl_scratch(fdl_opencl_store *store, int which, size_t size, cl_mem *buffer,
                              fdl_error *error)
{
    fdl_scratch *scratch = &store->scratch[which];
    if (scratch->size < size) {
        release(scratch->buffer); /* OpenCL keeps it alive for the work that is already queued */
        *scratch = (fdl_scratch){0};
        FDL_TRY(new_buffer(store->base.plan, size, &scratch->buffer, error));
        /* Drivers allocate the memory on first use. Force that now, so that running out of memory
         * happens before any entry changes. */
        FDL_TRY(fdl_cl_check(clEnqueueWriteBuffer(store->base.plan->queue, scratch->buffer,
                                                  CL_FALSE, 0, 1, "", 0, NULL, NULL),
                             "make a buffer", error));
        scratch->size = size;
    }
    *buffer = scratch->buffer;
    return FDL_OK;
}

fdl_status fdl_opencl_launch(const fdl_opencl_store *store, const char *kernel, size_t items,
                             const fdl_binding *bindings, fdl_error *error)
{
    const fdl_launch launch = {kernel, bindings, .items = {items}, .group = {FDL_TABLE_GROUP},
                               .queue = store->base.plan->queue};
    return fdl_kernel_launch(store->base.plan->context, &launch, error);
}

static size_t place_count(const fdl_store *store)
{
    return (size_t)store->bucket_count * 4;
}

static fdl_status change_all(fdl_store *base, uint32_t changes, fdl_error *error)
{
    fdl_opencl_store *store = (fdl_opencl_store *)base;
    FDL_TRY(FDL_LAUNCH(store, "table_change_all", place_count(base), error, FDL_BIND_TABLE(store),
                       {"changes", (int32_t)changes}, FDL_BIND("census", store->census, INT32)));
    store->next_ticket = 1;
    return FDL_OK;
}

static fdl_status get_census(fdl_store *base, fdl_slot_counts *census, fdl_error *error)
{
    return fdl_cl_check(clEnqueueReadBuffer(base->plan->queue, ((fdl_opencl_store *)base)->census,
                                            CL_TRUE, 0, sizeof *census, census, 0, NULL, NULL),
                        "count the table's keys", error);
}

static fdl_status list(fdl_store *base, uint32_t states, int64_t *keys, size_t count,
                       fdl_error *error)
{
    fdl_opencl_store *store = (fdl_opencl_store *)base;
    cl_mem listed = NULL, buffer = NULL;
    FDL_TRY(fdl_opencl_scratch(store, FDL_SCRATCH_PLACES, 32, &listed, error));
    FDL_TRY(clear_buffer(base->plan, listed, 32, error));
    FDL_TRY(new_buffer(base->plan, count * sizeof *keys, &buffer, error));
    fdl_status status = FDL_LAUNCH(
        store, "table_list", place_count(base), error, FDL_BIND_TABLE(store), {"states", states},
        FDL_BIND("listed", listed, INT32), FDL_BIND("keys", buffer, INT64));
    if (status == FDL_OK)
        status = fdl_cl_check(clEnqueueReadBuffer(base->plan->queue, buffer, CL_TRUE, 0,
                                                  count * sizeof *keys, keys, 0, NULL, NULL),
                              "read the table's keys", error);
    release(buffer);
    return status;
}

static fdl_status copy(fdl_store *base, fdl_store *to, fdl_error *error)
{
    const fdl_opencl_store *store = (fdl_opencl_store *)base, *target = (fdl_opencl_store *)to;
    fdl_slot_counts census;
    FDL_TRY(get_census(base, &census, error));
    if (fdl_slot_counts_sum(&census, FDL_SLOTS_RETAINED) == 0)
        return FDL_OK;
    FDL_TRY(FDL_LAUNCH(store, "table_copy_keys", place_count(base), error, FDL_BIND_TABLE(store),
                       FDL_BIND("target", target->buckets, UINT8),
                       {"target_count", to->bucket_count}));
    FDL_TRY(FDL_LAUNCH(store, "table_copy_values", place_count(base) << store->lane_bits, error,
                       FDL_BIND_TABLE(store), FDL_BIND("target", target->buckets, UINT8),
                       {"target_count", to->bucket_count}, {"lane_bits", store->lane_bits}));
    census.slots[FDL_SLOT_GONE] = 0;
    FDL_TRY(fdl_cl_check(clEnqueueWriteBuffer(base->plan->queue, target->census, CL_TRUE, 0,
                                              sizeof census, &census, 0, NULL, NULL),
                         "move the table", error));
    return fdl_cl_check(clFinish(base->plan->queue), "move the table", error);
}

static void close_store(fdl_store *base)
{
    fdl_opencl_store *store = (fdl_opencl_store *)base;
    release(store->buckets);
    release(store->census);
    for (int i = 0; i < FDL_SCRATCH_COUNT; i++)
        release(store->scratch[i].buffer);
    free(store);
}

static const fdl_store_functions functions = {
    .find = fdl_opencl_find,
    .assign = fdl_opencl_assign,
    .add = fdl_opencl_add,
    .find_or_add = fdl_opencl_find_or_add,
    .accumulate = fdl_opencl_accumulate,
    .change = fdl_opencl_change,
    .change_all = change_all,
    .census = get_census,
    .list = list,
    .copy = copy,
    .close = close_store,
};

/* Many drivers allocate a buffer only on first use, so this waits until the buffers are cleared. */
static fdl_status make_buffers(fdl_opencl_store *store, fdl_error *error)
{
    const fdl_store_plan *plan = store->base.plan;
    const size_t size = (size_t)store->base.bucket_count * plan->bucket_size;
    FDL_TRY(new_buffer(plan, size, &store->buckets, error));
    FDL_TRY(new_buffer(plan, sizeof(fdl_slot_counts), &store->census, error));
    FDL_TRY(clear_buffer(plan, store->buckets, size, error));
    FDL_TRY(clear_buffer(plan, store->census, sizeof(fdl_slot_counts), error));
    return fdl_cl_check(clFinish(plan->queue), "clear a buffer", error);
}

fdl_status fdl_opencl_store_open(const fdl_store_plan *plan, uint32_t bucket_count,
                                 fdl_store **store, fdl_error *error)
{
    fdl_opencl_store *new_store = malloc(sizeof *new_store);
    if (!new_store)
        return fdl_fail_memory(error);
    *new_store = (fdl_opencl_store){
        {&functions, plan, bucket_count}, .next_ticket = 1, .part_rows = PART_ROWS};
    while (plan->has_lanes && new_store->lane_bits < MAX_LANE_BITS &&
           plan->value_size >> (new_store->lane_bits + 1) >= LANE_BYTES)
        new_store->lane_bits++;
    const fdl_status status = make_buffers(new_store, error);
    if (status == FDL_OK)
        *store = &new_store->base;
    else
        close_store(&new_store->base);
    return status;
}
