/* The records of a part must be the same in every release, because models are compared on that
 * part for years. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/number.h"
#include "core/suggest.h"
#include "shard/operators/peek.h"
#include "shard/operators/subset.h"

enum {
    MAX_PARTS = 64,
    MAX_KEPT_BLOCKS = 1 << 18, /* 2 MiB, which serve 16 million records */
};

typedef struct split {
    fdl_list parts;
    const char *part;
    int stratify, group;
    int64_t seed;

    /* Parts are taken in the order of their names, so it does not matter how they are listed. */
    int place;                     /* of the chosen part, in that order */
    double bounds[MAX_PARTS + 1];  /* for each part, the share of the parts before it */
    fdl_subset subsets[MAX_PARTS]; /* each part, within the records that earlier parts left */
    int64_t *positions;            /* lists the whole part, if a column decides it */
    int64_t count;
} split;

/* Divides `count` records, and returns how many the chosen part gets. Any `rounding` from 0 to 1
 * gives each part its share to within one record. */
static int64_t divide(split *self, uint64_t key, int64_t count, double rounding)
{
    int64_t taken = 0;
    for (int i = 0; i <= self->place; i++) {
        const int64_t bound = (int64_t)(self->bounds[i + 1] * (double)count + rounding);
        const int64_t end = self->bounds[i + 1] == 1 ? count : FDL_CLAMP(bound, taken, count);
        self->subsets[i] =
            (fdl_subset){fdl_hash(key, (uint64_t)i), end - taken, count - taken, true};
        taken = end;
    }
    return self->subsets[self->place].members;
}

/* Without this, each lookup makes the draws of a whole block again. */
static fdl_status keep_blocks(split *self, fdl_arena *arena, fdl_error *error)
{
    int64_t left = MAX_KEPT_BLOCKS;
    for (fdl_subset *subset = self->subsets; subset <= &self->subsets[self->place]; subset++) {
        const int64_t count = subset->total > 0 ? (subset->total - 1) / FDL_SUBSET_BLOCK + 1 : 0;
        if (count == 0 || count > left)
            continue;
        uint64_t *blocks = fdl_arena_alloc(arena, (size_t)count * sizeof *blocks);
        if (!blocks)
            return fdl_fail_memory(error);
        for (int64_t block = 0; block < count; block++)
            blocks[block] = fdl_subset_block(subset, block);
        subset->blocks = blocks;
        left -= count;
    }
    return FDL_OK;
}

static int64_t select_member(const split *self, int64_t index)
{
    for (int i = self->place; i >= 0; i--)
        index = fdl_subset_select(&self->subsets[i], i == self->place, index);
    return index;
}

static int64_t count_split(const void *state, int64_t input_count)
{
    return ((const split *)state)->count;
}

static int64_t execute(const void *state, const void *list, int64_t position)
{
    const split *self = state;
    return self->positions ? self->positions[position] : select_member(self, position);
}

static fdl_status split_groups(split *self, fdl_operator *op, uint64_t key, fdl_error *error)
{
    const int64_t count = fdl_operator_input(op).count;
    for (int64_t position = 0, group = 0; position < count; position++) {
        FDL_TRY(fdl_peek_key(op, position, self->group, &group, error));
        const double point = fdl_bits_uniform(fdl_hash(key, (uint64_t)group));
        if (point >= self->bounds[self->place] && point < self->bounds[self->place + 1])
            self->positions[self->count++] = position;
    }
    return FDL_OK;
}

