/* The ranks that torchrun, Open MPI and srun announce through the environment. */
#ifndef FDL_CORE_LAUNCHER_H
#define FDL_CORE_LAUNCHER_H

#include <feedline/status.h>

typedef struct fdl_ranks {
    int rank, world;
    int on_this_host, local_rank;
} fdl_ranks;

/* Without a launcher, there is one rank. A failure still gives the local rank, since Lightning
 * announces that and no other. */
fdl_status fdl_launcher_ranks(fdl_ranks *ranks, fdl_error *error);

#endif
