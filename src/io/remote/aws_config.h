/* Reads the config file of AWS's tools, for settings that have no environment variable. */
#ifndef FDL_IO_REMOTE_AWS_CONFIG_H
#define FDL_IO_REMOTE_AWS_CONFIG_H

#include <feedline/status.h>

#include "core/arena.h"

/* Finds a setting in the profile that AWS_PROFILE names, in the file that AWS_CONFIG_FILE names.
 * These variables default to `default` and ~/.aws/config. `*value` is NULL if the setting or the
 * file is missing. */
fdl_status fdl_aws_config_find(const char *name, fdl_arena *arena, const char **value,
                               fdl_error *error);

#endif
