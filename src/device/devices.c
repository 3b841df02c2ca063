#include "device/devices.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base.h"
#include "core/environment.h"
#include "core/fork.h"
#include "core/launcher.h"
#include "core/number.h"
#include "device/opencl.h"

enum {
    MAX_PLATFORMS = 16,
    MAX_DEVICES = 256,
    /* What a name means, if not a device's number. */
    HOST = -1,
    AUTO = -2,
    ANY = -3,
};

/* Devices are listed once, since not every driver's first call is safe on several threads. */
static struct {
    pthread_once_t once;
    unsigned fork_depth;
    int count, gpu_count;
    cl_device_id all[MAX_DEVICES], gpus[MAX_DEVICES];
} devices = {PTHREAD_ONCE_INIT};

static bool is_gpu(cl_device_id device)
{
    cl_device_type type = 0;
    clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    return (type & CL_DEVICE_TYPE_GPU) && !(type & CL_DEVICE_TYPE_CPU);
}

static void list_devices(void)
{
    devices.fork_depth = fdl_fork_depth();
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < FDL_MIN(platform_count, MAX_PLATFORMS); i++) {
        const cl_uint capacity = (cl_uint)(MAX_DEVICES - devices.count);
        cl_uint count = 0;
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, capacity, devices.all + devices.count,
                           &count) == CL_SUCCESS)
            devices.count += (int)FDL_MIN(count, capacity);
    }
    for (int i = 0; i < devices.count; i++) {
        if (is_gpu(devices.all[i]))
            devices.gpus[devices.gpu_count++] = devices.all[i];
    }
}

/* A driver's threads do not survive a fork, and a call in the child would wait for them. */
static bool is_inherited(void)
{
    pthread_once(&devices.once, list_devices);
    return devices.fork_depth != fdl_fork_depth() && devices.count > 0;
}

static fdl_status fail_inherited(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "OpenCL was used before a fork, and cannot be used in the child; start a new "
                    "program instead, or use the device host");
}

static cl_device_id gpu_of(int local_rank)
{
    return devices.gpu_count > 0 ? devices.gpus[local_rank % devices.gpu_count] : NULL;
}

static cl_device_id own_gpu(void)
{
    fdl_ranks ranks = {sizeof ranks};
    fdl_launcher_ranks(&ranks, NULL);
    return gpu_of(ranks.local_rank >= 0 ? ranks.local_rank : ranks.rank);
}

static fdl_status read_name(const char *given, int *meaning, fdl_error *error)
{
    const char *name = given ? given : fdl_getenv("FEEDLINE_DEVICE", "");
    int64_t number = -1;
    *meaning = AUTO;
    if (!name[0] || strcasecmp(name, "auto") == 0)
        return FDL_OK;
    if (strcasecmp(name, "host") == 0)
        *meaning = HOST;
    else if (strcasecmp(name, "opencl") == 0)
        *meaning = ANY;
    else if (strncasecmp(name, "opencl:", 7) == 0 && fdl_parse_int(name + 7, &number) &&
             number >= 0)
        *meaning = (int)FDL_MIN(number, INT32_MAX);
    else
        return fdl_fail(error, FDL_ERROR_USAGE, "%s is '%s', not auto, host, opencl or opencl:N",
                        given ? "the device" : "FEEDLINE_DEVICE", name);
    return FDL_OK;
}

fdl_status fdl_device_check_name(const char *name, fdl_error *error)
{
    return read_name(name, &(int){0}, error);
}

static int meaning_of(const char *name)
{
    int meaning = AUTO;
    read_name(name, &meaning, NULL);
    return meaning;
}

bool fdl_device_is_automatic(const char *name)
{
    return meaning_of(name) == AUTO;
}

bool fdl_device_is_host(const char *name)
{
    return meaning_of(name) == HOST;
}

const char *fdl_device_name_for_rank(const char *name, int local_rank, fdl_text *buffer)
{
    const int meaning = meaning_of(name);
    if ((meaning != AUTO && meaning != ANY) || is_inherited())
        return name;
    for (int number = 0; number < devices.count; number++) {
        if (devices.all[number] == gpu_of(local_rank)) {
            fdl_text_set(buffer, "opencl:%d", number);
            return buffer->chars;
        }
    }
    return name;
}

fdl_status fdl_device_find(const char *name, cl_device_id *device, fdl_error *error)
{
    int meaning = HOST;
    *device = NULL;
    FDL_TRY(read_name(name, &meaning, error));
    if (meaning == HOST)
        return FDL_OK;
    if (is_inherited())
        return meaning == AUTO ? FDL_OK : fail_inherited(error);
    *device = own_gpu();
    if (meaning == AUTO)
        return FDL_OK;
    if (devices.count == 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "there is no OpenCL device; install your GPU's OpenCL driver, or use the "
                        "device auto or host");
    if (meaning >= devices.count)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "there is no device opencl:%d; the last is opencl:%d", meaning,
                        devices.count - 1);
    *device = meaning >= 0 ? devices.all[meaning] : *device ? *device : devices.all[0];
    return FDL_OK;
}

void fdl_device_query(cl_device_id device, fdl_device_info *info)
{
    char name[1024] = "", platform_name[1024] = "", driver[1024] = "";
    cl_platform_id platform = NULL;
    cl_uint units = 0;
    cl_ulong memory = 0;
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
    clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof driver, driver, NULL);
    clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory, NULL);
    if (clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL) ==
        CL_SUCCESS)
        clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name, platform_name, NULL);
    *info = (fdl_device_info){sizeof *info, .gpu = is_gpu(device), .compute_units = (int)units,
                              .memory = memory};
    snprintf(info->name, sizeof info->name, "%.*s", (int)sizeof info->name - 1, name);
    snprintf(info->platform, sizeof info->platform, "%.*s", (int)sizeof info->platform - 1,
             platform_name);
    snprintf(info->driver, sizeof info->driver, "%.*s", (int)sizeof info->driver - 1, driver);
}

fdl_status fdl_device_describe(int number, fdl_device_info *info, fdl_error *error)
{
    if (is_inherited())
        return fail_inherited(error);
    if (number < 0 || number >= devices.count)
        return fdl_fail(error, FDL_END, "there is no device opencl:%d", number);
    fdl_device_info own;
    fdl_device_query(devices.all[number], &own);
    own.automatic = devices.all[number] == own_gpu();
    own.size = info->size ? FDL_MIN(info->size, sizeof own) : sizeof own;
    memcpy(info, &own, own.size);
    return FDL_OK;
}
