#include "core/environment.h"

#include <stdlib.h>
#include <string.h>

#include "core/number.h"

const char *fdl_getenv(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && value[0] ? value : fallback;
}

int fdl_getenv_number(const char *name)
{
    int64_t number = -1;
    const bool valid = fdl_parse_int(fdl_getenv(name, ""), &number);
    return valid && number >= 0 && number <= INT32_MAX ? (int)number : -1;
}

fdl_text fdl_getenv_path(const char *name, const char *fallback)
{
    const char *value = fdl_getenv(name, fallback);
    const bool in_home = strncmp(value, "~/", 2) == 0;
    fdl_text path;
    fdl_text_set(&path, "%s%s", in_home ? fdl_getenv("HOME", "") : "", value + in_home);
    return path;
}
