#include "faults/inject.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "device/opencl.h"

const char *const fault_names[] = {"none",      "memory", "thread", "read", "write",
                                   "full_disk", "kill",   "opencl", NULL};

static _Atomic fault armed;
static atomic_long calls_left;
static const char *_Atomic victim;

void arm_fault(fault kind, long nth)
{
    victim = NULL;
    calls_left = nth;
    armed = kind;
}

const char *disarm_fault(void)
{
    armed = FAULT_NONE;
    return victim;
}

static bool strikes(fault kind, const char *name)
{
    const fault now = armed;
    if (now == FAULT_NONE ||
        kind != (now == FAULT_FULL_DISK || now == FAULT_KILL ? FAULT_WRITE : now))
        return false;
    const long left = calls_left--;
    if (left == 0 && now == FAULT_KILL)
        raise(SIGKILL);
    if (left == 0)
        victim = name;
    if (left > 0 || (left < 0 && now != FAULT_FULL_DISK))
        return false;
    errno = kind == FAULT_MEMORY ? ENOMEM : now == FAULT_FULL_DISK ? ENOSPC : EIO;
    return true;
}

/* These functions take and return only integers and pointers, so ten words pass any of them on. */
typedef intptr_t word;
#define PARAMETERS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j
#define REAL(name) __real_##name(a, b, c, d, e, f, g, h, i, j)
#define WRAP_AS(name, kind, failure, success)                \
    word __real_##name(PARAMETERS);                          \
    word __wrap_##name(PARAMETERS);                          \
    word __wrap_##name(PARAMETERS)                           \
    {                                                        \
        return strikes(kind, #name) ? (failure) : (success); \
    }
#define WRAP(name, kind, failure) WRAP_AS(name, kind, failure, REAL(name))

/* The engine times its workers by a file in /proc, which is read too often to fail each time. */
static _Thread_local bool in_proc;

static fault kind_of_open(word path, word flags)
{
    in_proc = strncmp((const char *)path, "/proc/", strlen("/proc/")) == 0;
    return in_proc ? FAULT_NONE : flags & O_CREAT ? FAULT_WRITE : FAULT_READ;
}

/* Jansson's parser overlooks a buffer that fails to grow, so it fails only as a whole. */
static _Thread_local bool in_parser;
#define PARSING(call) (in_parser = true, a = (call), in_parser = false, a)
#define STARVED(call) (b = 0, (call), errno = ENOMEM, 0)

static word refuse_object(word code)
{
    if (code)
        *(cl_int *)code = CL_OUT_OF_RESOURCES;
    return 0;
}

/* meson.build takes the names from the lines below. */
/* clang-format off */
WRAP(malloc, in_parser ? FAULT_NONE : FAULT_MEMORY, 0)
WRAP(calloc, FAULT_MEMORY, 0)
WRAP(realloc, FAULT_MEMORY, 0)
WRAP(reallocarray, FAULT_MEMORY, 0)
WRAP(aligned_alloc, FAULT_MEMORY, 0)
WRAP(strdup, FAULT_MEMORY, 0)
WRAP(strndup, FAULT_MEMORY, 0)
WRAP(asprintf, FAULT_MEMORY, -1)
WRAP(open_memstream, FAULT_MEMORY, 0)
WRAP(mmap64, FAULT_MEMORY, -1)
WRAP_AS(json_loadb, FAULT_MEMORY, STARVED(REAL(json_loadb)), PARSING(REAL(json_loadb)))

WRAP(pthread_create, FAULT_THREAD, EAGAIN)

WRAP(open64, kind_of_open(a, b), -1)
WRAP(opendir, FAULT_READ, 0)
WRAP(readdir64, FAULT_READ, 0)
WRAP(fstat64, FAULT_READ, -1)
WRAP(read, in_proc ? FAULT_NONE : FAULT_READ, -1)
WRAP(pread64, FAULT_READ, -1)

WRAP(write, FAULT_WRITE, -1)
WRAP(pwrite64, FAULT_WRITE, -1)
WRAP(pwritev64, FAULT_WRITE, -1)
WRAP(fopen64, *(const char *)b == 'w' ? FAULT_WRITE : FAULT_NONE, 0)
WRAP(fflush, FAULT_WRITE, -1)
WRAP(ftruncate64, FAULT_WRITE, -1)
WRAP(fallocate64, FAULT_WRITE, -1)
WRAP(flock, FAULT_WRITE, -1)
WRAP(mkdir, FAULT_WRITE, -1)
WRAP(rename, FAULT_WRITE, -1)
WRAP(renameat2, FAULT_WRITE, -1)
WRAP(mdb_env_open, FAULT_WRITE, errno)
WRAP(mdb_put, FAULT_WRITE, errno)
WRAP_AS(mdb_txn_commit, FAULT_WRITE, (REAL(mdb_txn_commit), ENOSPC), REAL(mdb_txn_commit))
WRAP_AS(mdb_env_sync, FAULT_WRITE, errno, 0) /* no power is cut here, so nothing need wait */
WRAP_AS(fsync, FAULT_WRITE, -1, 0)
WRAP_AS(fdatasync, FAULT_WRITE, -1, 0)

WRAP(clCreateBuffer, FAULT_OPENCL, refuse_object(e))
WRAP(clCreateCommandQueue, FAULT_OPENCL, refuse_object(d))
WRAP(clCreateContext, FAULT_OPENCL, refuse_object(f))
WRAP(clCreateKernel, FAULT_OPENCL, refuse_object(c))
WRAP(clCreateProgramWithBinary, FAULT_OPENCL, refuse_object(g))
WRAP(clCreateProgramWithSource, FAULT_OPENCL, refuse_object(e))
WRAP(clEnqueueMapBuffer, FAULT_OPENCL, refuse_object(j))
WRAP(clBuildProgram, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clEnqueueBarrierWithWaitList, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clEnqueueCopyBuffer, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clEnqueueFillBuffer, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clEnqueueMarkerWithWaitList, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clEnqueueNDRangeKernel, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clEnqueueReadBuffer, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clEnqueueWriteBuffer, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clGetCommandQueueInfo, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clGetDeviceIDs, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clGetDeviceInfo, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clGetEventInfo, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clGetMemObjectInfo, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clGetPlatformIDs, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clGetPlatformInfo, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clGetProgramInfo, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
WRAP(clSetKernelArg, FAULT_OPENCL, CL_OUT_OF_RESOURCES)
/* A driver whose wait fails has stopped the work too. */
WRAP(clFinish, FAULT_OPENCL, (REAL(clFinish), CL_OUT_OF_RESOURCES))
WRAP(clFlush, FAULT_OPENCL, (REAL(clFlush), CL_OUT_OF_RESOURCES))
WRAP(clWaitForEvents, FAULT_OPENCL, (REAL(clWaitForEvents), CL_OUT_OF_RESOURCES))
/* clang-format on */
