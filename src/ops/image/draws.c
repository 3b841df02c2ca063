#include "ops/image/draws.h"

#include <math.h>

#include "image/kernels/series.h"

fdl_status fdl_range_read(const char *name, const fdl_list *list, fdl_range *range,
                          fdl_error *error)
{
    if (list->count != 2 || list->floats[0] > list->floats[1])
        return fdl_fail(error, FDL_ERROR_USAGE, "%s must be [least, most]", name);
    *range = (fdl_range){list->floats[0], list->floats[1]};
    return FDL_OK;
}

fdl_status fdl_range_read_around(const char *name, const fdl_list *list, double middle,
                                 fdl_range *range, fdl_error *error)
{
    if (list->count != 1)
        return fdl_range_read(name, list, range, error);
    if (list->floats[0] < 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "%s must be 0 or more, or else [least, most]",
                        name);
    *range = (fdl_range){middle - list->floats[0], middle + list->floats[0]};
    return FDL_OK;
}

static double draw_log_uniform(fdl_random *random)
{
    return fdl_ln(1 - fdl_random_uniform(random));
}

/* By Box and Muller's method. */
static double draw_normal(fdl_random *random)
{
    const double radius = sqrt(fabs(2 * draw_log_uniform(random)));
    return radius * fdl_sine(360 * fdl_random_uniform(random));
}

/* By Marsaglia and Tsang's method for `shape` + 1, and then scaled down to `shape`. It gives the
 * logarithm, since the number itself can be too small for a double. */
static double draw_log_gamma(fdl_random *random, double shape)
{
    const double mode = shape + 2.0 / 3;
    for (;;) {
        const double normal = draw_normal(random), root = 1 + normal / sqrt(9 * mode);
        const double cube = root * root * root;
        if (cube > 0 &&
            draw_log_uniform(random) < normal * normal / 2 + mode * (1 - cube + fdl_ln(cube)))
            return fdl_ln(mode * cube) + draw_log_uniform(random) / shape;
    }
}

double fdl_draw_beta(fdl_random *random, double alpha)
{
    const double first = draw_log_gamma(random, alpha);
    return 1 / (1 + fdl_exp(draw_log_gamma(random, alpha) - first));
}
