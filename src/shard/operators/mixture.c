#include "shard/operators/mixture.h"

#include <math.h>
#include <string.h>

#include "core/base.h"
#include "core/random.h"
#include "shard/operators/subset.h"

#define WHOLE (INT64_C(1) << 40)

enum {
    MAX_CHAINED_INPUTS = 255,
    HALVING_BLOCK = 8,
    MAX_RUN = 2048,
};

/* The inputs from `first` up to `end`. */
typedef struct group {
    int first, end;
} group;

/* The choices for a run of consecutive outputs. */
typedef struct run_cache {
    int64_t first, count;
    int64_t turns[MAX_CHAINED_INPUTS]; /* of each input's first output in the run */
    struct choice {
        uint16_t input, later_turns;
    } choices[MAX_RUN];
} run_cache;

static bool is_chained(const fdl_mixture *mixture)
{
    return mixture->input_count <= MAX_CHAINED_INPUTS;
}

/* The first input of the second side. */
static int middle_of(const fdl_mixture *mixture, group inputs)
{
    return inputs.first + (is_chained(mixture) ? 1 : (inputs.end - inputs.first) / 2);
}

/* The outputs that go to the first side. A damaged state may hold any share. */
static fdl_subset first_side(const fdl_mixture *mixture, int middle)
{
    return (fdl_subset){fdl_hash(mixture->key, (uint64_t)middle - 1),
                        FDL_MIN(mixture->shares[middle - 1], WHOLE), WHOLE};
}

/* As fdl_subset_rank(), but with small blocks and one hash for each, since an output goes through a
 * dozen divisions or more. Each position is a member with the chance that fills the
 * block's count. */
static inline bool rank_quickly(const fdl_subset *subset, int64_t position, int64_t *before)
{
    const int64_t start = position & -HALVING_BLOCK;
    const __uint128_t scaled =
        (__uint128_t)start * (uint64_t)subset->members + (subset->key & (WHOLE - 1));
    const int64_t count =
        (int64_t)(((uint64_t)scaled % WHOLE + HALVING_BLOCK * (uint64_t)subset->members) / WHOLE);
    uint64_t bits = fdl_hash(subset->key, (uint64_t)start);
    int64_t taken = 0;
    unsigned members = 0;
    for (int i = 0; i < HALVING_BLOCK; i++) {
        const bool member = fdl_bits_below(bits, HALVING_BLOCK - i) < count - taken;
        bits *= (uint64_t)(HALVING_BLOCK - i);
        members |= (unsigned)member << i;
        taken += member;
    }
    const unsigned own = 1U << (position - start);
    *before = (int64_t)(scaled / WHOLE) + __builtin_popcount(members & (own - 1));
    return members & own;
}

/* Whether an output goes to the first side; `*before` gets how many earlier ones do. */
static inline bool divide(const fdl_mixture *mixture, int middle, int64_t output, int64_t *before)
{
    const fdl_subset subset = first_side(mixture, middle);
    return is_chained(mixture) ? fdl_subset_rank(&subset, output, before)
                               : rank_quickly(&subset, output, before);
}

/* NOLINTBEGIN(misc-no-recursion): at most MAX_CHAINED_INPUTS deep */

static double weigh(fdl_mixture *mixture, group inputs, const double *weights)
{
    if (inputs.end - inputs.first == 1)
        return weights[inputs.first];
    const int middle = middle_of(mixture, inputs);
    const double first = weigh(mixture, (group){inputs.first, middle}, weights);
    const double sum = first + weigh(mixture, (group){middle, inputs.end}, weights);
    mixture->shares[middle - 1] = sum > 0 ? llround(first / sum * (double)WHOLE) : WHOLE;
    return sum;
}

static void find_unused(const fdl_mixture *mixture, group inputs, bool cut_off, bool *unused)
{
    unused[inputs.first] = cut_off;
    if (inputs.end - inputs.first == 1)
        return;
    const int middle = middle_of(mixture, inputs);
    const int64_t share = mixture->shares[middle - 1];
    find_unused(mixture, (group){inputs.first, middle}, cut_off || share == 0, unused);
    find_unused(mixture, (group){middle, inputs.end}, cut_off || share == WHOLE, unused);
}

