#include "core/cpu.h"

#include <stddef.h>

const char *const fdl_isa_names[] = {"c", "avx2", "avx512", NULL};

fdl_isa fdl_cpu_isa(void)
{
#ifdef __x86_64__
    /* Every CPU with AVX2 has F16C, which not every compiler can ask about. */
    if (__builtin_cpu_supports("avx512bw"))
        return FDL_ISA_AVX512;
    if (__builtin_cpu_supports("avx2"))
        return FDL_ISA_AVX2;
#endif
    return FDL_ISA_C;
}
