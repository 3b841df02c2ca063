/* The user's cache folder, for what can always be made again. */
#ifndef FDL_IO_CACHE_FOLDER_H
#define FDL_IO_CACHE_FOLDER_H

#include <feedline/status.h>
#include <stdbool.h>

#include "core/text.h"

/* Makes $XDG_CACHE_HOME/feedline/`name`, by default under ~/.cache, and gives its path. False if
 * there is no such folder that is this user's own. */
bool fdl_cache_folder(const char *name, fdl_text *path);

#endif
