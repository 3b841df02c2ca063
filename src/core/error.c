#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

fdl_status fdl_fail(fdl_error *error, fdl_status status, const char *format, ...)
{
    if (!error)
        return status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

fdl_status fdl_fail_within(fdl_error *error, fdl_status status, const char *format, ...)
{
    if (!error)
        return status;
    const fdl_error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    fdl_error_append(error, "%s", cause.message);
    return status;
}

void fdl_error_append(fdl_error *error, const char *format, ...)
{
    if (!error)
        return;
    const size_t used = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
    va_end(arguments);
}
