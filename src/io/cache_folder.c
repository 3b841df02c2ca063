#include "io/cache_folder.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/text.h"

bool fdl_cache_folder(const char *name, fdl_text *path)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    fdl_text_set(path, "%s", cache ? cache : "");
    if (path->chars[0] != '/' && home)
        fdl_text_set(path, "%s/.cache", home);
    if (path->chars[0] != '/')
        return false;
    mkdir(path->chars, 0700);
    fdl_text_append(path, "/feedline");
    mkdir(path->chars, 0700);
    fdl_text_append(path, "/%s", name);
    mkdir(path->chars, 0700);
    struct stat info;
    return stat(path->chars, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid();
}
