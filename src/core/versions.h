/* Compiles functions for an instruction set of fdl_isa. That is done by attribute, not by flag, so
 * that nothing else in the library can pick up those instructions.
 *
 * One plain C loop can be compiled for each set, so that the compiler can use wider vectors:
 *
 *     FDL_VERSIONED int sum(const int *numbers, size_t count) { ... }
 *     FDL_DEFINE_VERSIONS(int, sum, (const int *numbers, size_t count), return sum(numbers, count))
 *
 * defines the array `sum_versions`, which is indexed by fdl_isa. */
#ifndef FDL_CORE_VERSIONS_H
#define FDL_CORE_VERSIONS_H

#include "core/cpu.h"

#define FDL_VERSIONED static inline __attribute__((always_inline))

/* fdl_cpu_isa() must report a set only if the CPU has all of its extensions. */
#ifdef __x86_64__
#define FDL_AVX2 __attribute__((target("avx2,f16c,bmi,bmi2,movbe,popcnt")))
#define FDL_AVX512                                                         \
    __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi," \
                          "avx512vbmi2,avx512vnni,f16c,bmi,bmi2,movbe,popcnt")))
#else
#define FDL_AVX2
#define FDL_AVX512
#endif

/* Compiled anew at each call, so that constant arguments unroll its loops and drop its branches. */
#define FDL_AVX2_INLINE FDL_AVX2 FDL_VERSIONED
#define FDL_AVX512_INLINE FDL_AVX512 FDL_VERSIONED

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations */
#define FDL_DEFINE_VERSIONS(result, name, parameters, statement) \
    static result name##_c parameters                            \
    {                                                            \
        statement;                                               \
    }                                                            \
    FDL_AVX2 static result name##_avx2 parameters                \
    {                                                            \
        statement;                                               \
    }                                                            \
    FDL_AVX512 static result name##_avx512 parameters            \
    {                                                            \
        statement;                                               \
    }                                                            \
    static result(*const name##_versions[]) parameters = {name##_c, name##_avx2, name##_avx512};
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
