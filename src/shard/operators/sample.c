#include <inttypes.h>
#include <limits.h>
#include <math.h>

#include "core/base.h"
#include "core/error.h"
#include "core/number.h"
#include "shard/operators/order.h"
#include "shard/operators/peek.h"

typedef struct sampling {
    int64_t count, start;
    double fraction;
    fdl_list indices;
    bool replacement, varying;
    int weights;
    double *sums; /* of the weights up to and including each position from `start` */
} sampling;

typedef struct draws {
    uint64_t key;
    int64_t count; /* to draw from */
} draws;

static int64_t count_sample(const void *state, int64_t input_count)
{
    const sampling *self = state;
    if (self->indices.count > 0)
        return self->indices.count;
    if (self->fraction > 0)
        return llround(fmin(self->fraction * (double)input_count, 1.5 * (double)FDL_MAX_LENGTH));
    return self->count > 0 ? self->count : input_count - self->start;
}

static fdl_status pre(const void *state, const fdl_pass *pass, void *list, fdl_error *error)
{
    *(draws *)list = (draws){pass->key, pass->count - ((const sampling *)state)->start};
    return FDL_OK;
}

static int64_t draw_weighted(const double *sums, int64_t count, uint64_t bits)
{
    /* The point is above 0 and at most the total. So the first sum that reaches it never belongs to
     * a record of weight 0. */
    const double point = fmax((1 - fdl_bits_uniform(bits)) * sums[count - 1], 0x1p-1074);
    int64_t low = 0;
    for (int64_t high = count - 1; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (sums[middle] >= point)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static int64_t execute(const void *state, const void *list, int64_t position)
{
    const sampling *self = state;
    const draws *pass = list;
    if (self->indices.count > 0)
        return self->indices.ints[position];
    if (!self->replacement)
        return self->start + position;
    const uint64_t bits = fdl_hash(pass->key, (uint64_t)position);
    return self->start + (self->sums ? draw_weighted(self->sums, pass->count, bits)
                                     : fdl_bits_below(bits, pass->count));
}

static fdl_status sum_weights(sampling *self, fdl_operator *op, fdl_error *error)
{
    const int64_t count = fdl_operator_input(op).count - self->start;
    self->sums = fdl_arena_zeroed(&op->arena, (size_t)count, sizeof *self->sums);
    if (!self->sums)
        return fdl_fail_memory(error);
    double sum = 0, weight = 0;
    for (int64_t i = 0; i < count; i++) {
        FDL_TRY(fdl_peek_number(op, self->start + i, self->weights, &weight, error));
        self->sums[i] = sum += weight;
        if (!(weight >= 0) || isinf(sum))
            return fdl_fail(error, FDL_ERROR_DATA, "position %" PRId64 " has the weight %s",
                            self->start + i, fdl_format_float(weight).text);
    }
    return sum > 0 ? FDL_OK : fdl_fail(error, FDL_ERROR_DATA, "all weights are 0");
}

static fdl_status check_indices(const sampling *self, fdl_operator *op, int64_t available,
                                fdl_error *error)
{
    const size_t size = (size_t)self->indices.count * sizeof(int64_t);
    int64_t *sorted = fdl_arena_copy(&op->arena, self->indices.ints, size);
    if (!sorted || !fdl_positions_sort(sorted, self->indices.count))
        return fdl_fail_memory(error);
    op->as_selector->keeps_order = true;
    for (int i = 0; i < self->indices.count; i++) {
        op->as_selector->keeps_order &= sorted[i] == self->indices.ints[i];
        if (i > 0 && sorted[i] == sorted[i - 1])
            op->flags |= FDL_REPEATS;
        if (sorted[i] >= available)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "indices has %" PRId64 ", but there are only %" PRId64 " records",
                            sorted[i], available);
    }
    return FDL_OK;
}

static fdl_status open_sample(void *state, fdl_operator *op, fdl_error *error)
{
    sampling *self = state;
    FDL_TRY(fdl_order_require_no_units(op, error));
    self->replacement |= self->weights >= 0;
    if ((self->count > 0) + (self->fraction > 0) + (self->indices.count > 0) > 1)
        return fdl_fail(error, FDL_ERROR_USAGE, "give only one of count, fraction and indices");
    if (self->indices.count > 0 && (self->replacement || self->start > 0))
        return fdl_fail(error, FDL_ERROR_USAGE, "indices takes no start, replacement or weights");

    if (!self->varying && (self->start > 0 || self->indices.count > 0))
        FDL_TRY(fdl_order_require_same_each_epoch(
            op, self->start > 0 ? "the records before `start`" : "the records at `indices`",
            error));

    const int64_t available = op->lengths[fdl_lengths_shortest_rank(op->lengths, op->run->world)];
    if (self->indices.count > 0)
        return check_indices(self, op, available, error);
    const int64_t needed = self->replacement ? 1 : FDL_MAX(count_sample(self, available), 1);
    if (needed > available - self->start)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it needs %" PRId64 " records from position %" PRId64
                        " on, but there are only %" PRId64
                        " in all; take stops at the end, and replacement: true draws any number",
                        needed, self->start, available);

    op->as_selector->keeps_order = !self->replacement;
    op->flags |= self->replacement ? FDL_RANDOM | FDL_REPEATS : 0;
    return self->weights >= 0 ? sum_weights(self, op, error) : FDL_OK;
}

/* Weighted draws from all of the input do not depend on its order. */
static unsigned sample_flags(const void *state)
{
    const sampling *self = state;
    return self->weights >= 0 && self->start == 0 ? FDL_REPLACES_SHUFFLES : 0;
}

const fdl_descriptor fdl_sample_op = {
    .name = "sample",
    .help = "Takes a range of the records, a list of them, or random draws. To hold out a "
            "validation set, use `split`.",
    .kind = FDL_SHARD_OPERATOR,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(sampling, count, INT), .min = 1,
             .help = "How many. By default, all from `start` on."},
            {FDL_PARAM(sampling, fraction, FLOAT), .min = 1e-18, .max = 1000,
             .help = "How many, as a share of all records, rounded."},
            {FDL_PARAM(sampling, start, INT), .fallback = "0", .max = 0x1p62,
             .help = "The first position to take or draw from."},
            {FDL_PARAM(sampling, indices, INT), .max_count = INT_MAX, .max = 0x1p62,
             .help = "The positions to take, in this order."},
            {FDL_PARAM(sampling, replacement, BOOL), .fallback = "false",
             .help = "Whether to draw at random, anew each epoch, so that a record may repeat."},
            {FDL_PARAM(sampling, weights, COLUMN),
             .help = "A stored column to draw by. It implies `replacement`."},
            {FDL_VARYING_PARAM(sampling),
             .help = "Allows `start` or `indices` after an order that changes each epoch, where "
                     "they choose other records each time."},
            {0},
        },
    .state_size = sizeof(sampling),
    .flags_for = sample_flags,
    .open = open_sample,
    .list_size = sizeof(draws),
    .count = count_sample,
    .pre = pre,
    .execute = execute,
};
