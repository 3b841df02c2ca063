/* Making one of the library's calls fail. The linker sends them through inject.c. */
#ifndef FDL_TESTS_INJECT_H
#define FDL_TESTS_INJECT_H

typedef enum fault {
    FAULT_NONE,
    FAULT_MEMORY,
    FAULT_THREAD,
    FAULT_READ,
    FAULT_WRITE,
    FAULT_FULL_DISK, /* that write, and all after it */
    FAULT_KILL,      /* the process dies in that write */
    FAULT_OPENCL,
} fault;

/* By fault, and ending with NULL. */
extern const char *const fault_names[];

/* Call number `nth` of that kind will fail, counted from 0. */
void arm_fault(fault kind, long nth);

/* The name of the function that failed, or NULL if there were fewer calls. */
const char *disarm_fault(void);

#endif
