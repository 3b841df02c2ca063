#include "device/posing.h"

#include "support/device.h"

static bool posing;

cl_int __real_clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value,
                              size_t *written);
cl_int __wrap_clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value,
                              size_t *written);
cl_int __wrap_clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value,
                              size_t *written)
{
    const cl_int code = __real_clGetDeviceInfo(device, name, size, value, written);
    if (posing && name == CL_DEVICE_TYPE)
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    return code;
}

void pose_as_gpu(void)
{
    posing = true;
    test_device();
}
