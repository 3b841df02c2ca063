/* Launching a registered kernel. Safe from any thread.
 *
 * The kernel's function takes the buffers and scalars in the order of the kernel's parameters. Its
 * source is compiled with the launch's attributes and with these macros:
 *
 *   name            a constant's value
 *   name_TYPE       a buffer's element type, such as uchar or half, if the variants differ in it
 *   name_IS_uint8   defined along with name_TYPE, and named after the buffer's dtype
 *   name_1, name_2  a buffer's lengths after the first, apart from those that are FDL_VARIES
 *
 * The macros, the attributes and the device are the kernel's signature. It is compiled once for
 * each signature. Kernels that have the same source and macros share one program. */
#ifndef FDL_DEVICE_KERNEL_H
#define FDL_DEVICE_KERNEL_H

#include "device/context.h"
#include "device/opencl.h"

typedef struct fdl_binding {
    const char *name;
    int64_t value; /* of a scalar or a constant */
    cl_mem buffer; /* or a buffer and its type; a signature omits the first length */
    fdl_dtype dtype;
    int ndim;
    int64_t shape[FDL_MAX_DIMS];
} fdl_binding;

typedef struct fdl_launch {
    const char *kernel;
    const fdl_binding *bindings; /* in any order; they end with a zeroed one */
    const char *attributes;      /* more options for the compiler, such as "-DA=1"; may be NULL */
    /* Work-items, which are rounded up to whole groups. A dimension whose group is 0 is not
     * used. The group size is never left to the driver, since some drivers recompile for each
     * size. */
    size_t items[3], group[3];
    cl_command_queue queue;
    cl_event after;  /* may be NULL */
    cl_event *event; /* may be NULL */
    cl_int *code;    /* OpenCL's answer to the launch; may be NULL */
} fdl_launch;

/* Takes the variant that has the buffers' dtypes. A binding that is missing, unknown or of another
 * type is an error that names it. */
fdl_status fdl_kernel_launch(fdl_context *context, const fdl_launch *launch, fdl_error *error);

/* The same, but chooses among `variants` instead of the registry's. They end with a zeroed
 * entry. */
fdl_status fdl_kernel_launch_from(const fdl_kernel *variants, fdl_context *context,
                                  const fdl_launch *launch, fdl_error *error);

#endif
