#include "core/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"

static fdl_text path_of(pid_t id, const char *name)
{
    fdl_text path;
    fdl_text_set(&path, "/proc/%d/%s", (int)id, name);
    return path;
}

bool fdl_process_describe(pid_t id, fdl_process *process)
{
    /* "id (name) state parent group session terminal ...", where the name may hold any character */
    const fdl_text status = fdl_text_read(path_of(id, "stat").chars);
    const char *fields = strrchr(status.chars, ')');
    int parent = 0, terminal = 0;
    if (!fields || sscanf(fields, ") %*c %d %*d %*d %d", &parent, &terminal) != 2)
        return false;
    *process = (fdl_process){parent, terminal != 0};
    return true;
}

fdl_text fdl_process_command(pid_t id)
{
    return fdl_text_read(path_of(id, "cmdline").chars);
}

bool fdl_process_is_interactive_shell(pid_t id)
{
    static const char *const shells[] = {"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"};
    const fdl_text arguments = fdl_process_command(id);
    const char *end = arguments.chars + sizeof arguments.chars;
    for (const char *argument = strchr(arguments.chars, '\0') + 1; argument < end && argument[0];
         argument = strchr(argument, '\0') + 1) {
        if (argument[0] != '-')
            return false;
    }
    for (size_t i = 0; i < FDL_LENGTH(shells); i++) {
        if (strcmp(basename(arguments.chars), shells[i]) == 0)
            return true;
    }
    return false;
}

bool fdl_process_started_with(pid_t id, const char *name, const char *value)
{
    FILE *file = fopen(path_of(id, "environ").chars, "re");
    if (!file)
        return false;
    fdl_text wanted;
    fdl_text_set(&wanted, "%s=%s", name, value);
    char *entry = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getdelim(&entry, &capacity, '\0', file) > 0)
        found = strcmp(entry, wanted.chars) == 0;
    free(entry);
    fclose(file);
    return found;
}
