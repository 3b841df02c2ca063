#include "support/device.h"

#include "support/operators.h"

const char *test_device(void)
{
    if (fdl_device_describe(0, &(fdl_device_info){0}, NULL) != FDL_OK)
        skip_test("there is no OpenCL device");
    return "opencl";
}

fdl_context *open_test_context(void)
{
    fdl_context *context = NULL;
    fdl_error error;
    if (fdl_context_open(test_device(), NULL, &context, &error) != FDL_OK)
        ck_abort_msg("%s", error.message);
    return context;
}

bool device_is_simulated(void)
{
    fdl_device_info info = {0};
    return fdl_device_describe(0, &info, NULL) == FDL_OK && strstr(info.platform, "Oclgrind");
}

fdl_iterator *open_on(const char *device, const char *yaml, fdl_options options)
{
    options.device = device;
    options.epochs = options.epochs ? options.epochs : 2;
    if (device_is_simulated())
        options.workers = FDL_INLINE; /* it aborts when two threads run kernels */
    return open_pipeline(test_pipeline("[%s]", yaml), options);
}
