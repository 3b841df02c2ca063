#include "core/srun.h"

#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/environment.h"
#include "core/process.h"

/* Finds this node's entry in a list such as "4(x2),3", which stands for 4, 4 and 3. */
int fdl_srun_tasks_on_this_node(void)
{
    long node = FDL_MAX(fdl_getenv_number("SLURM_NODEID"), 0);
    for (const char *entry = fdl_getenv(FDL_SRUN_LOCAL_WORLD, ""); entry;) {
        char *rest = NULL;
        const long tasks = strtol(entry, &rest, 10),
                   nodes = strncmp(rest, "(x", 2) == 0 ? strtol(rest + 2, NULL, 10) : 1;
        if (node < nodes)
            return (int)FDL_CLAMP(tasks, 0, FDL_MAX_WORLD);
        node -= FDL_MAX(nodes, 1);
        entry = strchr(rest, ',') ? strchr(rest, ',') + 1 : NULL;
    }
    return 0;
}

/* A batch script that was submitted from within a step inherits that step's variables. It can be
 * recognised by its parent's title, such as "slurmstepd: [42.batch]". In a container the parent may
 * be hidden. The sign is then that Slurm lists no other task on a node that should have several. */
static bool is_batch_script(const fdl_process *task)
{
    return strstr(fdl_process_command(task->parent).chars, ".batch") ||
           (strcmp(fdl_getenv("SLURM_GTIDS", ""), "0") == 0 && fdl_srun_tasks_on_this_node() > 1);
}

fdl_srun_task fdl_srun_classify_task(void)
{
    if (fdl_getenv_number(FDL_SRUN_RANK) != 0 || fdl_getenv_number(FDL_SRUN_WORLD) <= 1)
        return FDL_SRUN_ONE_OF_THE_TASKS;
    const pid_t id = fdl_getenv_number("SLURM_TASK_PID");
    fdl_process task = {0};
    const bool is_visible = fdl_process_describe(id, &task);
    if (is_batch_script(&task))
        return FDL_SRUN_ALONE;
    /* With --pty, task 0 gets a terminal, and the other tasks exit at once if they are shells. An
     * srun that is run from such a shell passes on SLURM_PTY_PORT, but not the terminal. */
    if (!fdl_getenv("SLURM_PTY_PORT", NULL) || (is_visible && !task.has_terminal))
        return FDL_SRUN_ONE_OF_THE_TASKS;
    return fdl_process_is_interactive_shell(id) ? FDL_SRUN_ALONE : FDL_SRUN_MAY_BE_ALONE;
}
