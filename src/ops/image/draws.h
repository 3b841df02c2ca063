/* The distributions that augmentation draws from. Each gives the same numbers on every CPU. */
#ifndef FDL_OPS_IMAGE_DRAWS_H
#define FDL_OPS_IMAGE_DRAWS_H

#include "core/operator.h"

#define FDL_CHANCE_PARAM(state, chance) \
    FDL_PARAM(state, p, FLOAT), .fallback = (chance), .min = 0, .max = 1, .help = "The probability."

typedef struct fdl_range {
    double min, max;
} fdl_range;

/* Reads a parameter that is [least, most]. */
fdl_status fdl_range_read(const char *name, const fdl_list *list, fdl_range *range,
                          fdl_error *error);

/* The same, where a single number is how far the range reaches to each side of `middle`. */
fdl_status fdl_range_read_around(const char *name, const fdl_list *list, double middle,
                                 fdl_range *range, fdl_error *error);

static inline bool fdl_draw_chance(fdl_random *random, double p)
{
    return fdl_random_uniform(random) < p;
}

static inline double fdl_draw_within(fdl_random *random, fdl_range range)
{
    return range.min + (range.max - range.min) * fdl_random_uniform(random);
}

/* Draws from Beta(alpha, alpha). */
double fdl_draw_beta(fdl_random *random, double alpha);

#endif
