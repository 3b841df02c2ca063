#include "formats/csv/kernels.h"

const fdl_csv_kernels *fdl_csv_kernels_for(fdl_isa isa)
{
#ifdef __x86_64__
    if (isa >= FDL_ISA_AVX2)
        return isa >= FDL_ISA_AVX512 ? &fdl_csv_kernels_avx512 : &fdl_csv_kernels_avx2;
#endif
    return &fdl_csv_kernels_c;
}

bool fdl_simple_rows_clean(fdl_simple_rows *rows)
{
    fdl_string *const end = rows->cells + rows->count * rows->width;
    for (fdl_string *last = rows->cells + rows->width - 1; rows->has_cr && last < end;
         last += rows->width)
        last->size -= last->size > 0 && last->data[last->size - 1] == '\r';
    size_t any_quoted = 0;
    for (fdl_string *cell = rows->cells; rows->has_quotes && cell < end; cell++) {
        const size_t quoted = cell->data[0] == '"';
        *cell = (fdl_string){cell->data + quoted, cell->size - 2 * quoted};
        any_quoted |= quoted;
    }
    return any_quoted;
}
