#include "image/kernels/resize_precise.h"

#include "core/base.h"
#include "image/codecs/values.h"

enum {
    FRACTION_BITS = 8, /* kept between the passes */
};

static int32_t round_and_clip(int64_t sum, int shift, int32_t highest)
{
    const int64_t rounded = (sum + (INT64_C(1) << (shift - 1))) >> shift;
    return (int32_t)FDL_CLAMP(rounded, 0, highest);
}

static int32_t white(const fdl_view *view)
{
    return view->depth == 1 ? UINT8_MAX : UINT16_MAX;
}

static void filter_across(const fdl_taps *taps, const fdl_view *from, int y, int32_t *to)
{
    const uint8_t *row = fdl_view_row(from, y);
    const size_t channels = (size_t)from->channels;
    for (int x = 0; x < taps->outputs; x++) {
        const int32_t *weights = fdl_taps_weights(taps, x);
        for (size_t channel = 0; channel < channels; channel++) {
            size_t index = (size_t)taps->starts[x] * channels + channel;
            int64_t sum = 0;
            for (int tap = 0; tap < taps->count; tap++, index += channels)
                sum += (int64_t)weights[tap] * fdl_value_get(row, index, from->depth);
            *to++ = round_and_clip(sum, FDL_PRECISE - FRACTION_BITS, white(from) << FRACTION_BITS);
        }
    }
}

static void filter_down(const fdl_taps *taps, const int32_t *from, size_t length,
                        const fdl_view *to, int y)
{
    const int32_t *weights = fdl_taps_weights(taps, y);
    const int32_t *inputs = from + (size_t)taps->starts[y] * length;
    for (size_t i = 0; i < length; i++) {
        int64_t sum = 0;
        for (int tap = 0; tap < taps->count; tap++)
            sum += (int64_t)weights[tap] * inputs[(size_t)tap * length + i];
        const int32_t value = round_and_clip(sum, FDL_PRECISE + FRACTION_BITS, white(to));
        fdl_value_set(fdl_view_row(to, y), i, to->depth, (uint32_t)value);
    }
}

bool fdl_resize_precise(const fdl_taps *across, const fdl_taps *down, const fdl_view *from,
                        const fdl_view *to, fdl_arena *scratch)
{
    const size_t length = (size_t)to->width * (size_t)to->channels;
    int32_t *between = fdl_arena_alloc(scratch, (size_t)from->height * length * sizeof *between);
    if (!between)
        return false;
    for (int y = 0; y < from->height; y++)
        filter_across(across, from, y, between + (size_t)y * length);
    for (int y = 0; y < to->height; y++)
        filter_down(down, between, length, to, y);
    return true;
}
