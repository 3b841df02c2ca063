#include "io/remote/aws_config.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "core/environment.h"
#include "core/error.h"
#include "core/text.h"

/* A profile's section is `[profile NAME]`, or just `[default]`. */
static bool starts_profile(const char *line, const char *profile)
{
    char name[256] = "default";
    return (strncmp(line, "[default]", strlen("[default]")) == 0 ||
            sscanf(line, "[profile %255[^]]", name) == 1) &&
           strcmp(name, profile) == 0;
}

fdl_status fdl_aws_config_find(const char *name, fdl_arena *arena, const char **value,
                               fdl_error *error)
{
    *value = NULL;
    const fdl_text path = fdl_getenv_path("AWS_CONFIG_FILE", "~/.aws/config");
    const char *profile = fdl_getenv("AWS_PROFILE", fdl_getenv("AWS_DEFAULT_PROFILE", "default"));
    FILE *file = fopen(path.chars, "re");
    if (!file)
        return errno == ENOMEM ? fdl_fail_memory(error) : FDL_OK;

    char line[1024], key[64], found[64] = "";
    for (bool in_profile = false; fgets(line, sizeof line, file);) {
        char text[sizeof found];
        if (line[0] == '[')
            in_profile = starts_profile(line, profile);
        else if (in_profile && sscanf(line, " %63[^= \t] = %63s", key, text) == 2 &&
                 strcmp(key, name) == 0)
            memcpy(found, text, sizeof found);
    }
    fclose(file);
    *value = found[0] ? fdl_arena_text(arena, found) : NULL;
    return *value || !found[0] ? FDL_OK : fdl_fail_memory(error);
}
