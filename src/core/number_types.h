/* Lists of the numeric dtypes, for the files that need a piece of code for each. */
#ifndef FDL_CORE_NUMBER_TYPES_H
#define FDL_CORE_NUMBER_TYPES_H

#include <feedline/tensor.h>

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

#endif
