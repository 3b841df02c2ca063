/* OpenCL devices, and the kernels that the library runs on them. Safe from any thread.
 *
 * A device is named "host", "opencl" (a GPU, or else the first device), "opencl:N" (by the number
 * below) or "auto" (a GPU, or else the host). Of several GPUs, a process gets the one of its rank
 * on this host. No name means FEEDLINE_DEVICE, or else "auto". */
#ifndef FEEDLINE_DEVICE_H
#define FEEDLINE_DEVICE_H

#include <stdbool.h>

#include "tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What cl_command_queue and cl_event point to, so that only those who use them need OpenCL's
 * headers. */
struct _cl_command_queue; /* NOLINT(bugprone-reserved-identifier) */
struct _cl_event;         /* NOLINT(bugprone-reserved-identifier) */

typedef struct fdl_device_info {
    size_t size; /* sizeof(fdl_device_info), which the caller sets */
    char name[128], platform[128], driver[64];
    bool gpu;
    bool automatic; /* it is the one that "auto" takes */
    int compute_units;
    size_t memory;
} fdl_device_info;

/* FDL_END if there is no device of that number; they count from 0. */
FDL_API fdl_status fdl_device_describe(int number, fdl_device_info *info, fdl_error *error);

typedef enum fdl_kernel_role {
    FDL_KERNEL_INPUT,
    FDL_KERNEL_WORKSPACE, /* it is both read and written */
    FDL_KERNEL_OUTPUT,
    FDL_KERNEL_SCALAR,   /* an int32 or int64, given at each launch */
    FDL_KERNEL_CONSTANT, /* a whole number that is compiled in */
} fdl_kernel_role;

typedef struct fdl_kernel_param {
    const char *name;
    fdl_kernel_role role;
    fdl_dtype dtype;
} fdl_kernel_param;

/* One typed variant of a kernel. */
typedef struct fdl_kernel {
    const char *name;
    const char *source;             /* in OpenCL C 1.2 */
    const fdl_kernel_param *params; /* ends with a zeroed one */
} fdl_kernel;

/* They count from 0; NULL after the last. */
FDL_API const fdl_kernel *fdl_kernel_at(int number);

#ifdef __cplusplus
}
#endif
#endif
