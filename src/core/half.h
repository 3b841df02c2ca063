/* Converts between float32 and the two 16-bit formats, float16 and bfloat16. Conversion to 16 bits
 * rounds to nearest, with ties to even. */
#ifndef FDL_CORE_HALF_H
#define FDL_CORE_HALF_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t fdl_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float fdl_float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The bits of a computed NaN depend on the processor and the compiler. This makes them the same. */
static inline float fdl_canonical_nan(float value)
{
    return value == value ? value : fdl_float_from_bits(0x7fc00000);
}

/* Like `condition ? a : b`, but never a branch. */
static inline uint32_t fdl_choose_bits(bool condition, uint32_t a, uint32_t b)
{
    return b ^ ((a ^ b) & -(uint32_t)condition);
}

static inline uint32_t fdl_shift_to_nearest_even(uint32_t bits, unsigned shift)
{
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static inline uint16_t fdl_to_bfloat16(float value)
{
    const uint32_t bits = fdl_float_bits(value);
    if ((bits & 0x7fffffff) > 0x7f800000)
        return (uint16_t)(bits >> 16 | 0x40); /* NaN */
    return (uint16_t)fdl_shift_to_nearest_even(bits, 16);
}

static inline float fdl_from_bfloat16(uint16_t half)
{
    return fdl_float_from_bits((uint32_t)half << 16);
}

/* These two compute every case and then choose one, so that a loop over them can use vectors. */
static inline uint16_t fdl_to_float16(float value)
{
    const uint32_t sign = fdl_float_bits(value) >> 16 & 0x8000;
    const uint32_t bits = fdl_float_bits(value) & 0x7fffffff;
    /* Floats around 0.5 are as far apart as subnormal halves are, so this sum does the rounding. */
    const uint32_t subnormal =
        fdl_float_bits(fdl_float_from_bits(bits) + 0.5F) - fdl_float_bits(0.5F);
    const uint32_t normal = fdl_shift_to_nearest_even(bits - ((127U - 15) << 23), 13);
    const uint32_t finite = fdl_choose_bits(bits < (127U - 14) << 23, subnormal, normal);
    const uint32_t too_large = fdl_choose_bits(bits > 0x7f800000, 0x7e00 /* NaN */, 0x7c00);
    const uint32_t half = fdl_choose_bits(bits < (127U + 16) << 23, finite, too_large);
    return (uint16_t)(sign | half);
}

static inline float fdl_from_float16(uint16_t half)
{
    const uint32_t exponent = half >> 10 & 0x1f, fraction = half & 0x3ff;
    const uint32_t widened = exponent == 0x1f ? 0xff : exponent + 127 - 15;
    const uint32_t subnormal = fdl_float_bits((float)(int32_t)fraction * 0x1p-24F);
    const uint32_t magnitude =
        fdl_choose_bits(exponent == 0, subnormal, widened << 23 | fraction << 13);
    return fdl_float_from_bits((uint32_t)(half & 0x8000) << 16 | magnitude);
}

#endif
