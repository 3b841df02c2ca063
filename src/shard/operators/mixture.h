/* Which input each output of a `mix` comes from, with random access and no memory for each output.
 *
 * The outputs are numbered through, and are divided in two again and again until each part belongs
 * to one input. Each division gives every range of outputs very nearly its share. So any output's
 * input can be computed, and so can its turn: how many outputs that input has given before.
 *
 * The order must never change, because resumed runs continue it. Up to 255 inputs are split off one
 * after another. More inputs are halved, which takes logarithmic time. */
#ifndef FDL_SHARD_OPERATORS_MIXTURE_H
#define FDL_SHARD_OPERATORS_MIXTURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct fdl_mixture {
    uint64_t key;
    int input_count;
    /* `shares[i]` belongs to the division between input `i` and the next: it is the part that goes
     * to the side of `i`, in units of 2^-40. */
    int64_t *shares;
} fdl_mixture;

typedef struct fdl_mixed {
    int input;
    int64_t turn;
} fdl_mixed;

/* Sets the shares from a weight for each input, and returns the sum of the weights. `unused` gets,
 * for each input, whether it never gives an output. */
double fdl_mixture_weigh(fdl_mixture *mixture, const double *weights, bool *unused);

/* The bytes of a cache, which makes it quicker to find outputs that follow each other. It starts
 * zeroed, belongs to one thread, and holds only while the shares stay as they are. */
size_t fdl_mixture_cache_size(const fdl_mixture *mixture);

fdl_mixed fdl_mixture_find(const fdl_mixture *mixture, int64_t output, void *cache);

/* Gives each input's number of outputs among the first `outputs`. */
void fdl_mixture_count(const fdl_mixture *mixture, int64_t outputs, int64_t *counts);

#endif
