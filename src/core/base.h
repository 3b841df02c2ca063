/* Arithmetic that C lacks. The macros evaluate their arguments more than once. */
#ifndef FDL_CORE_BASE_H
#define FDL_CORE_BASE_H

#define FDL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FDL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define FDL_CLAMP(value, low, high) FDL_MIN(FDL_MAX(value, low), high)
#define FDL_DIVIDE_UP(value, divisor) (((value) + (divisor)-1) / (divisor))
#define FDL_ROUND_UP(value, multiple) (FDL_DIVIDE_UP(value, multiple) * (multiple))
#define FDL_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define FDL_ALIGNMENT 64 /* a cache line, and the widest vector */

#endif
