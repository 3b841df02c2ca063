/* Reads decimal numbers as programs write them. Each has the value that strtod() gives it. */
#ifndef FDL_FORMATS_TEXT_DECIMAL_H
#define FDL_FORMATS_TEXT_DECIMAL_H

#include "core/base.h"
#include "formats/text/bytes.h"

#define FDL_MIN_POWER_OF_TEN (-307)
#define FDL_MAX_POWER_OF_TEN 288 /* within these, any 64-bit number scales to a normal double */

/* The first 64 bits of each of those powers, rounded down. */
extern uint64_t fdl_powers_of_ten[FDL_MAX_POWER_OF_TEN - FDL_MIN_POWER_OF_TEN + 1];

/* Where the parts of a number are. Its digits are converted only if its value is asked for. */
typedef struct fdl_decimal_number {
    const char *digits; /* the point, if there is one, comes after `whole_count` of them */
    size_t whole_count, count;
    int64_t power; /* the number after `e` */
    bool negative, has_plus;
    bool is_integer; /* it has neither a point nor an exponent */
} fdl_decimal_number;

/* Returns how many digits the padded text from `at` to `end` starts with. */
FDL_ALWAYS_INLINE size_t fdl_count_digits(const char *at, const char *end)
{
    const size_t size = (size_t)(end - at);
    for (size_t count = 0;; count += 32) {
        const fdl_bytes low = fdl_bytes_at(at + count), high = fdl_bytes_at(at + count + 16);
        const uint64_t digits = fdl_bytes_mask((low >= '0') & (low <= '9')) |
                                fdl_bytes_mask((high >= '0') & (high <= '9')) << 16;
        const size_t found = (size_t)__builtin_ctzll(~digits);
        if (__builtin_expect(found < 32 || count + 32 >= size, true))
            return FDL_MIN(count + found, size);
    }
}

/* Reads an exponent that takes up all of the text from `at` to `end`. */
static inline bool fdl_decimal_read_power(const char *at, const char *end, int64_t *power)
{
    if ((*at++ | ' ') != 'e' || at == end)
        return false;
    const bool negative = *at == '-';
    at += negative | (*at == '+');
    if (at == end || end - at > 9)
        return false;
    for (; at < end && *at >= '0' && *at <= '9'; at++)
        *power = *power * 10 + (*at - '0');
    *power = negative ? -*power : *power;
    return at == end;
}

/* Returns whether all of the padded text is one number. */
FDL_ALWAYS_INLINE bool fdl_decimal_read(fdl_string text, fdl_decimal_number *number)
{
    if (text.size == 0)
        return false;
    const char *at = text.data, *end = at + text.size;
    *number = (fdl_decimal_number){.negative = *at == '-', .has_plus = *at == '+'};
    number->digits = at += number->negative | number->has_plus;
    at += number->count = number->whole_count = fdl_count_digits(at, end);
    number->is_integer = at == end;
    if (at < end && *at == '.') {
        const size_t places = fdl_count_digits(at + 1, end);
        number->count += places;
        at += 1 + places;
    }
    return number->count > 0 && (at == end || fdl_decimal_read_power(at, end, &number->power));
}

/* The value of the eight digits in a word. Each multiplication joins neighbouring digits, pairs of
 * them, and then fours. */
FDL_ALWAYS_INLINE uint64_t fdl_join_digits(uint64_t word)
{
    word = (word & UINT64_C(0x0f0f0f0f0f0f0f0f)) * (1 + (10 << 8)) >> 8;
    word = (word & UINT64_C(0x00ff00ff00ff00ff)) * (1 + (100 << 16)) >> 16;
    return (word & UINT64_C(0x0000ffff0000ffff)) * (1 + (UINT64_C(10000) << 32)) >> 32;
}

/* The value of up to eight of a number's digits, from the one at `first` on. */
FDL_ALWAYS_INLINE uint64_t fdl_decimal_eight(const fdl_decimal_number *number, size_t first,
                                             size_t count)
{
    uint64_t word = 0, after_point = 0;
    memcpy(&word, number->digits + first, sizeof word);
    if (!number->is_integer && number->whole_count < first + 8) {
        memcpy(&after_point, number->digits + first + 1, sizeof after_point);
        const uint64_t whole = fdl_low_bits(8 * (FDL_MAX(number->whole_count, first) - first));
        word = (word & whole) | (after_point & ~whole);
    }
    return fdl_join_digits(word << 8 * (8 - count));
}

/* Reads all of a number's digits as one integer, without the point. False if that overflows. */
FDL_ALWAYS_INLINE bool fdl_decimal_digits(const fdl_decimal_number *number, uint64_t *digits)
{
    size_t done = (number->count - 1) % 8 + 1;
    *digits = fdl_decimal_eight(number, 0, done);
    for (; done < number->count; done += 8) {
        if (__builtin_mul_overflow(*digits, 100000000, digits) ||
            __builtin_add_overflow(*digits, fdl_decimal_eight(number, done, 8), digits))
            return false;
    }
    return true;
}

/* Rounds digits * 10^exponent to the nearest double. Returns false in the rare cases that need more
 * precision or range. */
FDL_ALWAYS_INLINE bool fdl_scale_decimal(uint64_t digits, int64_t exponent, double *value)
{
    static const double exact[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                   1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                   1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    /* Both operands are exact as doubles, so the result is rounded only once. */
    if (digits < UINT64_C(1000000000000000) && exponent >= -22 && exponent <= 22) {
        const double small = (double)(int64_t)digits;
        *value = exponent <= 0 ? small / exact[-exponent] : small * exact[exponent];
        return true;
    }
    if (digits == 0 || exponent < FDL_MIN_POWER_OF_TEN || exponent > FDL_MAX_POWER_OF_TEN)
        return false;
    /* The method of Eisel and Lemire. `first` has the first 64 bits of the product, and is too
     * small by less than 4. That matters only if it is just below the middle of two doubles. */
    const int zeros = __builtin_clzll(digits);
    const unsigned __int128 product =
        (unsigned __int128)(digits << zeros) * fdl_powers_of_ten[exponent - FDL_MIN_POWER_OF_TEN];
    const uint64_t high = (uint64_t)(product >> 64), top = high >> 63;
    const uint64_t first = high << (1 - top) | ((uint64_t)product >> 63 & ~top);
    const uint64_t rest = first & 0x7ff, middle = 0x400;
    const int64_t power_of_two = (exponent * 217706 >> 16) + 63 - zeros + (int64_t)top;
    const uint64_t bits = ((uint64_t)(power_of_two + 1022) << 52) + (first >> 11) + (rest > middle);
    memcpy(value, &bits, sizeof bits);
    return middle - rest >= 4;
}

/* The magnitude of any number, from strtod() itself. */
double fdl_decimal_by_strtod(const char *digits, size_t whole_count, size_t count, int64_t power);

FDL_ALWAYS_INLINE double fdl_decimal_value(const fdl_decimal_number *number)
{
    const int64_t exponent = number->power - (int64_t)(number->count - number->whole_count);
    uint64_t digits = 0, bits = 0;
    double value = 0;
    if (!fdl_decimal_digits(number, &digits) || !fdl_scale_decimal(digits, exponent, &value))
        value = fdl_decimal_by_strtod(number->digits, number->whole_count, number->count,
                                      number->power);
    /* Signs are often random, so a branch would be slow. */
    memcpy(&bits, &value, sizeof bits);
    bits |= (uint64_t)number->negative << 63;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

#endif
