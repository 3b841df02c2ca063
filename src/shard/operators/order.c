#include "shard/operators/order.h"

#include <inttypes.h>

#include "core/error.h"

void fdl_order_make_selector(fdl_operator *op)
{
    op->as_selector->previous = op->inputs[0]->last_selector;
    op->last_selector = op;
}

fdl_pass fdl_operator_input(const fdl_operator *op)
{
    if (!fdl_operator_selects(op))
        return (fdl_pass){0};
    const fdl_operator *input = op->as_selector->previous;
    return (fdl_pass){.count = input->length,
                      .shard_count = input->as_selector->shard_count,
                      .shard_ends = input->as_selector->shard_ends};
}

fdl_status fdl_order_require_no_units(const fdl_operator *op, fdl_error *error)
{
    for (int i = 0; i < op->input_count; i++) {
        if (op->inputs[i]->unit > 1)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "it would break up the batches of %" PRId64
                            " that classes_per_batch makes; put it before category",
                            op->inputs[i]->unit);
    }
    return FDL_OK;
}

/* The random draws of a transform, or of a source with random access, do not change the order. */
static bool changes_order_each_epoch(const fdl_operator *op)
{
    if (op->input_count == 0)
        return !op->last_selector && op->flags & FDL_RANDOM;
    const bool cuts_endless_input =
        !op->as_join && op->inputs[0]->length == FDL_ENDLESS && op->length != FDL_ENDLESS;
    return cuts_endless_input ||
           (op->identity && op->flags & FDL_RANDOM && !(op->flags & FDL_SAME_ORDER_EACH_PASS));
}

fdl_status fdl_order_require_same_each_epoch(const fdl_operator *op, const char *what,
                                             fdl_error *error)
{
    for (const fdl_operator *earlier = &op->run->operators[op->node.first]; earlier < op;
         earlier++) {
        if (changes_order_each_epoch(earlier))
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "%s gives another order in each epoch, so %s would change too, and a "
                            "set that is held out this way would be trained on. Use `split` in "
                            "both pipelines, right after the source: in place of the training "
                            "pipeline's `take`, split: {parts: {train: 0.8, val: 0.2}, part: "
                            "train}, and for validation the same with `part: val`. "
                            "If nothing is held out and the change is meant, give `varying: true`",
                            earlier->name, what);
    }
    return FDL_OK;
}
