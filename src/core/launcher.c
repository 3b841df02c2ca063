#include "core/launcher.h"

#include <stdlib.h>

#include "core/base.h"
#include "core/number.h"
#include "core/operator.h"

/* The innermost comes first: torchrun may be started by srun. SLURM_NTASKS would not do, since a
 * batch script has it too, and is one process. */
static const struct {
    const char *rank, *world, *on_this_host, *local_rank;
} launchers[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "LOCAL_RANK"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE", "SLURM_LOCALID"},
};

/* srun's count for this host is like "4(x2),3". */
static long leading_number(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

fdl_status fdl_launcher_ranks(fdl_ranks *ranks, fdl_error *error)
{
    *ranks = (fdl_ranks){0, 1, 1};
    for (size_t i = 0; i < FDL_LENGTH(launchers); i++) {
        const char *rank = getenv(launchers[i].rank), *world = getenv(launchers[i].world);
        if (!world || !world[0])
            continue;
        ranks->local_rank =
            (int)FDL_CLAMP(leading_number(launchers[i].local_rank), 0, FDL_MAX_WORLD);
        int64_t number = 0, count = 0;
        if (!fdl_parse_int(world, &count) || count < 1 || count > FDL_MAX_WORLD ||
            (rank ? !fdl_parse_int(rank, &number) : count > 1) || number < 0 || number >= count)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "%s is '%s' and %s is '%s', which is no rank in a world of up to %d",
                            launchers[i].rank, rank ? rank : "", launchers[i].world, world,
                            FDL_MAX_WORLD);
        const long on_this_host = leading_number(launchers[i].on_this_host);
        *ranks = (fdl_ranks){(int)number, (int)count, (int)FDL_CLAMP(on_this_host, 1, count),
                             ranks->local_rank};
        break;
    }
    return FDL_OK;
}
