/* Converts planar images, which store one whole channel after another, to interleaved pixels. */
#ifndef FDL_OPS_SOURCES_FILES_PLANES_H
#define FDL_OPS_SOURCES_FILES_PLANES_H

#include <stdbool.h>

#include "core/cpu.h"
#include "core/tensor.h"

/* Turns [channels, height, width] into [height, width, channels]. */
void fdl_planes_interleave(const fdl_tensor *planes, bool reverse_channels, fdl_isa isa, char *to);

#endif
