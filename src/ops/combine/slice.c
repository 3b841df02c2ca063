#include "ops/combine/slice.h"

#include <inttypes.h>

#include "core/base.h"
#include "shard/operators/order.h"

fdl_status fdl_slice_open(fdl_operator *op, int64_t (*length)(const fdl_operator *op, int rank),
                          void (*map)(const fdl_operator *op, fdl_lookup *lookup), fdl_error *error)
{
    const fdl_slice *self = op->state;
    const bool cuts = !op->as_selector->chains_passes;
    if (cuts && self->count % op->unit != 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "count must be a multiple of the %" PRId64
                        " samples that classes_per_batch keeps together",
                        op->unit);
    if (op->last_selector) {
        fdl_order_make_selector(op);
        op->as_selector->map = map;
        op->as_selector->keeps_order = cuts && !fdl_input_is_endless(op);
    } else {
        op->as_sequencer = &self->sequencer;
    }
    return fdl_operator_count_ranks(op, length, error);
}
