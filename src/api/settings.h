/* What a run uses: the caller's options, then the environment, then the defaults. */
#ifndef FDL_API_SETTINGS_H
#define FDL_API_SETTINGS_H

#include "engine/run/tree.h"

typedef struct fdl_settings {
    fdl_options options; /* as given or zeroed, with what the environment adds */
    fdl_run run;
    fdl_tree_settings tree;
} fdl_settings;

/* `given` may be NULL. */
fdl_status fdl_settings_resolve(const fdl_options *given, fdl_settings *settings, fdl_error *error);

#endif
