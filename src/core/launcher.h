/* A launcher, such as torchrun, mpirun or srun, starts the ranks and tells each its number through
 * environment variables. The public fdl_launcher_ranks() reads those. */
#ifndef FDL_CORE_LAUNCHER_H
#define FDL_CORE_LAUNCHER_H

#include <feedline/ranks.h>
#include <sys/types.h>

/* Finds the process that started this host's ranks. That is the nearest ancestor whose environment
 * does not have this rank's number. If no variable holds the rank, it is the parent. Returns 0 if
 * every ancestor has the number, which means that this rank is alone in a container. */
pid_t fdl_launcher_process(void);

#endif
