/* The table of inner loops. Every instruction set gives the same bytes as plain C. */
#ifndef FDL_IMAGE_KERNELS_H
#define FDL_IMAGE_KERNELS_H

#include "core/cpu.h"

typedef struct fdl_kernels fdl_kernels;

/* The fastest table that uses nothing above `isa`. It lives as long as the program. */
const fdl_kernels *fdl_kernels_for(fdl_isa isa);

#endif
