/* It only declares a grouping: the engine fills batches, since many workers share each one. */
#include <inttypes.h>
#include <string.h>

#include "core/operator.h"

typedef struct batch {
    int64_t size;
    bool drop_last;
} batch;

static fdl_status open_batch(void *state, fdl_operator *op, fdl_error *error)
{
    const batch *self = state;
    if (op->length != FDL_VARIES && self->drop_last && op->length < self->size)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "drop_last leaves nothing: an epoch has %" PRId64
                        " samples, and a batch needs %" PRId64,
                        op->length, self->size);
    if (op->length != FDL_VARIES)
        op->length = (op->length + (self->drop_last ? 0 : self->size - 1)) / self->size;
    op->grouping.size = self->size;
    op->grouping.drop_last = self->drop_last;
    op->batched = true;

    for (int i = 0; i < op->schema.count; i++) {
        fdl_column column = fdl_schema_at(&op->schema, i)->column;
        memmove(column.shape + 1, column.shape, sizeof column.shape - sizeof column.shape[0]);
        column.shape[0] = FDL_VARIES; /* a last batch, or one with skipped samples, is shorter */
        column.ndim++;
        FDL_TRY(fdl_operator_declare(op, &column, NULL, error));
    }
    return FDL_OK;
}

const fdl_descriptor fdl_batch_op = {
    .name = "batch",
    .help = "Stacks samples along a new first dimension. A batch never spans two epochs. The "
            "operators after it work on whole batches.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(batch, size, INT), .required = true, .min = 1, .max = 0x1p30,
             .help = "Samples in a batch."},
            {FDL_PARAM(batch, drop_last, BOOL), .fallback = "false",
             .help = "Whether to drop an epoch's last batch if it is incomplete."},
            {0},
        },
    .state_size = sizeof(batch),
    .open = open_batch,
};
