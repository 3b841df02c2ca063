#include "ops/combine/pairing/steps.h"

#include <inttypes.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "ops/combine/pairing/files.h"
#include "shard/operators/order.h"

/* One input's way down to its source. */
typedef struct descent {
    const fdl_operator *op;
    const fdl_operator *skipper; /* the last operator passed that leaves out first positions */
    int64_t skipped;
} descent;

static bool is_repeat(const fdl_operator *op)
{
    return op->as_selector && op->as_selector->chains_passes;
}

/* Goes down to the next operator that does more than keep one stretch of its input. A `zip` has
 * been checked itself, so its first input stands for it. */
static void descend(descent *way)
{
    way->skipper = way->op;
    way->skipped = 0;
    for (; way->op->input_count > 0; way->op = way->op->inputs[0]) {
        const fdl_operator *op = way->op;
        if (!op->identity || op->flags & FDL_PAIRS_INPUTS)
            continue;
        const int64_t start = fdl_order_stretch_start(op);
        if (start < 0)
            return;
        way->skipper = start > 0 ? op : way->skipper;
        way->skipped = fdl_route_scale(1, way->skipped, start);
    }
}

/* Whether its choice depends on draws of its own, or on the samples themselves. */
static bool is_unpredictable(const fdl_operator *op)
{
    return op->input_count > 0 &&
           (op->flags & (FDL_RANDOM | FDL_DROPS) || fdl_operator_holds_samples(op));
}

static int64_t batch_size(const fdl_operator *op)
{
    return op->as_batcher ? op->as_batcher->size : 0;
}

static bool is_step(const fdl_operator *op)
{
    return op->input_count > 0 && !op->as_join;
}

static bool may_be_equal(int64_t a, int64_t b)
{
    return a == b || a == FDL_VARIES || b == FDL_VARIES;
}

static bool are_same_step(const fdl_operator *a, const fdl_operator *b)
{
    if (!is_step(a) || !is_step(b) || batch_size(a) != batch_size(b))
        return false;
    /* On several ranks, only an input with random access holds samples back for a last batch. */
    if (a->as_batcher && a->run->world > 1 && !a->inputs[0]->head != !b->inputs[0]->head)
        return false;
    return may_be_equal(a->inputs[0]->lengths[0], b->inputs[0]->lengths[0]) &&
           (a->as_batcher || strcmp(a->identity, b->identity) == 0);
}

static fdl_status fail_reordered(const fdl_pairing *pairing, int side, const fdl_operator *op,
                                 fdl_error *error)
{
    fdl_error_set(error, "input %d goes through %s, ", pairing->inputs[side], op->name);
    if (is_unpredictable(op))
        fdl_error_append(error, "which takes no account of the other inputs");
    else
        fdl_error_append(error, "and input %d does not do just the same", pairing->inputs[!side]);
    fdl_error_append(error,
                     ", so samples that belong together would not meet; put %s after zip, where it "
                     "keeps the pairs together" FDL_OR_BY_POSITION,
                     op->name);
    return FDL_ERROR_USAGE;
}

/* Whole passes over equally many records stay in step, however many passes make an epoch. */
static bool repeat_alike(const descent ways[2], const fdl_operator *const tops[2])
{
    for (int side = 0; side < 2; side++) {
        if (!is_repeat(ways[side].op) || tops[side]->lengths[0] != ways[side].op->lengths[0])
            return false;
    }
    return may_be_equal(ways[0].op->inputs[0]->lengths[0], ways[1].op->inputs[0]->lengths[0]);
}

/* An input may be repeated alone, to fill up a longer one. But if both have equally many records
 * and the other is cut short, an endless repeat would be out of step from the second epoch on. */
