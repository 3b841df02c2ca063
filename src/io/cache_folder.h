/* The user's cache folder, for what can always be made again. */
#ifndef FDL_IO_CACHE_FOLDER_H
#define FDL_IO_CACHE_FOLDER_H

#include <feedline/status.h>

#include "core/text.h"

/* Makes $XDG_CACHE_HOME/feedline/`name`, by default under ~/.cache, and gives its path. If that
 * variable is not set and the home folder cannot be written, as in many containers and batch jobs,
 * it makes feedline-UID/`name` in the folder for temporary files. */
fdl_status fdl_cache_folder(const char *name, fdl_text *path, fdl_error *error);

#endif
