/* Internal helpers for the sizes, type names and elements of tensors. */
#ifndef FDL_CORE_TENSOR_H
#define FDL_CORE_TENSOR_H

#include <feedline/tensor.h>
#include <stdbool.h>

/* Indexed by fdl_dtype, and terminated by NULL. */
extern const char *const fdl_numeric_dtype_names[];

static inline bool fdl_dtype_is_string(fdl_dtype dtype)
{
    return dtype == FDL_BYTES || dtype == FDL_TEXT;
}

/* FDL_BOOL counts as an integer type. */
static inline bool fdl_dtype_is_integer(fdl_dtype dtype)
{
    return dtype <= FDL_INT64 || (dtype >= FDL_UINT32 && dtype <= FDL_BOOL);
}

/* Whether it is a 64-bit integer type, whose values a double cannot always hold exactly. */
static inline bool fdl_dtype_is_64_bit_integer(fdl_dtype dtype)
{
    return dtype == FDL_INT64 || dtype == FDL_UINT64;
}

/* Computes the bytes of a dense array, not counting the data that its strings point to. Returns
 * false if a length is negative, or if the size is impossibly large. */
bool fdl_shape_size(fdl_dtype dtype, int ndim, const int64_t *shape, size_t *size);

/* The same for an existing tensor, whose shape is known to be valid. */
size_t fdl_tensor_size(const fdl_tensor *tensor);

/* Converts `count` numbers of a numeric dtype to doubles. */
void fdl_numbers_load(fdl_dtype dtype, const void *from, double *to, size_t count);

/* Converts `count` doubles to the dtype. Integers drop the fraction, and any non-zero number
 * becomes true. Stops at the first number that the dtype cannot hold, and returns how many were
 * written before it. */
size_t fdl_numbers_store(fdl_dtype dtype, const double *from, void *to, size_t count);

/* A type as text for messages, such as "uint8 [?, ?, 3]". Use it as `fdl_type_text(...).text`. */
typedef struct fdl_type_name {
    char text[160];
} fdl_type_name;

fdl_type_name fdl_type_text(fdl_dtype dtype, int ndim, const int64_t *shape);

static inline fdl_type_name fdl_column_type_text(const fdl_column *column)
{
    return fdl_type_text(column->dtype, column->ndim, column->shape);
}

#endif
