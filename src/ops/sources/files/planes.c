#include "ops/sources/files/planes.h"

#include <string.h>

#include "core/versions.h"

/* The distance from one plane to the next may be negative. */
FDL_VERSIONED void interleave_three(const char *from, ptrdiff_t distance, ptrdiff_t pixels,
                                    char *restrict to)
{
    for (ptrdiff_t i = 0; i < pixels; i++) {
        to[3 * i] = from[i];
        to[3 * i + 1] = from[i + distance];
        to[3 * i + 2] = from[i + 2 * distance];
    }
}

FDL_DEFINE_VERSIONS(void, interleave_three,
                    (const char *from, ptrdiff_t distance, ptrdiff_t pixels, char *restrict to),
                    interleave_three(from, distance, pixels, to))

void fdl_planes_interleave(const fdl_tensor *planes, bool reverse_channels, fdl_isa isa, char *to)
{
    const size_t size = fdl_dtype_size(planes->dtype), channels = (size_t)planes->shape[0];
    const size_t pixels = (size_t)(planes->shape[1] * planes->shape[2]);
    if (size == 1 && channels == 3) {
        const ptrdiff_t count = (ptrdiff_t)pixels;
        const char *first = (const char *)planes->data + (reverse_channels ? 2 * count : 0);
        interleave_three_versions[isa](first, reverse_channels ? -count : count, count, to);
        return;
    }
    for (size_t channel = 0; channel < channels; channel++) {
        const size_t plane = reverse_channels ? channels - 1 - channel : channel;
        const char *from = (const char *)planes->data + plane * pixels * size;
        for (size_t i = 0; size == 1 && i < pixels; i++)
            to[i * channels + channel] = from[i];
        for (size_t i = 0; size > 1 && i < pixels; i++)
            memcpy(to + (i * channels + channel) * size, from + i * size, size);
    }
}
