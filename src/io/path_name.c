#include "io/path_name.h"

#include <string.h>
#include <strings.h>

#include "core/base.h"
#include "io/remote/url.h"

const char *fdl_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool fdl_path_is_compressor_ending(const char *text)
{
    static const char *const endings[] = {".gz", ".bz2", ".xz", ".zst"};
    for (size_t i = 0; i < FDL_LENGTH(endings); i++) {
        if (strcasecmp(text, endings[i]) == 0)
            return true;
    }
    return false;
}

static bool is_ignorable_suffix(const char *rest)
{
    rest += strspn(rest, "-_0123456789");
    if (strncmp(rest, "of-", 3) == 0)
        rest += 3 + strspn(rest + 3, "0123456789");
    return *rest == '\0' || fdl_path_is_compressor_ending(rest);
}

bool fdl_path_has_ending(const char *path, const char *const *endings)
{
    fdl_text shown;
    if (fdl_path_is_url(path)) {
        shown = fdl_url_shown(path);
        path = shown.chars;
    }
    for (; *endings; endings++) {
        for (const char *at = path; (at = strcasestr(at, *endings)); at++) {
            if (is_ignorable_suffix(at + strlen(*endings)))
                return true;
        }
    }
    return false;
}
