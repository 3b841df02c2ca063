#include "shard/operators/order.h"

#include <inttypes.h>

#include "core/base.h"
#include "core/error.h"
#include "shard/operators/router.h"

void fdl_order_begin(fdl_operator *op)
{
    op->as_selector->below = op->inputs[0]->head;
    op->head = op;
}

void fdl_order_replace_shuffles(fdl_operator *op)
{
    while (op->as_selector->below->as_selector->shuffles)
        op->as_selector->below = op->as_selector->below->as_selector->below;
}

void fdl_order_sink_beneath_shuffles(fdl_operator *op)
{
    fdl_operator *top = op->as_selector->below, *lowest = top;
    if (!top->as_selector->shuffles)
        return;
    fdl_order_replace_shuffles(op);
    while (lowest->as_selector->below != op->as_selector->below)
        lowest = lowest->as_selector->below;
    lowest->as_selector->below = op;
    op->head = top;
}

fdl_pass fdl_operator_input(const fdl_operator *op)
{
    if (!fdl_operator_selects(op))
        return (fdl_pass){0};
    const fdl_operator *below = op->as_selector->below;
    return (fdl_pass){.count = below->length,
                      .shard_count = below->as_selector->shard_count,
                      .shard_ends = below->as_selector->shard_ends};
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

int64_t fdl_order_stretch_start(const fdl_operator *op)
{
    if (op->as_selector && op->as_selector->is_range)
        return op->as_selector->range_start;
    if (!fdl_operator_selects(op) || !op->as_selector->keeps_order || op->flags & FDL_REPEATS ||
        op->partitioned != op->inputs[0]->partitioned)
        return -1;
    fdl_route first = {0}, last = {.position = op->length - 1};
    fdl_error ignored;
    const bool found = fdl_router_step(op->run->router, op, &first, &ignored) == FDL_OK &&
                       fdl_router_step(op->run->router, op, &last, &ignored) == FDL_OK;
    return found && last.position - first.position == op->length - 1 ? first.position : -1;
}

/* A transform's draws change no order, and neither do those of a source with random access. */
static bool changes_order_each_epoch(const fdl_operator *op)
{
    if (op->input_count == 0)
        return !op->head && op->flags & FDL_RANDOM;
    const bool goes_on =
        !op->as_join && op->inputs[0]->length == FDL_ENDLESS && op->length != FDL_ENDLESS;
    return goes_on ||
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

static int64_t count_by_descriptor(const fdl_operator *op, int rank)
{
    const int64_t count = op->descriptor->count(op->state, op->as_selector->below->lengths[rank]);
    return FDL_MAX(count, 0);
}

/* The first position from `low` on that maps to `end` or beyond. */
static fdl_status find_end(const fdl_operator *op, int64_t end, int64_t *low, fdl_error *error)
{
    for (int64_t high = op->length; *low < high;) {
        const int64_t middle = *low + (high - *low) / 2;
        fdl_route route = {.position = middle};
        FDL_TRY(fdl_router_step(op->run->router, op, &route, error));
        if (route.position < end)
            *low = middle + 1;
        else
            high = middle;
    }
    return FDL_OK;
}

static fdl_status map_shards(fdl_operator *op, fdl_error *error)
{
    const fdl_pass input = fdl_operator_input(op);
    int64_t *ends = fdl_arena_zeroed(&op->arena, (size_t)input.shard_count, sizeof *ends);
    if (!ends)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < input.shard_count; i++) {
        ends[i] = i > 0 ? ends[i - 1] : 0;
        FDL_TRY(find_end(op, input.shard_ends[i], &ends[i], error));
    }
    op->as_selector->shard_ends = ends;
    op->as_selector->shard_count = input.shard_count;
    return FDL_OK;
}

static void take_traits(fdl_selector *own, const fdl_selector *below)
{
    own->variation = FDL_MAX(own->variation, below->variation);
    own->repeats |= below->repeats && !own->ends_repeats;
    own->splits = FDL_MAX(own->splits, below->splits);
}

fdl_status fdl_order_finish(fdl_operator *op, fdl_error *error)
{
    fdl_selector *own = op->as_selector;
    const unsigned flags = op->flags;
    if (op->descriptor->count)
        FDL_TRY(fdl_operator_count_ranks(op, count_by_descriptor, error));
    if (flags & FDL_RANDOM && own->variation == FDL_FIXED)
        own->variation = FDL_BY_PASS;
    own->repeats |= (flags & FDL_REPEATS) != 0;
    for (int i = 0; i < op->input_count; i++)
        take_traits(own, own->below ? own->below->as_selector : op->inputs[i]->head->as_selector);
    if (own->keeps_order && own->below && own->below->as_selector->shard_ends)
        FDL_TRY(map_shards(op, error));

    for (fdl_operator *shuffle = op->head; shuffle != op; shuffle = shuffle->as_selector->below) {
        shuffle->lengths = op->lengths;
        shuffle->length = op->length;
        take_traits(shuffle->as_selector, own);
        if (shuffle->as_selector->shard_ends)
            shuffle->as_selector->shard_ends = own->shard_ends;
    }
    return FDL_OK;
}
