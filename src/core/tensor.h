/* Sizes, names and elements of tensors, beyond what the public header offers. */
#ifndef FDL_CORE_TENSOR_H
#define FDL_CORE_TENSOR_H

#include <feedline/tensor.h>
#include <stdbool.h>

/* By fdl_dtype, and ending with NULL. */
extern const char *const fdl_numeric_dtype_names[];

static inline bool fdl_dtype_is_string(fdl_dtype dtype)
{
    return dtype == FDL_BYTES || dtype == FDL_TEXT;
}

/* A bool counts as one. */
static inline bool fdl_dtype_is_integer(fdl_dtype dtype)
{
    return dtype <= FDL_INT64 || (dtype >= FDL_UINT32 && dtype <= FDL_BOOL);
}

/* Whether it has integers that a double would round. */
static inline bool fdl_dtype_is_long(fdl_dtype dtype)
{
    return dtype == FDL_INT64 || dtype == FDL_UINT64;
}

/* The bytes of a dense array, not counting what its strings point to. False if a length is
 * negative or the size is beyond any memory. */
bool fdl_shape_size(fdl_dtype dtype, int ndim, const int64_t *shape, size_t *size);

/* The same for a tensor that exists. */
size_t fdl_tensor_size(const fdl_tensor *tensor);

/* Reads `count` numbers of a numeric dtype. */
void fdl_numbers_load(fdl_dtype dtype, const void *from, double *to, size_t count);

/* Writes `count` numbers; integers drop the fraction, and a bool is 1 for all but 0. Returns how
 * many were written before the first that the dtype cannot hold. */
size_t fdl_numbers_store(fdl_dtype dtype, const double *from, void *to, size_t count);

/* Such as "uint8 [?, ?, 3]", for messages: `fdl_type_text(...).text`. */
typedef struct fdl_type_name {
    char text[160];
} fdl_type_name;

fdl_type_name fdl_type_text(fdl_dtype dtype, int ndim, const int64_t *shape);

static inline fdl_type_name fdl_column_type_text(const fdl_column *column)
{
    return fdl_type_text(column->dtype, column->ndim, column->shape);
}

#endif
