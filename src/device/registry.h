/* All kernels. Each family is declared beside the code that launches it, and ends with a zeroed
 * one. */
#ifndef FDL_DEVICE_REGISTRY_H
#define FDL_DEVICE_REGISTRY_H

#include <feedline/device.h>

extern const fdl_kernel fdl_table_kernels[];

/* The family that has this kernel, or an empty one. */
const fdl_kernel *fdl_kernel_family(const char *name);

#endif
