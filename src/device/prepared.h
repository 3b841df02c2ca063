/* A cache of a context's compiled kernels. The key is a signature: the variant, and the compiler
 * options that kernel.h makes of its constants, shapes and attributes. When the cache is full, the
 * least recently used kernel is evicted. */
#ifndef FDL_DEVICE_PREPARED_H
#define FDL_DEVICE_PREPARED_H

#include "device/program.h"

#define FDL_MAX_PREPARED 64

typedef struct fdl_prepared fdl_prepared;

typedef struct fdl_prepared_counts {
    int64_t hits;
    int64_t compiled, loaded; /* programs: from source, and from a stored binary */
    int held;
} fdl_prepared_counts;

/* The first returns NULL when out of memory, and the second takes NULL. */
fdl_prepared *fdl_prepared_new(fdl_program_target target);
void fdl_prepared_free(fdl_prepared *prepared);

/* An OpenCL kernel stores its arguments, so only one thread may use it at a time. After a
 * success, no other thread can acquire any kernel until the caller releases this one. */
fdl_status fdl_prepared_acquire(fdl_prepared *prepared, const fdl_kernel *kernel,
                                const char *options, cl_kernel *compiled, fdl_error *error);
void fdl_prepared_release(fdl_prepared *prepared);

fdl_prepared_counts fdl_prepared_count(fdl_prepared *prepared);

#endif
