/* Mirroring and normalising in plain C. */
#include <string.h>

#include "core/half.h"
#include "image/codecs/values.h"
#include "image/kernels/versions.h"

static inline void reverse_row(const uint8_t *from, uint8_t *to, size_t width, size_t pixel_size)
{
    for (size_t x = 0; x < width; x++)
        memcpy(to + x * pixel_size, from + (width - 1 - x) * pixel_size, pixel_size);
}

void fdl_copy_mirrored_c(const fdl_view *from, const fdl_view *to)
{
    const size_t width = (size_t)from->width;
    const size_t pixel_size = (size_t)from->channels * (size_t)from->depth;
    for (int y = 0; y < from->height; y++) {
        const uint8_t *source = fdl_view_row(from, y);
        uint8_t *target = fdl_view_row(to, y);
        /* A constant size turns memcpy() into plain moves. */
        if (pixel_size == 1)
            reverse_row(source, target, width, 1);
        else if (pixel_size == 3)
            reverse_row(source, target, width, 3);
        else
            reverse_row(source, target, width, pixel_size);
    }
}

static inline void set_element(void *to, size_t index, fdl_dtype dtype, float value)
{
    if (dtype == FDL_FLOAT32)
        ((float *)to)[index] = value;
    else
        ((uint16_t *)to)[index] =
            dtype == FDL_FLOAT16 ? fdl_to_float16(value) : fdl_to_bfloat16(value);
}

void fdl_normalize_c(const fdl_normalize *normalize, const fdl_view *from, void *to)
{
    const fdl_view view = *from;
    const fdl_dtype dtype = normalize->dtype;
    const size_t width = (size_t)view.width, channels = (size_t)view.channels;
    const size_t pixel_step = normalize->planar ? 1 : channels;
    const size_t channel_step = normalize->planar ? width * (size_t)view.height : 1;
    for (int y = 0; y < view.height; y++) {
        const uint8_t *row = fdl_view_row(&view, y);
        for (size_t channel = 0; channel < channels; channel++) {
            const float scale = normalize->scale[channel], bias = normalize->bias[channel];
            const size_t first = (size_t)y * width * pixel_step + channel * channel_step;
            for (size_t x = 0; x < width; x++) {
                const size_t source = (view.mirrored ? width - 1 - x : x) * channels + channel;
                const float value = (float)fdl_value_get(row, source, view.depth);
                set_element(to, first + x * pixel_step, dtype, value * scale + bias);
            }
        }
    }
}
