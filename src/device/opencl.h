/* OpenCL 1.2, and its errors as ours. */
#ifndef FDL_DEVICE_OPENCL_H
#define FDL_DEVICE_OPENCL_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <feedline/status.h>
#include <stdbool.h>

static inline bool fdl_cl_out_of_memory(cl_int code)
{
    return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
           code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
}

/* FDL_OK for CL_SUCCESS, and else "OpenCL cannot <action>: ...". */
static inline fdl_status fdl_cl_check(cl_int code, const char *action, fdl_error *error)
{
    if (code == CL_SUCCESS)
        return FDL_OK;
    fdl_fail(error, FDL_ERROR_SYSTEM, "OpenCL cannot %s: %serror %d", action,
             fdl_cl_out_of_memory(code) ? "out of memory, " : "", code);
    return FDL_ERROR_SYSTEM;
}

#endif
