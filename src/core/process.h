/* Reads information about other processes from /proc. */
#ifndef FDL_CORE_PROCESS_H
#define FDL_CORE_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

#include "core/text.h"

typedef struct fdl_process {
    pid_t parent; /* 0 for the first process of the host or of a container */
    bool has_terminal;
} fdl_process;

/* Returns false if the process does not exist, or is not visible to this process. */
bool fdl_process_describe(pid_t id, fdl_process *process);

/* The process's arguments or title, each followed by a zero byte. Empty if they cannot be read. */
fdl_text fdl_process_command(pid_t id);

/* Whether the process is a shell that was given no script and no command. */
bool fdl_process_is_interactive_shell(pid_t id);

/* Whether the process was started with the environment variable `name` set to `value`. False if its
 * environment cannot be read. */
bool fdl_process_started_with(pid_t id, const char *name, const char *value);

#endif
