/* Helpers for building error messages inside the library. */
#ifndef FDL_CORE_ERROR_H
#define FDL_CORE_ERROR_H

#include <feedline/status.h>

/* Sets the message only. Use it where there is no status, or where the status is returned
 * separately. */
#define fdl_error_set(error, ...) ((void)fdl_fail(error, FDL_OK, __VA_ARGS__))

/* Puts a prefix before the message that is already in `error`, and returns `status`. */
fdl_status fdl_fail_within(fdl_error *error, fdl_status status, const char *format, ...)
    FDL_PRINTF(3, 4);

/* Adds text to the end of the message already in `error`. */
void fdl_error_append(fdl_error *error, const char *format, ...) FDL_PRINTF(2, 3);

static inline fdl_status fdl_fail_memory(fdl_error *error)
{
    fdl_fail(error, FDL_ERROR_SYSTEM, "out of memory");
    return FDL_ERROR_SYSTEM;
}

#endif
