/* Reads the header of a NumPy .npy file. */
#ifndef FDL_FORMATS_NPY_H
#define FDL_FORMATS_NPY_H

#include <feedline/tensor.h>
#include <stdbool.h>

#include "io/file.h"

#define FDL_NPY_MAGIC "\x93NUMPY"

typedef struct fdl_npy {
    fdl_dtype dtype; /* FDL_TEXT is stored as UTF-32; both string types are padded with zeros */
    int ndim;
    int64_t shape[FDL_MAX_DIMS + 1];
    int64_t element_size;
    int64_t offset; /* of the data, which fills the rest of the file */
    bool big_endian, fortran_order;
} fdl_npy;

/* Error messages omit the path. */
fdl_status fdl_npy_read(const fdl_file *file, fdl_npy *npy, fdl_error *error);

/* Converts elements to this machine's byte order, in place. */
void fdl_npy_swap(const fdl_npy *npy, char *elements, size_t size);

#endif
