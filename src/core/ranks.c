#include "core/ranks.h"

#include <string.h>

#include "core/base.h"
#include "core/environment.h"
#include "core/launcher.h"

enum {
    USUAL_RANKS_PER_HOST = 8, /* one for each GPU of a large server */
};

/* Used when the launcher does not say how many of its processes share the host. A guess that is too
 * high only reduces the number of workers. A guess that is too low can exhaust the host's
 * memory. */
static int guess_local_world(int world)
{
    const char *first_host = fdl_getenv("MASTER_ADDR", "");
    const bool one_host =
        strcmp(first_host, "localhost") == 0 || strncmp(first_host, "127.", 4) == 0;
    return one_host ? world : FDL_MIN(world, USUAL_RANKS_PER_HOST);
}

/* Fills in the local fields that the launcher left unknown, for a process that is `rank` of
 * `world`. It assumes that each host has consecutive ranks. */
static void complete_local_ranks(fdl_ranks *launched, int rank, int world)
{
    if (launched->local_world == 0 && launched->world > 0 && fdl_launcher_process() == 0)
        launched->local_world = 1;
    if (launched->local_world == 0) {
        launched->local_world = guess_local_world(FDL_MAX(world, launched->world));
    } else if (launched->world > 0 && world > launched->world) {
        /* Each of the launcher's processes has started several ranks, as mp.spawn does. */
        const int64_t started = FDL_DIVIDE_UP(world, launched->world);
        launched->local_world = (int)FDL_MIN(launched->local_world * started, world);
        launched->local_rank = rank % launched->local_world;
    }
    launched->local_world = FDL_MAX(launched->local_world, launched->local_rank + 1);
    if (launched->local_rank < 0)
        launched->local_rank = launched->world > world ? FDL_MAX(launched->rank, 0) : rank;
}

fdl_status fdl_ranks_choose(const fdl_options *options, fdl_ranks *ranks, fdl_error *error)
{
    *ranks = (fdl_ranks){sizeof *ranks};
    const fdl_status status = fdl_launcher_ranks(ranks, error);
    if (options->world == 0)
        FDL_TRY(status);
    const int rank = options->world ? options->rank : ranks->rank,
              world = options->world ? options->world : FDL_MAX(ranks->world, 1);
    complete_local_ranks(ranks, rank, world);
    ranks->rank = rank;
    ranks->world = world;
    if (options->local_world || options->local_rank)
        ranks->local_rank = options->local_rank;
    ranks->local_world = options->local_world
                             ? options->local_world
                             : FDL_MAX(ranks->local_world, options->local_rank + 1);
    return FDL_OK;
}
