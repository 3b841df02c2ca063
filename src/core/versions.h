/* Compiles one plain C loop for each instruction set, so that the compiler can use wider vectors.
 *
 *     FDL_VERSIONED int sum(const int *numbers, size_t count) { ... }
 *     FDL_DEFINE_VERSIONS(int, sum, (const int *numbers, size_t count), return sum(numbers, count))
 *
 * defines the array `sum_versions`, which is indexed by fdl_isa. */
#ifndef FDL_CORE_VERSIONS_H
#define FDL_CORE_VERSIONS_H

#include "core/cpu.h"

#define FDL_VERSIONED static inline __attribute__((always_inline))

#ifdef __x86_64__
#define FDL_FOR_AVX2 __attribute__((target("avx2,f16c,bmi,bmi2")))
#define FDL_FOR_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,f16c,bmi,bmi2")))
#else
#define FDL_FOR_AVX2
#define FDL_FOR_AVX512
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations */
#define FDL_DEFINE_VERSIONS(result, name, parameters, statement) \
    static result name##_c parameters                            \
    {                                                            \
        statement;                                               \
    }                                                            \
    FDL_FOR_AVX2 static result name##_avx2 parameters            \
    {                                                            \
        statement;                                               \
    }                                                            \
    FDL_FOR_AVX512 static result name##_avx512 parameters        \
    {                                                            \
        statement;                                               \
    }                                                            \
    static result(*const name##_versions[]) parameters = {name##_c, name##_avx2, name##_avx512};
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
