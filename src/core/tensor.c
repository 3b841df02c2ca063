#include "core/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/half.h"

#define AS_IS(value) (value)
#define NONZERO(value) ((value) != 0)

/* Each row has the dtype, its C type, and the nearest numbers below and above its range. */
#define INTEGER_TYPES(X)                          \
    X(FDL_UINT8, uint8_t, -1, 0x1p8)              \
    X(FDL_INT8, int8_t, -0x1p7 - 1, 0x1p7)        \
    X(FDL_UINT16, uint16_t, -1, 0x1p16)           \
    X(FDL_INT16, int16_t, -0x1p15 - 1, 0x1p15)    \
    X(FDL_INT32, int32_t, -0x1p31 - 1, 0x1p31)    \
    X(FDL_UINT32, uint32_t, -1, 0x1p32)           \
    X(FDL_INT64, int64_t, -0x1p63 - 2048, 0x1p63) \
    X(FDL_UINT64, uint64_t, -1, 0x1p64)

/* Each row has the dtype, its C type, and the functions that convert from and to that type. */
#define FLOAT_TYPES(X)                                            \
    X(FDL_FLOAT16, uint16_t, fdl_from_float16, fdl_to_float16)    \
    X(FDL_BFLOAT16, uint16_t, fdl_from_bfloat16, fdl_to_bfloat16) \
    X(FDL_FLOAT32, float, AS_IS, AS_IS)                           \
    X(FDL_FLOAT64, double, AS_IS, AS_IS)

const char *const fdl_numeric_dtype_names[] = {
    "uint8",    "int8",    "uint16",  "int16",  "int32",  "int64", "float16",
    "bfloat16", "float32", "float64", "uint32", "uint64", "bool",  NULL,
};

const char *fdl_dtype_name(fdl_dtype dtype)
{
    if (fdl_dtype_is_string(dtype))
        return dtype == FDL_TEXT ? "text" : "bytes";
    return (unsigned)dtype <= FDL_BOOL ? fdl_numeric_dtype_names[dtype] : NULL;
}

size_t fdl_dtype_size(fdl_dtype dtype)
{
#define SIZE(name, type, ...) [name] = sizeof(type),
    static const uint8_t sizes[] = {[FDL_BOOL] = 1, INTEGER_TYPES(SIZE) FLOAT_TYPES(SIZE)};
    return (unsigned)dtype <= FDL_BOOL ? sizes[dtype] : sizeof(fdl_string);
}

int64_t fdl_tensor_count(const fdl_tensor *tensor)
{
    int64_t count = 1;
    for (int i = 0; i < tensor->ndim; i++)
        count *= tensor->shape[i];
    return count;
}

size_t fdl_tensor_size(const fdl_tensor *tensor)
{
    return (size_t)fdl_tensor_count(tensor) * fdl_dtype_size(tensor->dtype);
}

bool fdl_shape_size(fdl_dtype dtype, int ndim, const int64_t *shape, size_t *size)
{
    *size = fdl_dtype_size(dtype);
    for (int i = 0; i < ndim; i++) {
        if (shape[i] < 0 || __builtin_mul_overflow(*size, shape[i], size) || *size >> 56)
            return false;
    }
    return true;
}

double fdl_tensor_number(const fdl_tensor *tensor, int64_t index)
{
    double number = NAN;
    const char *element = (char *)tensor->data + (size_t)index * fdl_dtype_size(tensor->dtype);
    fdl_numbers_load(tensor->dtype, element, &number, 1);
    return number;
}

#define LOAD_FLOATS(name, type, widen, ...)                 \
    case name:                                              \
        for (size_t i = 0; i < count; i++)                  \
            to[i] = (double)widen(((const type *)from)[i]); \
        break;
#define LOAD_INTEGERS(name, type, ...) LOAD_FLOATS(name, type, AS_IS, )

void fdl_numbers_load(fdl_dtype dtype, const void *from, double *to, size_t count)
{
    switch (dtype) {
        INTEGER_TYPES(LOAD_INTEGERS)
        FLOAT_TYPES(LOAD_FLOATS)
        LOAD_FLOATS(FDL_BOOL, uint8_t, NONZERO, )
    default:
        break;
    }
}

#define STORE_INTEGERS(name, type, below, above)                         \
    case name:                                                           \
        for (; i < count && from[i] > (below) && from[i] < (above); i++) \
            ((type *)to)[i] = (type)from[i];                             \
        break;
#define STORE_FLOATS(name, type, widen, narrow)                   \
    case name:                                                    \
        for (; i < count; i++) {                                  \
            ((type *)to)[i] = narrow(from[i]);                    \
            if (isinf(widen(((type *)to)[i])) && !isinf(from[i])) \
                break;                                            \
        }                                                         \
        break;

size_t fdl_numbers_store(fdl_dtype dtype, const double *from, void *to, size_t count)
{
    size_t i = 0;
    switch (dtype) {
        INTEGER_TYPES(STORE_INTEGERS)
        FLOAT_TYPES(STORE_FLOATS) /* NOLINT(bugprone-narrowing-conversions): that is the job */
    case FDL_BOOL:
        for (; i < count && !isnan(from[i]); i++)
            ((uint8_t *)to)[i] = NONZERO(from[i]);
        break;
    default:
        break;
    }
    return i;
}

fdl_type_name fdl_type_text(fdl_dtype dtype, int ndim, const int64_t *shape)
{
    fdl_type_name name;
    char *end = name.text + sprintf(name.text, "%s", fdl_dtype_name(dtype));
    for (int i = 0; i < ndim; i++) {
        end += sprintf(end, i == 0 ? " [" : ", ");
        end += shape[i] == FDL_VARIES ? sprintf(end, "?") : sprintf(end, "%" PRId64, shape[i]);
    }
    if (ndim > 0)
        sprintf(end, "]");
    return name;
}
