/* The kernels that a compiler turns into vector code by itself. Each instruction set's file defines
 * FDL_LOOP as its functions' attributes, and includes this. Levels are clipped as integers, since
 * a comparison of floats would keep a loop scalar. */
#ifndef FDL_IMAGE_KERNELS_AUGMENT_LOOPS_H
#define FDL_IMAGE_KERNELS_AUGMENT_LOOPS_H

#include "core/base.h"
#include "core/half.h"
#include "image/codecs/values.h"
#include "image/kernels/augment_kernels.h"

static inline int32_t lesser(int32_t a, int32_t b)
{
    return FDL_MIN(a, b);
}

static inline int32_t greater(int32_t a, int32_t b)
{
    return FDL_MAX(a, b);
}

static inline uint8_t stretched(int level, float pivot, float factor)
{
    return (uint8_t)lesser(greater((int32_t)(pivot + ((float)level - pivot) * factor), 0), 255);
}

/* By the weights of BT.601. */
static inline int32_t grey_of(const uint8_t *pixel)
{
    return (77 * pixel[0] + 150 * pixel[1] + 29 * pixel[2] + 128) >> 8;
}

FDL_LOOP void stretch(uint8_t *levels, size_t count, float pivot, float factor)
{
    for (size_t i = 0; i < count; i++)
        levels[i] = stretched(levels[i], pivot, factor);
}

FDL_LOOP uint64_t sum_greys(const uint8_t *pixels, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (uint32_t)grey_of(pixels + 3 * i);
    return sum;
}

FDL_LOOP void saturate(uint8_t *pixels, size_t count, float factor)
{
    for (uint8_t *pixel = pixels; pixel < pixels + 3 * count; pixel += 3) {
        const float grey = (float)grey_of(pixel);
        for (int c = 0; c < 3; c++)
            pixel[c] = stretched(pixel[c], grey, factor);
    }
}

/* `hue` is less than two circles. */
static inline int32_t within_circle(int32_t hue, int32_t sixth)
{
    const uint32_t once = (uint32_t)hue, less = (uint32_t)(hue - 6 * sixth);
    return (int32_t)FDL_MIN(once, less);
}

/* A channel is at its highest for a third of the circle, and at its lowest for another. */
static inline uint8_t level_at(int32_t hue, int32_t sixth, int32_t highest)
{
    hue = within_circle(hue, sixth);
    const int32_t dip = lesser(greater(lesser(hue, 4 * sixth - hue), 0), sixth);
    return (uint8_t)(highest - ((dip + (1 << FDL_HUE_BITS) / 2) >> FDL_HUE_BITS));
}

/* Each pixel measures hue in units of its own range of levels, which saves the division. */
FDL_LOOP void turn_hue(uint8_t *pixels, size_t count, int32_t turn)
{
    for (uint8_t *pixel = pixels; pixel < pixels + 3 * count; pixel += 3) {
        const int32_t red = pixel[0], green = pixel[1], blue = pixel[2];
        const int32_t highest = greater(greater(red, green), blue);
        const int32_t range = highest - lesser(lesser(red, green), blue);
        const int32_t sixth = range << FDL_HUE_BITS;
        int32_t hue = 5 * range + red - green; /* from magenta */
        hue = highest == green ? 3 * range + blue - red : hue;
        hue = highest == red ? range + green - blue : hue;
        hue = within_circle((hue << FDL_HUE_BITS) + turn * range, sixth);
        pixel[0] = level_at(hue + 4 * sixth, sixth, highest);
        pixel[1] = level_at(hue + 2 * sixth, sixth, highest);
        pixel[2] = level_at(hue, sixth, highest);
    }
}

FDL_LOOP void sharpen(const uint8_t *restrict from, ptrdiff_t step, ptrdiff_t stride, size_t count,
                      float factor, uint8_t *restrict to)
{
    for (size_t i = 0; i < count; i++) {
        const uint8_t *at = from + i, *above = at - stride, *below = at + stride;
        const uint16_t sum = above[-step] + above[0] + above[step] + at[-step] + 5 * at[0] +
                             at[step] + below[-step] + below[0] + below[step] + 6;
        const uint16_t mean = sum / 13;
        to[i] = stretched(at[0], mean, factor);
    }
}

FDL_LOOP void widen(const uint8_t *restrict from, int depth, size_t count, float *restrict to)
{
    for (size_t i = 0; i < count; i++)
        to[i] = (float)(int32_t)fdl_value_get(from, i, depth);
}

FDL_LOOP void narrow(const float *restrict from, int depth, size_t count, uint8_t *restrict to)
{
    for (size_t i = 0; i < count; i++)
        fdl_value_set(to, i, depth, (uint32_t)lesser((int32_t)(from[i] + 0.5F), UINT16_MAX));
}

/* As integers, the bits of positive floats are in order, and those of negative ones below 0. */
static inline float confined(float place, float last)
{
    const int32_t bits = (int32_t)fdl_float_bits(place), most = (int32_t)fdl_float_bits(last);
    return fdl_float_from_bits((uint32_t)lesser(greater(bits, 0), most));
}

FDL_LOOP void aim(const fdl_ray *restrict ray, int count, fdl_probes *restrict probes)
{
    const int32_t one = 1 << FDL_WEIGHT_BITS;
    for (int i = 0; i < count; i++) {
        const float x = confined(ray->x + ray->step_x * (float)i, ray->last_x);
        const float y = confined(ray->y + ray->step_y * (float)i, ray->last_y);
        const int32_t column = (int32_t)x, row = (int32_t)y;
        const int32_t right = (int32_t)((x - (float)column) * (float)one);
        const int32_t down = (int32_t)((y - (float)row) * (float)one);
        const int32_t both = right * down >> FDL_WEIGHT_BITS;
        probes->pixels[i] = row * ray->pitch + column;
        probes->upper[i] = (uint32_t)((right - both) << 16 | (one - right - down + both));
        probes->lower[i] = (uint32_t)(both << 16 | (down - both));
    }
}

#define FDL_LOOPS                                                                           \
    .stretch = stretch, .sum_greys = sum_greys, .saturate = saturate, .turn_hue = turn_hue, \
    .sharpen = sharpen, .widen = widen, .narrow = narrow, .aim = aim

#endif
