/* Reads this process's rank from the environment variables that a launcher, such as torchrun,
 * sets. */
#ifndef FEEDLINE_RANKS_H
#define FEEDLINE_RANKS_H

#include <stddef.h>

#include "status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdl_ranks {
    size_t size;     /* sizeof(fdl_ranks), which the caller sets */
    int rank, world; /* both are 0 if no launcher started this process as a rank */
    int local_rank;  /* among the ranks on this host; -1 if the launcher does not say */
    int local_world; /* how many ranks are on this host; 0 if the launcher does not say */
} fdl_ranks;

/* Gets the ranks that an iterator uses when its option `world` is 0. Fails if the variables are
 * incomplete or contradict each other. `rank` is then -1, and the other fields hold what is known.
 * Safe from any thread, as long as no other thread changes the environment. */
FDL_API fdl_status fdl_launcher_ranks(fdl_ranks *ranks, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
