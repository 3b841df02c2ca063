/* Reading the public structs that begin with their own size, so that they can grow. */
#ifndef FDL_API_SIZED_H
#define FDL_API_SIZED_H

#include <feedline/status.h>
#include <string.h>

#include "core/base.h"

/* Fields that the caller's version lacks become zero. A stated size of zero means this
 * version's layout. */
static inline fdl_status fdl_read_sized(void *ours, size_t size, const void *theirs,
                                        const char *type, fdl_error *error)
{
    const size_t stated = *(const size_t *)theirs;
    for (size_t i = size; i < stated; i++) {
        if (stated > 4096 || ((const char *)theirs)[i]) {
            fdl_fail(error, FDL_ERROR_USAGE,
                     "%s has a wrong size, or fields that this version of Feedline lacks", type);
            return FDL_ERROR_USAGE;
        }
    }
    memset(ours, 0, size);
    memcpy(ours, theirs, stated ? FDL_MIN(stated, size) : size);
    return FDL_OK;
}

#endif
