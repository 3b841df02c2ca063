#include "device/registry.h"

#include <string.h>

#include "core/base.h"

static const fdl_kernel none[] = {{0}};

static const fdl_kernel *const families[] = {
    fdl_table_kernels,
    fdl_jpeg_kernels,
    fdl_warp_kernels,
};

const fdl_kernel *fdl_kernel_family(const char *name)
{
    for (size_t i = 0; i < FDL_LENGTH(families); i++) {
        for (const fdl_kernel *kernel = families[i]; kernel->name; kernel++) {
            if (strcmp(kernel->name, name) == 0)
                return families[i];
        }
    }
    return none;
}

const fdl_kernel *fdl_kernel_at(int number)
{
    for (size_t i = 0; i < FDL_LENGTH(families); i++) {
        for (const fdl_kernel *kernel = families[i]; kernel->name; kernel++) {
            if (number-- == 0)
                return kernel;
        }
    }
    return NULL;
}
