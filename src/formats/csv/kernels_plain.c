/* The kernels for any CPU, with vectors of 16 bytes. */
#include "formats/csv/kernels.h"

#define KERNEL static
#define KERNEL_INLINE FDL_ALWAYS_INLINE

KERNEL_INLINE uint64_t find_byte(const char *at, char byte)
{
    return fdl_bytes_find(at, byte);
}

KERNEL_INLINE uint64_t find_non_ascii(const char *at)
{
    uint64_t mask = 0;
    for (int i = 0; i < 64; i += 16)
        mask |= fdl_bytes_mask(fdl_bytes_at(at + i)) << i;
    return mask;
}

#include "formats/csv/row_loops.h"

const fdl_csv_kernels fdl_csv_kernels_c = {split_simple_rows, split_regular_rows};
