/* Fetching memory into the CPU's cache before it is read. */
#ifndef FDL_CORE_PREFETCH_H
#define FDL_CORE_PREFETCH_H

#include <stddef.h>

#include "core/base.h"

/* Starts to fetch one cache line for each FDL_ALIGNMENT bytes of the range. */
static inline void fdl_prefetch_bytes(const void *start, size_t size)
{
    for (size_t offset = 0; offset < size; offset += FDL_ALIGNMENT)
        __builtin_prefetch((const char *)start + offset);
}

#endif
