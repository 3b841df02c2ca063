#include "image/kernels/series.h"

#include <math.h>

#include "core/base.h"

enum {
    TERMS = 16,
    MAX_POWER = 2000, /* of two, beyond which every double is 0 or infinite */
};

double fdl_exp(double x)
{
    const double power = FDL_CLAMP(x / M_LN2, -MAX_POWER, MAX_POWER);
    const double whole = nearbyint(power), rest = (power - whole) * M_LN2;
    double sum = 1;
    for (int n = TERMS; n > 0; n--)
        sum = 1 + sum * rest / n;
    return ldexp(sum, (int)whole);
}

double fdl_ln(double x)
{
    int power = 0;
    const double fraction = frexp(x, &power), ratio = (fraction - 1) / (fraction + 1);
    double sum = 0;
    for (int n = TERMS; n >= 0; n--)
        sum = sum * ratio * ratio + 1.0 / (2 * n + 1);
    return power * M_LN2 + 2 * ratio * sum;
}

double fdl_sine(double degrees)
{
    const double quarters = nearbyint(degrees / 90), x = (degrees - 90 * quarters) * M_PI / 180;
    const int odd = (int)quarters & 1; /* the cosine's series is then the one to sum */
    double sum = 1;
    for (int n = TERMS - odd; n > 0; n -= 2)
        sum = 1 - sum * x * x / (n * (n + 1));
    sum *= odd ? 1 : x;
    return (int)quarters & 2 ? -sum : sum;
}
