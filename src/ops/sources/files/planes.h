/* Converts planar images, which store one whole channel after another, to interleaved pixels. */
#ifndef FDL_OPS_SOURCES_FILES_PLANES_H
#define FDL_OPS_SOURCES_FILES_PLANES_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "core/tensor.h"

/* Turns [channels, height, width] into [height, width, channels]. */
static inline void fdl_planes_interleave(const fdl_tensor *planes, bool reverse_channels, char *to)
{
    const size_t size = fdl_dtype_size(planes->dtype), channels = (size_t)planes->shape[0];
    const size_t pixels = (size_t)(planes->shape[1] * planes->shape[2]);
    for (size_t channel = 0; channel < channels; channel++) {
        const size_t plane = reverse_channels ? channels - 1 - channel : channel;
        const char *from = (const char *)planes->data + plane * pixels * size;
        for (size_t i = 0; size == 1 && i < pixels; i++)
            to[i * channels + channel] = from[i];
        for (size_t i = 0; size > 1 && i < pixels; i++)
            memcpy(to + (i * channels + channel) * size, from + i * size, size);
    }
}

#endif
