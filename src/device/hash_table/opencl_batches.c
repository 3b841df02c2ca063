/* The hash table's OpenCL back end: the functions that take rows. Each function allocates all its
 * buffers before its first launch, so that running out of memory changes no entry. */
#include "core/base.h"
#include "core/error.h"
#include "device/hash_table/opencl.h"

enum {
    MAX_SUM_LANE_BITS = 7,
};

/* A batch's tensors on the device. In place of a tensor that the call does not have, an unrelated
 * buffer is bound, which the kernels do not touch. */
typedef struct batch {
    fdl_opencl_store *store;
    fdl_rows rows;
    cl_mem keys, values, flags, places;
    uint32_t mode; /* FDL_WITH_VALUES and FDL_WITH_FLAGS, for the tensors that the call has */

    /* The part of the batch that is now claiming slots. */
    int64_t start, count;
    uint32_t first_ticket;
} batch;

#define BIND_ROWS(self)                                                   \
    FDL_BIND_TABLE((self)->store), FDL_BIND("keys", (self)->keys, INT64), \
        FDL_BIND("values", (self)->values, UINT8), FDL_BIND("flags", (self)->flags, UINT8)

#define BIND_PART(self)                                                                         \
    {"start", (self)->start}, {"count", (self)->count}, {"first_ticket", (self)->first_ticket}, \
        FDL_BIND("places", (self)->places, INT32)

static bool on_host(const fdl_tensor *tensor)
{
    return tensor && tensor->device == FDL_HOST;
}

/* Sets `*buffer` to the tensor's buffer on the device. A host tensor gets a scratch buffer, and is
 * copied there if it is an input. */
static fdl_status to_device(const batch *self, const fdl_tensor *tensor, int scratch,
                            size_t row_size, bool input, cl_mem *buffer, fdl_error *error)
{
    if (!on_host(tensor)) {
        *buffer = tensor ? tensor->data : self->store->census;
        return FDL_OK;
    }
    const size_t size = self->rows.count * row_size;
    FDL_TRY(fdl_opencl_scratch(self->store, scratch, size, buffer, error));
    if (!input)
        return FDL_OK;
    return fdl_cl_check(clEnqueueWriteBuffer(self->store->base.plan->queue, *buffer, CL_TRUE, 0,
                                             size, tensor->data, 0, NULL, NULL),
                        "copy rows to the device", error);
}

/* `inputs` says which tensors to upload besides the keys: FDL_WITH_VALUES, FDL_WITH_FLAGS or
 * both. */
static fdl_status begin_batch(batch *self, fdl_store *store, const fdl_rows *rows, uint32_t inputs,
                              fdl_error *error)
{
    *self =
        (batch){(fdl_opencl_store *)store, *rows,
                .mode = (rows->values ? FDL_WITH_VALUES : 0) | (rows->flags ? FDL_WITH_FLAGS : 0)};
    FDL_TRY(
        to_device(self, rows->keys, FDL_SCRATCH_KEYS, sizeof(int64_t), true, &self->keys, error));
    FDL_TRY(to_device(self, rows->values, FDL_SCRATCH_VALUES, store->plan->value_size,
                      inputs & FDL_WITH_VALUES, &self->values, error));
    return to_device(self, rows->flags, FDL_SCRATCH_FLAGS, 1, inputs & FDL_WITH_FLAGS, &self->flags,
                     error);
}

static fdl_status end_batch(const batch *self, uint32_t outputs, fdl_error *error)
{
    const fdl_store_plan *plan = self->store->base.plan;
    const fdl_rows *rows = &self->rows;
    cl_int code = CL_SUCCESS;
    if (outputs & FDL_WITH_VALUES && on_host(rows->values))
        code =
            clEnqueueReadBuffer(plan->queue, self->values, CL_TRUE, 0,
                                rows->count * plan->value_size, rows->values->data, 0, NULL, NULL);
    if (code == CL_SUCCESS && outputs & FDL_WITH_FLAGS && on_host(rows->flags))
        code = clEnqueueReadBuffer(plan->queue, self->flags, CL_TRUE, 0, rows->count,
                                   rows->flags->data, 0, NULL, NULL);
    if (code == CL_SUCCESS &&
        (on_host(rows->keys) || on_host(rows->values) || on_host(rows->flags)))
        code = clFinish(plan->queue);
    return fdl_cl_check(code, "finish a batch", error);
}

