#include "image/kernels/windows.h"

#include <stdlib.h>

#include "core/base.h"

/* Whether each group's inputs fit a window. `reach` is the taps that one window serves. */
static bool groups_fit(const fdl_windows *windows, const fdl_taps *taps, int reach, int bytes)
{
    const int channels = windows->channels;
    /* A group has values of at most this many further outputs. */
    const int further = FDL_MIN((windows->group_size + channels - 2) / channels, taps->outputs - 1);
    int distance = 0;
    for (int i = further; i < taps->outputs; i++)
        distance = FDL_MAX(distance, abs(taps->starts[i] - taps->starts[i - further]));
    return ((int64_t)distance + reach) * channels <= bytes;
}

bool fdl_windows_choose(fdl_windows *windows, const fdl_taps *taps, const fdl_view *from)
{
    const bool exact = taps->arithmetic == FDL_EXACT;
    const int lanes = exact ? 16 : 32, reach = exact ? FDL_WINDOW_TAPS : taps->count;
    *windows = (fdl_windows){
        .exact = exact,
        .channels = from->channels,
        .rounds = exact ? FDL_DIVIDE_UP(taps->count, FDL_WINDOW_TAPS) : taps->count,
        .group_size = lanes,
        .row_size = fdl_view_row_size(from),
    };
    windows->wide = !groups_fit(windows, taps, reach, FDL_NARROW_WINDOW);
    while (windows->wide && !groups_fit(windows, taps, reach, 2 * FDL_NARROW_WINDOW)) {
        if (--windows->group_size < lanes / 2)
            return false;
    }
    windows->groups =
        FDL_DIVIDE_UP((size_t)taps->outputs * (size_t)from->channels, (size_t)windows->group_size);
    return true;
}

static void fill_quick(fdl_window_vector *to, int lane, int place, const int32_t *weights,
                       int count)
{
    to[0].quick[lane] = (int16_t)place;
    for (int tap = 0; tap < count; tap++)
        to[1 + tap].quick[lane] = (int16_t)weights[tap];
}

static void fill_exact(fdl_window_vector *to, int lane, int place, int channels,
                       const int32_t *weights, int count)
{
    for (int i = 0; i < FDL_WINDOW_TAPS; i++)
        to[0].exact[lane][i] = (int8_t)(place + i * channels);
    for (size_t tap = 0; tap < (size_t)count; tap++) {
        /* Adding 128 to each signed byte makes them the plain bytes of a number. */
        const uint32_t bytes = ((uint32_t)weights[tap] + 0x808080) ^ 0x808080;
        fdl_window_vector *round = to + 1 + tap / FDL_WINDOW_TAPS * FDL_WEIGHT_BYTES;
        for (int i = 0; i < FDL_WEIGHT_BYTES; i++)
            round[i].exact[lane][tap % FDL_WINDOW_TAPS] = (int8_t)(bytes >> 8 * i);
    }
}

bool fdl_windows_fill(fdl_windows *windows, const fdl_taps *taps, fdl_arena *scratch)
{
    const fdl_windows shape = *windows;
    const size_t each = 1 + (size_t)shape.rounds * (shape.exact ? FDL_WEIGHT_BYTES : 1);
    windows->starts = fdl_arena_alloc(scratch, shape.groups * sizeof *windows->starts);
    windows->vectors = fdl_arena_zeroed(scratch, shape.groups * each, sizeof *windows->vectors);
    if (!windows->starts || !windows->vectors)
        return false;
    int output = 0, channel = 0;
    for (size_t group = 0; group < shape.groups; group++) {
        const int last =
            FDL_MIN(output + (channel + shape.group_size - 1) / shape.channels, taps->outputs - 1);
        const int start = FDL_MIN(taps->starts[output], taps->starts[last]); /* they may descend */
        windows->starts[group] = (size_t)start * (size_t)shape.channels;
        fdl_window_vector *to = windows->vectors + group * each;
        for (int lane = 0; lane < shape.group_size && output <= last; lane++) {
            const int place = (taps->starts[output] - start) * shape.channels + channel;
            if (shape.exact)
                fill_exact(to, lane, place, shape.channels, fdl_taps_weights(taps, output),
                           taps->count);
            else
                fill_quick(to, lane, place, fdl_taps_weights(taps, output), taps->count);
            if (++channel == shape.channels) {
                channel = 0;
                output++;
            }
        }
    }
    return true;
}