static bool may_repeat_alone(const fdl_operator *repeat, const fdl_operator *other,
                             const fdl_operator *other_top)
{
    const int64_t period = repeat->inputs[0]->lengths[0];
    return is_repeat(repeat) && !is_repeat(other) &&
           (repeat->length != FDL_ENDLESS || period != other->lengths[0] ||
            period == other_top->lengths[0]);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tree */

/* The parts of a `concat` are compared with those of another, or else must be in stored order. */
static fdl_status check_parts(const fdl_pairing *pairing, int side, fdl_error *error)
{
    const fdl_operator *own = pairing->ops[side], *other = pairing->ops[!side];
    for (int i = 0; i < own->input_count; i++) {
        fdl_pairing parts = *pairing;
        parts.ops[side] = own->inputs[i];
        if (other->input_count == own->input_count) {
            parts.ops[!side] = other->inputs[i];
            if (!may_be_equal(parts.ops[0]->lengths[0], parts.ops[1]->lengths[0]))
                return fdl_fail(error, FDL_ERROR_USAGE,
                                "part %d of the concat has %" PRId64 " samples in input %d, but "
                                "%" PRId64 " in input %d, so later samples would not meet their "
                                "partners; zip each pair of parts first" FDL_OR_BY_POSITION,
                                i, parts.ops[0]->lengths[0], parts.inputs[0],
                                parts.ops[1]->lengths[0], parts.inputs[1]);
            FDL_TRY(fdl_pairing_check(&parts, error));
            continue;
        }
        descent way = {own->inputs[i]};
        descend(&way);
        if (way.skipped > 0 || is_step(way.op) || is_unpredictable(way.op))
            return fail_reordered(pairing, side, way.skipped > 0 ? way.skipper : way.op, error);
        parts.ops[side] = way.op;
        if (way.op->as_join)
            FDL_TRY(check_parts(&parts, side, error));
    }
    return FDL_OK;
}

/* Takes both ways down to a source or a `concat`. `*cycles` is set if one input alone is repeated,
 * and has another number of records. */
static fdl_status check_steps(fdl_pairing *pairing, bool *cycles, fdl_error *error)
{
    for (const fdl_operator **ops = pairing->ops;;) {
        descent ways[2] = {{ops[0]}, {ops[1]}};
        descend(&ways[0]);
        descend(&ways[1]);
        for (int side = 0; side < 2; side++) {
            if (is_unpredictable(ways[side].op))
                return fail_reordered(pairing, side, ways[side].op, error);
            if (ways[side].skipped > ways[!side].skipped)
                return fail_reordered(pairing, side, ways[side].skipper, error);
        }
        const int side = !is_step(ways[0].op) || is_repeat(ways[1].op);
        const fdl_operator *own = ways[side].op, *other = ways[!side].op;
        if (!is_step(own)) {
            ops[side] = own;
            ops[!side] = other;
            return FDL_OK;
        }
        if (are_same_step(own, other) || repeat_alike(ways, ops)) {
            other = other->inputs[0];
        } else if (may_repeat_alone(own, other, ops[!side])) {
            *cycles |= !may_be_equal(own->inputs[0]->lengths[0], other->lengths[0]);
        } else {
            return fail_reordered(pairing, side, own, error);
        }
        ops[side] = own->inputs[0];
        ops[!side] = other;
    }
}

fdl_status fdl_pairing_check(fdl_pairing *pairing, fdl_error *error)
{
    bool cycles = false;
    FDL_TRY(check_steps(pairing, &cycles, error));
    const fdl_operator **ops = pairing->ops;
    if (!ops[0]->as_join && !ops[1]->as_join && !cycles)
        return fdl_pairing_check_files(pairing, error);
    for (int side = 0; side < 2; side++) {
        if (ops[side]->as_join && (side == 0 || ops[0]->input_count != ops[1]->input_count))
            FDL_TRY(check_parts(pairing, side, error));
    }
    ops[0] = ops[1] = NULL;
    return FDL_OK;
}

/* NOLINTEND(misc-no-recursion) */

/* A skipped sample keeps its place until it is batched, so `zip` leaves out the whole pair. With
 * random access to all inputs, the whole pair is replaced too. */
fdl_status fdl_pairing_check_on_error(const fdl_operator *zip, int input, fdl_error *error)
{
    const fdl_operator *last = zip->inputs[input];
    const fdl_on_error fallback = zip->run->on_error;
    for (const fdl_operator *op = &zip->run->operators[last->node.first]; op <= last; op++) {
        const fdl_on_error action =
            op->common.on_error == FDL_ON_ERROR_UNSET ? fallback : op->common.on_error;
        if (!fdl_operator_runs(op) || op->batched)
            continue;
        if (action == FDL_ON_ERROR_SKIP && zip->batched)
            return fdl_fail(
                error, FDL_ERROR_USAGE,
                "with on_error: skip, a bad sample would leave the batch of input %d "
                "alone, and shift its other rows; put batch after zip" FDL_OR_BY_POSITION,
                input);
        if (action == FDL_ON_ERROR_REPLACE && op->head && !zip->head)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "with on_error: replace, input %d would get another record while the "
                            "others keep theirs, since one input is a stream or in batches; use "
                            "on_error: skip, and put batch after zip" FDL_OR_BY_POSITION,
                            input);
    }
    return FDL_OK;
}
