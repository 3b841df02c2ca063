/* Tensors hold the values of samples and batches; columns say what those values will be. */
#ifndef FEEDLINE_TENSOR_H
#define FEEDLINE_TENSOR_H

#include <stddef.h>
#include <stdint.h>

#include "status.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FDL_MAX_DIMS 6
#define FDL_VARIES (-1)  /* a length, or a number of records, that is not known ahead */
#define FDL_ENDLESS (-2) /* a number of epochs or samples that has no end */

typedef enum fdl_dtype {
    FDL_UINT8,
    FDL_INT8,
    FDL_UINT16,
    FDL_INT16,
    FDL_INT32,
    FDL_INT64,
    FDL_FLOAT16,
    FDL_BFLOAT16,
    FDL_FLOAT32,
    FDL_FLOAT64,
    FDL_UINT32,
    FDL_UINT64,
    FDL_BOOL,  /* one byte, 0 or 1 */
    FDL_BYTES, /* each element is an fdl_string */
    FDL_TEXT,  /* each element is an fdl_string */
} fdl_dtype;

/* One element of an FDL_BYTES or FDL_TEXT tensor. A zero byte follows the `size` bytes. */
typedef struct fdl_string {
    const char *data;
    size_t size;
} fdl_string;

/* Where a tensor's data lies. */
typedef enum fdl_device {
    FDL_HOST,
    FDL_OPENCL, /* `data` is a cl_mem */
} fdl_device;

/* A dense array in row-major order. It views its data and owns nothing. */
typedef struct fdl_tensor {
    void *data;
    fdl_dtype dtype;
    fdl_device device;
    int ndim; /* 0 for a single value */
    int64_t shape[FDL_MAX_DIMS];
} fdl_tensor;

/* The name and type of one tensor of every sample. */
typedef struct fdl_column {
    const char *name;
    fdl_dtype dtype;
    int ndim;
    int64_t shape[FDL_MAX_DIMS]; /* FDL_VARIES where samples differ */
    const char *const *classes;  /* for a label, each class's name by number; else NULL */
    int64_t class_count;
} fdl_column;

/* These are safe from any thread. */

/* The name that pipelines use, such as "float32"; NULL if `dtype` is none. */
FDL_API const char *fdl_dtype_name(fdl_dtype dtype);

/* The bytes that one element takes. */
FDL_API size_t fdl_dtype_size(fdl_dtype dtype);

/* The number of elements. */
FDL_API int64_t fdl_tensor_count(const fdl_tensor *tensor);

/* Element `index` of a numeric host tensor, counted in row-major order. A 64-bit integer beyond
 * 2^53 is rounded. */
FDL_API double fdl_tensor_number(const fdl_tensor *tensor, int64_t index);

#ifdef __cplusplus
}
#endif
#endif
