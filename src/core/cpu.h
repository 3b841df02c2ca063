/* What this process may use of the machine's CPUs. */
#ifndef FDL_CORE_CPU_H
#define FDL_CORE_CPU_H

typedef enum fdl_isa {
    FDL_ISA_C,
    FDL_ISA_AVX2, /* with F16C */
    FDL_ISA_AVX512,
} fdl_isa;

/* By fdl_isa, and ending with NULL. */
extern const char *const fdl_isa_names[];

/* The highest instruction set that this CPU runs. */
fdl_isa fdl_cpu_isa(void);

#endif
