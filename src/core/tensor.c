#include "core/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/number_types.h"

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
