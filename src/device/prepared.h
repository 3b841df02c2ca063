/* A context's compiled kernels, by signature: the variant, and the options that kernel.h makes of
 * its constants, shapes and attributes. The least recently used one makes room for a new one. */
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

/* NULL when out of memory, and taken when freeing. */
fdl_prepared *fdl_prepared_new(fdl_program_target target);
void fdl_prepared_free(fdl_prepared *prepared);

/* A kernel holds its arguments, so after a success no other thread borrows any until it is given
 * back. */
fdl_status fdl_prepared_borrow(fdl_prepared *prepared, const fdl_kernel *kernel,
                               const char *options, cl_kernel *compiled, fdl_error *error);
void fdl_prepared_give_back(fdl_prepared *prepared);

fdl_prepared_counts fdl_prepared_count(fdl_prepared *prepared);

#endif