static void count_outputs(const fdl_mixture *mixture, group inputs, int64_t outputs,
                          int64_t *counts)
{
    counts[inputs.first] = outputs;
    if (inputs.end - inputs.first == 1)
        return;
    const int middle = middle_of(mixture, inputs);
    int64_t before = 0;
    divide(mixture, middle, outputs, &before);
    count_outputs(mixture, (group){inputs.first, middle}, before, counts);
    count_outputs(mixture, (group){middle, inputs.end}, outputs - before, counts);
}

/* NOLINTEND(misc-no-recursion) */

double fdl_mixture_weigh(fdl_mixture *mixture, const double *weights, bool *unused)
{
    const group all = {0, mixture->input_count};
    mixture->shares[all.end - 1] = WHOLE;
    const double sum = weigh(mixture, all, weights);
    find_unused(mixture, all, false, unused);
    return sum;
}

void fdl_mixture_count(const fdl_mixture *mixture, int64_t outputs, int64_t *counts)
{
    count_outputs(mixture, (group){0, mixture->input_count}, outputs, counts);
}

static fdl_mixed find_one(const fdl_mixture *mixture, int64_t output)
{
    group inputs = {0, mixture->input_count};
    while (inputs.end - inputs.first > 1) {
        const int middle = middle_of(mixture, inputs);
        int64_t before = 0;
        const bool first = divide(mixture, middle, output, &before);
        output = first ? before : output - before;
        inputs = first ? (group){inputs.first, middle} : (group){middle, inputs.end};
    }
    return (fdl_mixed){inputs.first, output};
}

/* `open` lists the outputs of the run that no earlier input took. This assigns the input's share of
 * them to it, removes those from `open`, and returns how many are left. `start` is the number of
 * `open[0]` among all outputs that no earlier input takes. */
static int take_share(run_cache *run, int input, const fdl_subset *share, int64_t start,
                      uint16_t *open, int count)
{
    int taken = 0, moved = 0; /* the first `moved` of `open` have been handled */
    for (int64_t block = start / FDL_SUBSET_BLOCK; block * FDL_SUBSET_BLOCK < start + count;
         block++) {
        for (uint64_t members = fdl_subset_block(share, block); members; members &= members - 1) {
            const int64_t at = block * FDL_SUBSET_BLOCK + __builtin_ctzll(members) - start;
            if (at < 0 || at >= count)
                continue;
            run->choices[open[at]] = (struct choice){(uint16_t)input, (uint16_t)taken};
            memmove(open + moved - taken, open + moved, (size_t)(at - moved) * sizeof *open);
            moved = (int)at + 1;
            taken++;
        }
    }
    memmove(open + moved - taken, open + moved, (size_t)(count - moved) * sizeof *open);
    return count - taken;
}

/* One draw decides an input's share of 64 outputs, so a run costs little more than one output. */
static void fill_run(const fdl_mixture *mixture, run_cache *run)
{
    uint16_t open[MAX_RUN];
    int count = (int)run->count;
    for (int i = 0; i < count; i++)
        open[i] = (uint16_t)i;
    int64_t start = run->first;
    for (int input = 0; count > 0; input++) {
        const fdl_subset share = first_side(mixture, input + 1);
        const bool takes_all = input == mixture->input_count - 1;
        run->turns[input] = start;
        for (int i = 0; takes_all && i < count; i++)
            run->choices[open[i]] = (struct choice){(uint16_t)input, (uint16_t)i};
        if (takes_all)
            return;
        fdl_subset_rank(&share, start, &run->turns[input]);
        count = take_share(run, input, &share, start, open, count);
        start -= run->turns[input];
    }
}

size_t fdl_mixture_cache_size(const fdl_mixture *mixture)
{
    return is_chained(mixture) ? sizeof(run_cache) : 0;
}

/* Runs grow while each output that is asked for comes soon after the last run. With few inputs, it
 * is quicker to find scattered outputs one by one than to compute those between them. */
fdl_mixed fdl_mixture_find(const fdl_mixture *mixture, int64_t output, void *cache)
{
    run_cache *run = cache;
    if (!is_chained(mixture))
        return find_one(mixture, output);
    const int64_t offset = output - run->first;
    if (offset < 0 || offset >= run->count) {
        const bool follows = offset > 0 && offset <= run->count + mixture->input_count / 4 + 1;
        run->first = output;
        run->count = follows ? FDL_MIN(8 * offset, MAX_RUN) : 0;
        if (!follows)
            return find_one(mixture, output);
        fill_run(mixture, run);
    }
    const struct choice choice = run->choices[output - run->first];
    return (fdl_mixed){choice.input, run->turns[choice.input] + choice.later_turns};
}
