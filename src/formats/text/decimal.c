#include "formats/text/decimal.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/number.h"

enum {
    /* The middle of two doubles never has more digits. So of any further digits, it matters only
     * whether they are all zero. */
    MAX_DIGITS = 800,
};

uint64_t fdl_powers_of_ten[FDL_MAX_POWER_OF_TEN - FDL_MIN_POWER_OF_TEN + 1];

/* Each power follows from its neighbour. They are kept to 124 bits, so that the rounding errors of
 * all steps together stay far below the last bit that is stored. */
__attribute__((constructor)) static void compute_powers(void)
{
    const unsigned __int128 one = (unsigned __int128)1 << 123;
    unsigned __int128 power = one;
    for (int exponent = 0; exponent <= FDL_MAX_POWER_OF_TEN; exponent++) {
        fdl_powers_of_ten[exponent - FDL_MIN_POWER_OF_TEN] = (uint64_t)(power >> 60);
        for (power *= 10; power >= 2 * one;)
            power /= 2;
    }
    power = one;
    for (int exponent = -1; exponent >= FDL_MIN_POWER_OF_TEN; exponent--) {
        for (power = power * 16 / 10; power >= 2 * one;)
            power /= 2;
        fdl_powers_of_ten[exponent - FDL_MIN_POWER_OF_TEN] = (uint64_t)(power >> 60);
    }
}

/* The number is written out again, because the byte after it could seem to continue it. */
double fdl_decimal_by_strtod(const char *digits, size_t whole_count, size_t count, int64_t power)
{
    char text[MAX_DIGITS + 32];
    size_t size = 0;
    int64_t exponent = power - (int64_t)(count - whole_count);
    for (size_t i = 0; i < count; i++) {
        const char digit = digits[i + (i >= whole_count)];
        exponent += size == MAX_DIGITS;
        if (size < MAX_DIGITS && (size > 0 || digit != '0'))
            text[size++] = digit;
        else if (digit != '0')
            text[size - 1] = '1';
    }
    if (size == 0)
        return 0;
    snprintf(text + size, sizeof text - size, "e%" PRId64, exponent);
    return fdl_strtod(text, NULL);
}
