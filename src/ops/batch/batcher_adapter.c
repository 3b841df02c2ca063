/* Runs a user's batcher as `bucket` runs, with one open batch and the user's rules. */
#include <inttypes.h>

#include "core/error.h"
#include "ops/adapter.h"
#include "ops/batch/open_batches.h"

#define MAX_SIZE (INT64_C(1) << 40) /* so that a batch's total cannot overflow */

enum {
    MAX_SAMPLES = 65536, /* else a batch that never ends would take all memory */
};

typedef struct batcher_adapter {
    fdl_batching batching;
    fdl_tensor *columns; /* of the sample that is being measured, by id */
} batcher_adapter;

static fdl_status measure(const fdl_operator *op, const fdl_input_cursor *input, int64_t *size,
                          fdl_error *error)
{
    const batcher_adapter *self = fdl_adapter_state(op);
    const fdl_batcher_functions *functions = &fdl_adapter_given(op)->batcher;
    const fdl_schema *schema = op->inputs[0]->planned.output;
    for (int i = 0; i < schema->count; i++)
        self->columns[schema->ids[i]] = input->values[i].tensor;
    *size = functions->measure ? functions->measure(op->state, self->columns) : 1;
    if (*size < 0 || *size > MAX_SIZE)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "`measure` gave %" PRId64 " for record %" PRId64
                        ", but a size is from 0 to 2^40",
                        *size, input->record);
    return FDL_OK;
}

static fdl_status find_end(const fdl_operator *op, const fdl_open_batch *batch, int index,
                           int64_t *count, fdl_error *error)
{
    if (batch->count > 1 && !fdl_adapter_given(op)->batcher.fits(op->state, batch))
        *count = batch->count - 1;
    else if (batch->count > MAX_SAMPLES)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "`fits` let batch %" PRId64 " grow beyond the limit of %d samples",
                        batch->number, MAX_SAMPLES);
    return FDL_OK;
}

static fdl_status open_batcher(void *state, fdl_operator *op, fdl_error *error)
{
    FDL_TRY(fdl_adapter_open_given(op, error));
    batcher_adapter *self = fdl_adapter_state(op);
    self->columns = fdl_arena_zeroed(&op->arena, (size_t)op->schema.id_count, sizeof(fdl_tensor));
    if (!self->columns)
        return fdl_fail_memory(error);
    static const fdl_batch_rules rules = {measure, NULL, find_end};
    return fdl_open_batches_declare(&rules, 1, &self->batching, -1, op, error);
}

const fdl_descriptor fdl_batcher_adapter = {
    .name = "batcher",
    .params =
        (const fdl_param[]){
            {FDL_PAD_VALUE_PARAM}, {FDL_PAD_MULTIPLE_PARAM}, {FDL_PAD_AXIS_PARAM}, {0}},
    .state_size = sizeof(batcher_adapter),
    .open = open_batcher,
};
