/* Mathematical functions that give the same result everywhere. libm's round differently from one
 * CPU or version to the next, so these are summed from their series. They are accurate to about 14
 * digits. */
#ifndef FDL_IMAGE_KERNELS_SERIES_H
#define FDL_IMAGE_KERNELS_SERIES_H

double fdl_exp(double x);

/* `x` is above 0. */
double fdl_ln(double x);

/* These take degrees, and are exact at right angles. */
double fdl_sine(double degrees);

static inline double fdl_cosine(double degrees)
{
    return fdl_sine(degrees + 90);
}

#endif
