/* Building an OpenCL program. A valid binary in the user's cache folder is used instead of
 * compiling. */
#ifndef FDL_DEVICE_PROGRAM_H
#define FDL_DEVICE_PROGRAM_H

#include <feedline/device.h>

#include "device/opencl.h"

/* The device that a program is built for. */
typedef struct fdl_program_target {
    cl_context context;
    cl_device_id device;
    const fdl_device_info *info;
} fdl_program_target;

/* The caller releases `*program`, unless it is NULL. Any number of processes may do this at once,
 * and a folder that cannot be written only makes the next start slower. */
fdl_status fdl_program_build(const fdl_program_target *target, const char *source,
                             const char *options, cl_program *program, bool *loaded,
                             fdl_error *error);

#endif
