/* Selectors are normally linked in the order in which the pipeline lists them. But a shard operator
 * may declare that the shuffles just before it must not affect its choice:
 *
 * - With FDL_REPLACES_SHUFFLES it draws a random order of its own, so those shuffles are skipped.
 * - With FDL_GOES_BEFORE_SHUFFLES it chooses from the order before them, and they then shuffle what
 *   it chose. So a fixed choice stays fixed, and needs no work for each pass.
 *
 * This is no planner pass of its own, because the lengths of later operators depend on it. */
#include "engine/plan/selectors.h"

#include "engine/plan/passes/passes.h"
#include "shard/operators/order.h"

static void bypass_shuffles(fdl_plan *plan, fdl_operator *op)
{
    fdl_operator *last = op->as_selector->previous, *first = last;
    while (first->as_selector->previous->as_selector->shuffles)
        first = first->as_selector->previous;
    op->as_selector->previous = first->as_selector->previous;
    if (op->flags & FDL_REPLACES_SHUFFLES) {
        fdl_plan_note(plan, "%s (%d) draws its own order, so it skips %s (%d)", op->name, op->id,
                      first->name, first->id);
        return;
    }
    first->as_selector->previous = op;
    op->last_selector = last;
    fdl_plan_note(plan, "%s (%d) goes before %s (%d), which then shuffles what it chose", op->name,
                  op->id, first->name, first->id);
}

fdl_status fdl_link_shard_operator(fdl_plan *plan, fdl_operator *op, fdl_error *error)
{
    if (op->last_selector ? op->length == FDL_ENDLESS : op->batched)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it chooses among a source's records, so put it before %s",
                        op->batched ? "batch" : "the input becomes endless");
    if (!op->last_selector)
        return fdl_operator_refuse_stream(
            op,
            "it chooses among a source's records, so it cannot follow a stream, which only "
            "shuffle_buffer, take and skip can choose from",
            error);
    fdl_order_make_selector(op);
    if (op->flags & (FDL_REPLACES_SHUFFLES | FDL_GOES_BEFORE_SHUFFLES) &&
        op->as_selector->previous->as_selector->shuffles)
        bypass_shuffles(plan, op);
    return fdl_operator_is_users(op) ? fdl_order_require_no_units(op, error) : FDL_OK;
}

static int64_t count_by_descriptor(const fdl_operator *op, int rank)
{
    const int64_t count =
        op->descriptor->count(op->state, op->as_selector->previous->lengths[rank]);
    return FDL_MAX(count, 0);
}

/* Advances `*low` to the first position that `op` maps to `end` or beyond. */
static fdl_status find_end(const fdl_operator *op, int64_t end, int64_t *low, fdl_error *error)
{
    for (int64_t high = op->length; *low < high;) {
        const int64_t middle = *low + (high - *low) / 2;
        fdl_lookup lookup = {.position = middle};
        FDL_TRY(fdl_resolver_step(op->run->resolver, op, &lookup, error));
        if (lookup.position < end)
            *low = middle + 1;
        else
            high = middle;
    }
    return FDL_OK;
}

static fdl_status find_shard_ends(fdl_operator *op, fdl_error *error)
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

static void inherit_order(fdl_selector *own, const fdl_selector *input)
{
    own->variation = FDL_MAX(own->variation, input->variation);
    own->repeats |= input->repeats && !own->removes_repeats;
    own->splits = FDL_MAX(own->splits, input->splits);
}

/* The shuffles that now follow `op` must have its length and its shards. */
static void resize_moved_shuffles(const fdl_operator *op)
{
    for (fdl_operator *shuffle = op->last_selector; shuffle != op;
         shuffle = shuffle->as_selector->previous) {
        shuffle->lengths = op->lengths;
        shuffle->length = op->length;
        inherit_order(shuffle->as_selector, op->as_selector);
        if (shuffle->as_selector->shard_ends)
            shuffle->as_selector->shard_ends = op->as_selector->shard_ends;
    }
}

fdl_status fdl_finish_selector(fdl_operator *op, fdl_error *error)
{
    fdl_selector *own = op->as_selector;
    if (op->descriptor->count)
        FDL_TRY(fdl_operator_count_ranks(op, count_by_descriptor, error));
    if (op->flags & FDL_RANDOM && own->variation == FDL_FIXED)
        own->variation = FDL_BY_PASS;
    own->repeats |= (op->flags & FDL_REPEATS) != 0;
    for (int i = 0; i < op->input_count; i++)
        inherit_order(own, own->previous ? own->previous->as_selector
                                         : op->inputs[i]->last_selector->as_selector);
    if (own->keeps_order && own->previous && own->previous->as_selector->shard_ends)
        FDL_TRY(find_shard_ends(op, error));

    resize_moved_shuffles(op);
    return FDL_OK;
}
