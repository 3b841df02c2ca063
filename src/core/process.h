/* What /proc says about other processes. */
#ifndef FDL_CORE_PROCESS_H
#define FDL_CORE_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

#include "core/text.h"

typedef struct fdl_process {
    pid_t parent; /* 0 for the first process of the host or of a container */
    bool has_terminal;
} fdl_process;

/* False if there is no such process, or it is hidden from this one. */
bool fdl_process_describe(pid_t id, fdl_process *process);

/* Its arguments or its title, each followed by a zero byte. Empty if they cannot be read. */
fdl_text fdl_process_command(pid_t id);

/* Whether it is a shell that was given no script and no command. */
bool fdl_process_is_interactive_shell(pid_t id);

/* Whether it was started with this variable at this value. False if that cannot be read. */
bool fdl_process_started_with(pid_t id, const char *name, const char *value);

#endif
