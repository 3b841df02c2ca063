/* Reading environment variables. An empty variable counts as one that is not set. */
#ifndef FDL_CORE_ENVIRONMENT_H
#define FDL_CORE_ENVIRONMENT_H

#include "core/text.h"

/* The variable's value, or `fallback`, which may be NULL. */
const char *fdl_getenv(const char *name, const char *fallback);

/* -1 unless the variable holds a whole number from 0 to INT32_MAX. */
int fdl_getenv_number(const char *name);

/* As fdl_getenv(), with a leading `~/` replaced by the home folder. `fallback` is not NULL. */
fdl_text fdl_getenv_path(const char *name, const char *fallback);

#endif