static fdl_status find(const batch *self, uint32_t flag_map, fdl_error *error)
{
    const int lane_bits = self->rows.values ? self->store->lane_bits : 0;
    return FDL_LAUNCH(self->store, "table_find", self->rows.count << lane_bits, error,
                      BIND_ROWS(self), {"count", (int64_t)self->rows.count}, {"mode", self->mode},
                      {"lane_bits", lane_bits}, {"answers", (int32_t)flag_map});
}

static bool next_part(batch *self)
{
    self->start += self->count;
    self->count = (int64_t)FDL_MIN(self->rows.count - self->start, self->store->part_rows);
    return self->count > 0;
}

static fdl_status claim(batch *self, uint32_t mode, uint32_t changes, fdl_error *error)
{
    fdl_opencl_store *store = self->store;
    FDL_TRY(fdl_opencl_scratch(store, FDL_SCRATCH_PLACES, self->count * sizeof(uint32_t),
                               &self->places, error));
    if (store->next_ticket + self->count > FDL_TICKETS)
        FDL_TRY(store->base.functions->change_all(&store->base, 0, error));
    self->first_ticket = store->next_ticket;
    store->next_ticket += self->count;
    return FDL_LAUNCH(store, "table_claim", self->count, error, BIND_ROWS(self), BIND_PART(self),
                      {"mode", mode}, {"changes", (int32_t)changes},
                      FDL_BIND("census", store->census, INT32));
}

static fdl_status settle(const batch *self, uint32_t mode, fdl_error *error)
{
    const fdl_store_plan *plan = self->store->base.plan;
    const int lane_bits = self->store->lane_bits;
    return FDL_LAUNCH(self->store, "table_settle", self->count << lane_bits, error, BIND_ROWS(self),
                      BIND_PART(self), {"mode", mode}, {"lane_bits", lane_bits},
                      {"kind", plan->kind}, {"element_size", plan->element_size},
                      {"fill_bits", (int64_t)plan->fill.bits},
                      {"mean_bits", (int32_t)fdl_float_bits(plan->fill.mean)},
                      {"deviation_bits", (int32_t)fdl_float_bits(plan->fill.deviation)});
}

static fdl_status add(batch *self, uint32_t mode, fdl_error *error)
{
    FDL_TRY(claim(self, FDL_IF_ABSENT, FDL_ON_WRITE, error));
    return settle(self, FDL_IF_ABSENT | mode, error);
}

fdl_status fdl_opencl_find(fdl_store *store, const fdl_rows *rows, uint32_t flag_map,
                           fdl_error *error)
{
    batch self;
    FDL_TRY(begin_batch(&self, store, rows, 0, error));
    FDL_TRY(find(&self, flag_map, error));
    return end_batch(&self, FDL_WITH_VALUES | FDL_WITH_FLAGS, error);
}

fdl_status fdl_opencl_assign(fdl_store *store, const fdl_rows *rows, uint32_t changes,
                             fdl_error *error)
{
    batch self;
    FDL_TRY(begin_batch(&self, store, rows, FDL_WITH_VALUES | FDL_WITH_FLAGS, error));
    const uint32_t mode = self.mode | (self.store->lane_bits ? 0 : FDL_EARLY_COPY);
    while (next_part(&self)) {
        FDL_TRY(claim(&self, mode, changes, error));
        FDL_TRY(settle(&self, FDL_WITH_VALUES, error));
    }
    return end_batch(&self, 0, error);
}

fdl_status fdl_opencl_add(fdl_store *store, const fdl_rows *rows, fdl_error *error)
{
    batch self;
    FDL_TRY(begin_batch(&self, store, rows, FDL_WITH_VALUES, error));
    while (next_part(&self))
        FDL_TRY(add(&self, self.mode, error));
    return end_batch(&self, FDL_WITH_FLAGS, error);
}

fdl_status fdl_opencl_find_or_add(fdl_store *store, const fdl_rows *rows, fdl_error *error)
{
    batch self;
    FDL_TRY(begin_batch(&self, store, rows, 0, error));
    while (next_part(&self))
        FDL_TRY(add(&self, 0, error));
    FDL_TRY(find(&self, 0, error));
    return end_batch(&self, FDL_WITH_VALUES, error);
}

