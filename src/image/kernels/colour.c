#include "image/kernels/colour.h"

#include <math.h>

#include "core/base.h"

enum {
    LEVELS = 256,
    LANES = 6, /* bytes this far apart are of one channel, in grey and RGB; each lane is counted
                  separately */
};

void fdl_adjust_brightness(const fdl_canvas *canvas, double factor)
{
    canvas->kernels->stretch(canvas->view.pixels, fdl_canvas_size(canvas), 0, (float)factor);
}

void fdl_adjust_contrast(const fdl_canvas *canvas, double factor)
{
    const size_t area = fdl_canvas_area(canvas);
    uint8_t *pixels = canvas->view.pixels;
    uint64_t sum = canvas->view.channels == 3 ? canvas->kernels->sum_greys(pixels, area) : 0;
    for (size_t i = 0; canvas->view.channels == 1 && i < area; i++)
        sum += pixels[i];
    /* With so few bits, no rounding takes a level down where the factor is 1. */
    const double mean = nearbyint((double)sum / (double)area * LEVELS) / LEVELS;
    canvas->kernels->stretch(pixels, fdl_canvas_size(canvas), (float)mean, (float)factor);
}

void fdl_adjust_saturation(const fdl_canvas *canvas, double factor)
{
    if (canvas->view.channels == 3)
        canvas->kernels->saturate(canvas->view.pixels, fdl_canvas_area(canvas), (float)factor);
}

void fdl_adjust_hue(const fdl_canvas *canvas, double turn)
{
    const int32_t circle = 6 << FDL_HUE_BITS;
    if (canvas->view.channels == 3)
        canvas->kernels->turn_hue(canvas->view.pixels, fdl_canvas_area(canvas),
                                  ((int32_t)nearbyint(turn * circle) + circle) % circle);
}

void fdl_posterize(const fdl_canvas *canvas, int bits)
{
    uint8_t *levels = canvas->view.pixels;
    for (size_t i = 0, size = fdl_canvas_size(canvas); i < size; i++)
        levels[i] &= (uint8_t)(UINT8_MAX << (8 - bits));
}

void fdl_solarize(const fdl_canvas *canvas, uint8_t threshold)
{
    uint8_t *levels = canvas->view.pixels;
    for (size_t i = 0, size = fdl_canvas_size(canvas); i < size; i++)
        levels[i] = levels[i] >= threshold ? UINT8_MAX - levels[i] : levels[i];
}

/* One channel's levels. */
typedef struct histogram {
    uint32_t counts[LEVELS];
    int lowest, highest;
} histogram;

/* Neighbouring pixels often have the same level. With a single counter, each increment would wait
 * for the previous one. */
static void count_levels(const fdl_canvas *canvas, histogram *channels)
{
    uint32_t counts[LANES][LEVELS] = {0};
    const uint8_t *levels = canvas->view.pixels;
    const size_t size = fdl_canvas_size(canvas), whole = size - size % LANES;
    for (size_t i = 0; i < whole; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            counts[lane][levels[i + lane]]++;
    for (size_t i = whole; i < size; i++)
        counts[i - whole][levels[i]]++;
    for (int lane = 0; lane < LANES; lane++)
        for (int level = 0; level < LEVELS; level++)
            channels[lane % canvas->view.channels].counts[level] += counts[lane][level];
}

/* Maps each channel's levels through a lookup table, which starts as the identity. */
static void remap(const fdl_canvas *canvas, void (*fill)(const histogram *, uint8_t *table))
{
    histogram channels[3] = {0};
    uint8_t tables[3][LEVELS];
    count_levels(canvas, channels);
    for (int c = 0; c < 3; c++) {
        histogram *channel = &channels[c % canvas->view.channels];
        for (int level = 0; level < LEVELS; level++) {
            tables[c][level] = (uint8_t)level;
            channel->highest = channel->counts[level] ? level : channel->highest;
        }
        while (!channel->counts[channel->lowest])
            channel->lowest++;
        if (channel->lowest < channel->highest)
            fill(channel, tables[c]);
    }
    uint8_t *levels = canvas->view.pixels;
    const size_t size = fdl_canvas_size(canvas), whole = size - size % 3;
    for (size_t i = 0; i < whole; i += 3)
        for (size_t c = 0; c < 3; c++)
            levels[i + c] = tables[c][levels[i + c]];
    for (size_t i = whole; i < size; i++)
        levels[i] = tables[0][levels[i]];
}

static void spread_linearly(const histogram *channel, uint8_t *table)
{
    const int range = channel->highest - channel->lowest;
    for (int above = 0; above <= range; above++)
        table[channel->lowest + above] = (uint8_t)(above * UINT8_MAX / range);
}

static void spread_evenly(const histogram *channel, uint8_t *table)
{
    uint32_t darker = 0;
    for (int level = 0; level < channel->highest; level++)
        darker += channel->counts[level];
    const uint32_t step = darker / UINT8_MAX;
    darker = step / 2;
    for (int level = 0; step > 0 && level < LEVELS; level++) {
        table[level] = (uint8_t)FDL_MIN(darker / step, UINT8_MAX);
        darker += channel->counts[level];
    }
}

void fdl_autocontrast(const fdl_canvas *canvas)
{
    remap(canvas, spread_linearly);
}

void fdl_equalize(const fdl_canvas *canvas)
{
    remap(canvas, spread_evenly);
}
