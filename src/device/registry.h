/* The kernels that are launched by name. Each family is defined beside the code that launches it,
 * and ends with a zeroed kernel. The kernels of image steps are not listed here (image/step.h). */
#ifndef FDL_DEVICE_REGISTRY_H
#define FDL_DEVICE_REGISTRY_H

#include <feedline/device.h>

extern const fdl_kernel fdl_table_kernels[], fdl_jpeg_kernels[], fdl_warp_kernels[];

/* The family that has this kernel, or an empty family. */
const fdl_kernel *fdl_kernel_family(const char *name);

#endif
