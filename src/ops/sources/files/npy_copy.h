/* A copy in C's order of NumPy files in Fortran's order, for rows that are too many to keep in
 * memory. A scattered row is then one read, and not one for each element.
 *
 * The copy lies in the disk cache, where ranks and later runs find it. It is made once scattered
 * reads have taken about as long as making it will. So a short run, or one that reads chunks
 * in stored order, makes none. After any failure, the rows are read from the files themselves. */
#ifndef FDL_OPS_SOURCES_FILES_NPY_COPY_H
#define FDL_OPS_SOURCES_FILES_NPY_COPY_H

#include "io/disk_cache.h"
#include "ops/sources/files/read_context.h"

typedef struct fdl_npy_copy fdl_npy_copy;

/* The files must be as fdl_npy_read_rows() needs them. `*copy` is left NULL if the cache has no
 * room for them. */
fdl_status fdl_npy_copy_open(fdl_npy_copy **copy, const fdl_record_files *files, fdl_error *error);

/* Accepts NULL. */
void fdl_npy_copy_close(fdl_npy_copy *copy);

/* Like fdl_npy_read_rows(), but uses the copy. That may be NULL. */
fdl_status fdl_npy_copy_read(fdl_npy_copy *copy, fdl_read_context *context, const int64_t *records,
                             int64_t count, char *to, fdl_error *error);

#endif
