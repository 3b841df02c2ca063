/* Lines on standard error, which the library writes only where it is asked for them. */
#ifndef FDL_CORE_LOG_H
#define FDL_CORE_LOG_H

#include <feedline/status.h>

typedef enum fdl_log_level {
    FDL_LOG_OFF,
    FDL_LOG_WARNING,
    FDL_LOG_INFO,
    FDL_LOG_DEBUG,
} fdl_log_level;

extern const char *const fdl_log_level_names[]; /* ends with NULL */

/* What FEEDLINE_LOG asks for, or else the program. */
fdl_log_level fdl_log_wanted(void);

/* Writes one line if `level` is no finer than `wanted`. Safe from any thread. */
void fdl_log(fdl_log_level wanted, fdl_log_level level, const char *format, ...) FDL_PRINTF(3, 4);

#endif