static fdl_status split_classes(split *self, fdl_operator *op, uint64_t key, fdl_error *error)
{
    const int64_t count = fdl_operator_input(op).count;
    fdl_keyed *sorted = NULL;
    const fdl_status status = fdl_peek_sorted(op, self->stratify, &sorted, error);
    for (int64_t first = 0, end = 0; status == FDL_OK && first < count; first = end) {
        end = fdl_keyed_end(sorted, count, first);
        /* Rounding at random keeps many small classes from all favouring one part. */
        const uint64_t own = fdl_hash(key, (uint64_t)sorted[first].key);
        const int64_t members =
            divide(self, own, end - first, 0.001 + 0.998 * fdl_bits_uniform(own));
        for (int64_t i = 0; i < members; i++)
            self->positions[self->count++] = sorted[first + select_member(self, i)].position;
    }
    free(sorted);
    FDL_TRY(status);
    return fdl_positions_sort(self->positions, self->count) ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status order_parts(split *self, fdl_error *error)
{
    const fdl_list *parts = &self->parts;
    double shares[MAX_PARTS] = {0};
    fdl_suggestion suggestion = {self->part};
    self->place = -1;
    for (int i = 0; i < parts->count; i++) {
        int place = 0;
        for (int other = 0; other < parts->count; other++)
            place += strcmp(parts->names[other], parts->names[i]) < 0;
        shares[place] = parts->floats[i];
        self->place = strcmp(parts->names[i], self->part) == 0 ? place : self->place;
        fdl_suggestion_offer(&suggestion, parts->names[i]);
    }
    for (int i = 0; i < parts->count; i++)
        self->bounds[i + 1] = self->bounds[i] + shares[i];
    if (fabs(self->bounds[parts->count] - 1) > 1e-6)
        return fdl_fail(error, FDL_ERROR_USAGE, "the parts add up to %s, not 1",
                        fdl_format_float(round(self->bounds[parts->count] * 1e9) / 1e9).text);
    self->bounds[parts->count] = 1;
    if (self->place >= 0)
        return FDL_OK;
    fdl_error_set(error, "there is no part '%s'", self->part);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_USAGE;
}

static fdl_status check_input(const split *self, const fdl_operator *op, fdl_error *error)
{
    const fdl_selector *input = op->as_selector->previous->as_selector;
    if (self->stratify >= 0 && self->group >= 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "give either stratify or group: a group that stays on its side as the data "
                        "grows cannot also even out the classes");
    if (op->partitioned)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the parts would depend on the ranks; put it before partition");
    if (input->repeats)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "its input repeats records, which could land in several parts; put it "
                        "right after the source");
    if (input->variation != FDL_FIXED)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "its input is a random choice, so the parts would not stay fixed; put it "
                        "right after the source");
    return FDL_OK;
}

static fdl_status open_split(void *state, fdl_operator *op, fdl_error *error)
{
    split *self = state;
    FDL_TRY(order_parts(self, error));
    FDL_TRY(check_input(self, op, error));
    op->as_selector->keeps_order = true;

    const int64_t count = fdl_operator_input(op).count;
    /* A second split must not reuse the draws that chose its input. */
    const int earlier = op->as_selector->previous->as_selector->splits;
    const uint64_t key = fdl_hash((uint64_t)earlier, (uint64_t)self->seed);
    op->as_selector->splits = earlier + 1;
    if (self->stratify < 0 && self->group < 0) {
        self->count = divide(self, key, count, 0.5);
        return keep_blocks(self, &op->arena, error);
    }
    self->positions = fdl_arena_zeroed(&op->arena, (size_t)count, sizeof *self->positions);
    if (!self->positions)
        return fdl_fail_memory(error);
    return (self->group >= 0 ? split_groups : split_classes)(self, op, key, error);
}

const fdl_descriptor fdl_split_op = {
    .name = "split",
    .help = "Takes one of several parts that never overlap, and are the same in every epoch and "
            "with every run's seed, also after a shuffle.",
    .kind = FDL_SHARD_OPERATOR,
    .flags = FDL_GOES_BEFORE_SHUFFLES,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(split, parts, FLOAT), .required = true, .named = true,
             .max_count = MAX_PARTS, .max = 1,
             .help = "Each part's share, such as {train: 0.8, val: 0.2}."},
            {FDL_PARAM(split, part, TEXT), .required = true, .help = "The part to take."},
            {FDL_PARAM(split, stratify, COLUMN),
             .help = "A stored column of classes, each of which is divided by the shares."},
            {FDL_PARAM(split, group, COLUMN),
             .help = "A stored column, such as a patient. Records with one value stay in one part, "
                     "also when the data grows. Shares are then met only on average."},
            {FDL_PARAM(split, seed, INT), .fallback = "0",
             .help = "Another number gives other parts."},
            {0},
        },
    .state_size = sizeof(split),
    .open = open_split,
    .count = count_split,
    .execute = execute,
};
