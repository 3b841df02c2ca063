#include "engine/plan/passes/pairing/order.h"

#include <inttypes.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "ops/combine/zip.h"
#include "shard/operators/resolver.h"

/* A walk from one input towards its source. */
typedef struct walk {
    const fdl_operator *op;
    const fdl_operator *skipper; /* the last operator on the walk that skips its first positions */
    int64_t skipped;             /* positions, by all operators on the walk together */
} walk;

static bool is_repeat(const fdl_operator *op)
{
    return op->as_selector && op->as_selector->chains_passes;
}

/* If `op` keeps one unbroken range of its input's positions, which is the same in every pass and on
 * every rank, this gives the first of those positions. Otherwise it gives -1. */
static int64_t range_start(const fdl_operator *op)
{
    if (op->as_selector && op->as_selector->is_range)
        return op->as_selector->range_start;
    if (!fdl_operator_selects(op) || !op->as_selector->keeps_order || op->flags & FDL_REPEATS ||
        op->partitioned != op->inputs[0]->partitioned)
        return -1;
    fdl_lookup first = {0}, last = {.position = op->length - 1};
    fdl_error ignored;
    const bool found = fdl_resolver_step(op->run->resolver, op, &first, &ignored) == FDL_OK &&
                       fdl_resolver_step(op->run->resolver, op, &last, &ignored) == FDL_OK;
    return found && last.position - first.position == op->length - 1 ? first.position : -1;
}

/* Walks to the next operator that does more than keep one range of its input. An earlier `zip` has
 * already been checked, so the walk follows its first input alone. */
static void advance(walk *walker)
{
    walker->skipper = walker->op;
    walker->skipped = 0;
    for (; walker->op->input_count > 0; walker->op = walker->op->inputs[0]) {
        const fdl_operator *op = walker->op;
        if (!op->identity || op->flags & FDL_PAIRS_INPUTS)
            continue;
        const int64_t start = range_start(op);
        if (start < 0)
            return;
        walker->skipper = start > 0 ? op : walker->skipper;
        walker->skipped = fdl_multiply_add(1, walker->skipped, start);
    }
}

/* Whether the operator's choice depends on its own random draws, or on the samples themselves. */
static bool is_unpredictable(const fdl_operator *op)
{
    return op->input_count > 0 &&
           (op->flags & (FDL_RANDOM | FDL_DROPS) || fdl_operator_holds_samples(op) ||
            (op->as_expander && !op->as_expander->count && !op->as_expander->undone_batcher));
}

static int64_t batch_size(const fdl_operator *op)
{
    return op->as_batcher ? op->as_batcher->size : 0;
}

static bool has_one_input(const fdl_operator *op)
{
    return op->input_count > 0 && !op->as_join;
}

static bool may_be_equal(int64_t a, int64_t b)
{
    return a == b || a == FDL_VARIES || b == FDL_VARIES;
}

static bool choose_alike(const fdl_operator *a, const fdl_operator *b)
{
    if (!has_one_input(a) || !has_one_input(b) || batch_size(a) != batch_size(b))
        return false;
    /* On several ranks, only an input with random access holds samples back for a last batch. */
    if (a->as_batcher && a->run->world > 1 &&
        !a->inputs[0]->last_selector != !b->inputs[0]->last_selector)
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

/* Two repeats of equally many records keep the same order, whatever their counts are. */
static bool repeat_alike(const walk walkers[2], const fdl_operator *const tops[2])
{
    for (int side = 0; side < 2; side++) {
        if (!is_repeat(walkers[side].op) || tops[side]->lengths[0] != walkers[side].op->lengths[0])
            return false;
    }
    return may_be_equal(walkers[0].op->inputs[0]->lengths[0], walkers[1].op->inputs[0]->lengths[0]);
}

/* An input may be repeated alone, to fill up a longer one. But if both have equally many records
 * and the other is cut short, an endless repeat would pair other records from the second
 * epoch on. */
static bool may_repeat_alone(const fdl_operator *repeat, const fdl_operator *other,
                             const fdl_operator *other_top)
{
    const int64_t period = repeat->inputs[0]->lengths[0];
    return is_repeat(repeat) && !is_repeat(other) &&
           (repeat->length != FDL_ENDLESS || period != other->lengths[0] ||
            period == other_top->lengths[0]);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tree */

/* The parts of a `concat` are compared with those of a `concat` in the other input, if that has as
 * many parts. Otherwise each part must be in stored order. */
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
        walk walker = {own->inputs[i]};
        advance(&walker);
        if (walker.skipped > 0 || has_one_input(walker.op) || is_unpredictable(walker.op))
            return fail_reordered(pairing, side, walker.skipped > 0 ? walker.skipper : walker.op,
                                  error);
        parts.ops[side] = walker.op;
        if (walker.op->as_join)
            FDL_TRY(check_parts(&parts, side, error));
    }
    return FDL_OK;
}

/* Walks from both inputs to a source or a `concat`, and compares the operators between. `*cycles`
 * is set if only one input is repeated, and the inputs have different numbers of records. */
static fdl_status check_operators(fdl_pairing *pairing, bool *cycles, fdl_error *error)
{
    for (const fdl_operator **ops = pairing->ops;;) {
        walk walkers[2] = {{ops[0]}, {ops[1]}};
        advance(&walkers[0]);
        advance(&walkers[1]);
        for (int side = 0; side < 2; side++) {
            if (is_unpredictable(walkers[side].op))
                return fail_reordered(pairing, side, walkers[side].op, error);
            if (walkers[side].skipped > walkers[!side].skipped)
                return fail_reordered(pairing, side, walkers[side].skipper, error);
        }
        const int side = !has_one_input(walkers[0].op) || is_repeat(walkers[1].op);
        const fdl_operator *own = walkers[side].op, *other = walkers[!side].op;
        if (!has_one_input(own)) {
            ops[side] = own;
            ops[!side] = other;
            return FDL_OK;
        }
        if (choose_alike(own, other) || repeat_alike(walkers, ops)) {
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
    FDL_TRY(check_operators(pairing, &cycles, error));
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
