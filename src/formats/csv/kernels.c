/* The choice of kernels, and those for any CPU, with vectors of 16 bytes. */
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

const fdl_csv_kernels fdl_csv_kernels_c = {split_simple_rows};

const fdl_csv_kernels *fdl_csv_kernels_for(fdl_isa isa)
{
#ifdef __x86_64__
    if (isa >= FDL_ISA_AVX2)
        return isa >= FDL_ISA_AVX512 ? &fdl_csv_kernels_avx512 : &fdl_csv_kernels_avx2;
#endif
    return &fdl_csv_kernels_c;
}

void fdl_simple_rows_clean(fdl_simple_rows *rows)
{
    fdl_string *const end = rows->cells + rows->count * rows->width;
    for (fdl_string *last = rows->cells + rows->width - 1; rows->has_cr && last < end;
         last += rows->width)
        last->size -= last->size > 0 && last->data[last->size - 1] == '\r';
    for (fdl_string *cell = rows->cells; rows->has_quotes && cell < end; cell++) {
        const size_t quoted = cell->data[0] == '"';
        *cell = (fdl_string){cell->data + quoted, cell->size - 2 * quoted};
    }
}
