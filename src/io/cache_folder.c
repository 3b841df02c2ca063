#include "io/cache_folder.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.h"

bool fdl_cache_folder(const char *name, fdl_error *path)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    fdl_error_set(path, "%s", cache ? cache : "");
    if (path->message[0] != '/' && home)
        fdl_error_set(path, "%s/.cache", home);
    if (path->message[0] != '/')
        return false;
    mkdir(path->message, 0700);
    fdl_error_append(path, "/feedline");
    mkdir(path->message, 0700);
    fdl_error_append(path, "/%s", name);
    mkdir(path->message, 0700);
    struct stat info;
    return stat(path->message, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid();
}
