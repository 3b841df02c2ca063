/* Reads environment variables. An empty variable is treated as unset. */
#ifndef FDL_CORE_ENVIRONMENT_H
#define FDL_CORE_ENVIRONMENT_H

#include "core/text.h"

/* The variable's value, or `fallback` if it is unset. `fallback` may be NULL. */
const char *fdl_getenv(const char *name, const char *fallback);

/* The variable's value if that is an integer from 0 to INT32_MAX, and otherwise -1. */
int fdl_getenv_number(const char *name);

/* Like fdl_getenv(), but expands a leading `~/` to the home folder. `fallback` must not be NULL. */
fdl_text fdl_getenv_path(const char *name, const char *fallback);

#endif