fdl_status fdl_opencl_change(fdl_store *store, const fdl_rows *rows, uint32_t changes,
                             fdl_error *error)
{
    batch self;
    FDL_TRY(begin_batch(&self, store, rows, 0, error));
    FDL_TRY(FDL_LAUNCH(self.store, "table_change", rows->count, error, FDL_BIND_TABLE(self.store),
                       FDL_BIND("keys", self.keys, INT64), {"count", (int64_t)rows->count},
                       {"changes", (int32_t)changes},
                       FDL_BIND("census", self.store->census, INT32)));
    return end_batch(&self, 0, error);
}

/* Fails if the device cannot add this dtype exactly as the host does. float16 is added as float32,
 * in which all its values are normal numbers, so it needs no support for subnormals. */
static fdl_status check_arithmetic(const fdl_store_plan *plan, fdl_error *error)
{
    if (plan->kind == FDL_NUMBER_INTEGER)
        return FDL_OK;
    const cl_device_fp_config needed = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN |
                                       (plan->kind == FDL_NUMBER_FLOAT16 ? 0 : CL_FP_DENORM);
    cl_device_fp_config offered = 0;
    clGetDeviceInfo(plan->context->device,
                    plan->kind == FDL_NUMBER_FLOAT64 ? CL_DEVICE_DOUBLE_FP_CONFIG
                                                     : CL_DEVICE_SINGLE_FP_CONFIG,
                    sizeof offered, &offered, NULL);
    if ((offered & needed) == needed)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "%s cannot accumulate %s, since it lacks %s; use another dtype, or the host",
                    plan->context->info.name, fdl_dtype_name(plan->dtype),
                    offered ? "subnormal numbers or IEEE rounding" : "that type");
}

/* Sorts the (place, row) pairs, and leaves the result in `pairs[0]`. */
static fdl_status sort_places(const batch *self, cl_mem pairs[2], fdl_error *error)
{
    const int64_t count = self->count;
    const size_t tiles = FDL_DIVIDE_UP(count, FDL_SORT_TILE);
    FDL_TRY(FDL_LAUNCH(self->store, "table_pair", tiles, error,
                       FDL_BIND("places", self->places, INT32), FDL_BIND("pairs", pairs[0], INT64),
                       {"count", count}));
    for (int64_t run = FDL_SORT_TILE; run < count; run *= 2) {
        cl_mem merged = pairs[1];
        FDL_TRY(FDL_LAUNCH(self->store, "table_merge", tiles, error,
                           FDL_BIND("pairs", pairs[0], INT64), FDL_BIND("merged", merged, INT64),
                           {"count", count}, {"run", run}));
        pairs[1] = pairs[0];
        pairs[0] = merged;
    }
    return FDL_OK;
}

static fdl_status accumulate(batch *self, fdl_error *error)
{
    fdl_opencl_store *store = self->store;
    const fdl_store_plan *plan = store->base.plan;
    cl_mem pairs[2];
    for (int i = 0; i < 2; i++)
        FDL_TRY(fdl_opencl_scratch(store, FDL_SCRATCH_PAIRS + i, self->count * sizeof(uint64_t),
                                   &pairs[i], error));
    FDL_TRY(add(self, 0, error));
    FDL_TRY(claim(self, 0, FDL_ON_WRITE, error));
    FDL_TRY(sort_places(self, pairs, error));
    int lane_bits = 0;
    while (plan->has_lanes && lane_bits < MAX_SUM_LANE_BITS && plan->length >> lane_bits > 1)
        lane_bits++;
    return FDL_LAUNCH(store, "table_sum", self->count << lane_bits, error, FDL_BIND_TABLE(store),
                      FDL_BIND("pairs", pairs[0], INT64), FDL_BIND("values", self->values, UINT8),
                      {"start", self->start}, {"count", self->count}, {"lane_bits", lane_bits},
                      {"kind", plan->kind}, {"element_size", plan->element_size});
}

fdl_status fdl_opencl_accumulate(fdl_store *store, const fdl_rows *rows, fdl_error *error)
{
    batch self;
    FDL_TRY(check_arithmetic(store->plan, error));
    FDL_TRY(begin_batch(&self, store, rows, FDL_WITH_VALUES, error));
    while (next_part(&self))
        FDL_TRY(accumulate(&self, error));
    return end_batch(&self, 0, error);
}
