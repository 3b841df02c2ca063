/* Converts arrays of numbers from one dtype to another, with the CPU's vectors. */
#ifndef FDL_CORE_CONVERT_H
#define FDL_CORE_CONVERT_H

#include <feedline/tensor.h>

#include "core/cpu.h"

/* Gives what fdl_numbers_load() and then fdl_numbers_store() would, except that 64-bit integers
 * stay exact. The dtypes must differ. Returns the index of the first number that does not fit, or
 * else `count`. The rest of `to` is then undefined. */
size_t fdl_convert(fdl_isa isa, fdl_dtype from_dtype, const void *from, fdl_dtype to_dtype,
                   void *to, size_t count);

#endif
