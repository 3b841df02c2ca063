/* Works out a run's settings. The caller's options come first, then environment variables, then the
 * defaults. */
#ifndef FDL_API_SETTINGS_H
#define FDL_API_SETTINGS_H

#include "engine/run/tree.h"

typedef struct fdl_settings {
    fdl_options options; /* the caller's options, completed from the environment */
    fdl_run run;
    fdl_tree_settings tree;
} fdl_settings;

/* `given` may be NULL. */
fdl_status fdl_settings_resolve(const fdl_options *given, fdl_settings *settings, fdl_error *error);

#endif
