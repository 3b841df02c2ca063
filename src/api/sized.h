/* Reads the public structs whose first field is their own size. That field lets later versions add
 * fields at the end. */
#ifndef FDL_API_SIZED_H
#define FDL_API_SIZED_H

#include <feedline/status.h>
#include <string.h>

#include "core/base.h"

/* Copies the caller's struct into `copy`, which has this version's `size`. Fields that the caller's
 * version lacks become zero. A stated size of zero means this version's layout. Fails if the
 * caller's struct is larger and sets a field that this version lacks. */
static inline fdl_status fdl_read_sized(void *copy, size_t size, const void *given,
                                        const char *type, fdl_error *error)
{
    const size_t stated_size = *(const size_t *)given;
    for (size_t i = size; i < stated_size; i++) {
        if (stated_size > 4096 || ((const char *)given)[i]) {
            fdl_fail(error, FDL_ERROR_USAGE,
                     "%s has a wrong size, or fields that this version of Feedline lacks", type);
            return FDL_ERROR_USAGE;
        }
    }
    memset(copy, 0, size);
    memcpy(copy, given, stated_size ? FDL_MIN(stated_size, size) : size);
    return FDL_OK;
}

#endif
