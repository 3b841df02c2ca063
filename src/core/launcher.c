#include "core/launcher.h"

#include <string.h>
#include <unistd.h>

#include "core/base.h"
#include "core/environment.h"
#include "core/error.h"
#include "core/process.h"
#include "core/srun.h"

#define CHOICES                                                                                  \
    "give this process its rank and world (as options, or in RANK, WORLD_SIZE and LOCAL_RANK), " \
    "or a world of 1 for all the data"

/* The names of one launcher's variables. */
typedef struct launcher {
    const char *rank, *world, *local_rank, *local_world;
    bool also_set_by_srun; /* srun sets these too, for the MPI library of its tasks */
} launcher;

/* Inner launchers come first: torchrun may be started by mpirun, and mpirun by srun. */
static const launcher launchers[] = {
    /* torchrun, DeepSpeed, Accelerate and Lightning */
    {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
     "MV2_COMM_WORLD_LOCAL_SIZE"},
    /* Cray's mpiexec */
    {"PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", true},
    /* Hydra, which is the mpiexec of MPICH and Intel MPI; and the same with -pmi-port */
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", true},
    {"PMI_ID", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    /* PMIx reveals the world size only through its own library */
    {"PMIX_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", true},
    {FDL_SRUN_RANK, FDL_SRUN_WORLD, FDL_SRUN_LOCAL_RANK, FDL_SRUN_LOCAL_WORLD},
};

static const launcher *const torchrun = &launchers[0];
static const launcher *const srun = &launchers[FDL_LENGTH(launchers) - 1];

static bool is_set(const char *variable)
{
    return fdl_getenv(variable, NULL) != NULL;
}

/* Whether two launchers give the same rank, and do not give different world sizes. */
static bool agrees(const launcher *first, const launcher *second)
{
    return is_set(first->rank) &&
           fdl_getenv_number(first->rank) == fdl_getenv_number(second->rank) &&
           (!is_set(first->world) || !is_set(second->world) ||
            fdl_getenv_number(first->world) == fdl_getenv_number(second->world));
}

static bool is_present(const launcher *candidate)
{
    if (candidate == srun)
        return is_set(srun->world) && fdl_srun_classify_task() != FDL_SRUN_ALONE;
    if (candidate == torchrun) /* RANK alone is too common a name to rely on */
        return is_set(torchrun->world);
    if (candidate->also_set_by_srun && is_set(srun->world) && agrees(candidate, srun) &&
        !is_set("MPI_LOCALRANKID"))
        return false;
    /* Open MPI sets PMIX_RANK in a program that was started without mpirun. */
    if (strcmp(candidate->rank, "PMIX_RANK") == 0 &&
        strcmp(fdl_getenv("OMPI_MCA_ess", ""), "singleton") == 0)
        return false;
    return is_set(candidate->rank);
}

/* The first launcher from `start` on whose variables are present, or NULL if there is none. */
static const launcher *find_launcher(const launcher *start)
{
    for (const launcher *candidate = start; candidate <= srun; candidate++) {
        if (is_present(candidate))
            return candidate;
    }
    return NULL;
}

/* Fills in the local fields that are still unknown. */
static void read_local(const launcher *from, fdl_ranks *ranks)
{
    if (ranks->local_rank < 0)
        ranks->local_rank = FDL_MIN(fdl_getenv_number(from->local_rank), FDL_MAX_WORLD - 1);
    int count = from == srun ? fdl_srun_tasks_on_this_node() : fdl_getenv_number(from->local_world);
    if (from == torchrun && count <= 0 && is_set(torchrun->world))
        count = fdl_getenv_number("LOCAL_SIZE"); /* DeepSpeed's */
    if (ranks->local_world == 0)
        ranks->local_world = FDL_CLAMP(count, 0, FDL_MAX_WORLD);
}

/* Fails if the inner launcher's variables may be stale. A launcher that really runs inside another
 * one also sets a local rank. Without a local rank, the variables may be left over from something
 * else, and a world size that is too small would give several processes the same data. */
static fdl_status check_not_stale(const launcher *inner, int world, fdl_error *error)
{
    if (is_set(inner->local_rank))
        return FDL_OK;
    for (const launcher *outer = inner; (outer = find_launcher(outer + 1));) {
        if (fdl_getenv_number(outer->world) > world &&
            (outer != srun || fdl_srun_classify_task() == FDL_SRUN_ONE_OF_THE_TASKS))
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "%s is %d, but %s is %d; unset the one that is left over, or " CHOICES,
                            inner->world, world, outer->world, fdl_getenv_number(outer->world));
    }
    return FDL_OK;
}

static fdl_status read_global(const launcher *from, fdl_ranks *ranks, fdl_error *error)
{
    ranks->rank = -1;
    if (!is_set(from->world))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "%s is set, but its launcher does not say how many ranks there are; %s",
                        from->rank, CHOICES);
    const int world = fdl_getenv_number(from->world);
    const int rank = world == 1 && !is_set(from->rank) ? 0 : fdl_getenv_number(from->rank);
    ranks->world = FDL_CLAMP(world, 0, FDL_MAX_WORLD);
    if (world > FDL_MAX_WORLD || rank < 0 || rank >= world)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "%s is '%s' and %s is '%s', which is no rank in a world of up to %d",
                        from->rank, fdl_getenv(from->rank, ""), from->world,
                        fdl_getenv(from->world, ""), FDL_MAX_WORLD);
    if (from == srun && fdl_srun_classify_task() == FDL_SRUN_MAY_BE_ALONE)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "this is task 0 of %d under srun --pty, where the other tasks may not be "
                        "running; start the ranks with srun without --pty, or " CHOICES,
                        world);
    FDL_TRY(check_not_stale(from, world, error));
    ranks->rank = rank;
    return FDL_OK;
}

fdl_status fdl_launcher_ranks(fdl_ranks *ranks, fdl_error *error)
{
    fdl_ranks found = {.local_rank = -1};
    const launcher *innermost = find_launcher(launchers);
    const fdl_status status = innermost ? read_global(innermost, &found, error) : FDL_OK;
    read_local(torchrun, &found); /* Lightning's ddp_spawn sets LOCAL_RANK and nothing else */
    /* A script may have copied only the rank and the world size from its launcher. So take missing
     * local fields from any outer launcher that agrees. */
    for (const launcher *from = innermost; from; from = find_launcher(from + 1)) {
        if (from == innermost || agrees(innermost, from))
            read_local(from, &found);
    }
    found.size = ranks->size ? FDL_MIN(ranks->size, sizeof found) : sizeof found;
    memcpy(ranks, &found, found.size);
    return status;
}

pid_t fdl_launcher_process(void)
{
    const launcher *innermost = find_launcher(launchers);
    if (!innermost || !is_set(innermost->rank))
        return getppid();
    pid_t id = getppid();
    fdl_process ancestor;
    while (id > 0 &&
           fdl_process_started_with(id, innermost->rank, fdl_getenv(innermost->rank, "")) &&
           fdl_process_describe(id, &ancestor))
        id = ancestor.parent;
    return id;
}
