/* XXH3 for large inputs. Every instruction set gives the same values. */
#ifndef FDL_CORE_HASH_H
#define FDL_CORE_HASH_H

/* On x86-64, this xxHash header redirects the XXH3 functions to the CPU's widest vector version. */
#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

#endif
