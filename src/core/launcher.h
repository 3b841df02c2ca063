/* Launchers announce ranks through the environment; fdl_launcher_ranks() is the public part. */
#ifndef FDL_CORE_LAUNCHER_H
#define FDL_CORE_LAUNCHER_H

#include <feedline/ranks.h>
#include <sys/types.h>

/* The process that started this host's ranks: the nearest ancestor that does not have this rank's
 * number itself, or the parent if no variable holds that number. 0 if every ancestor has it, which
 * means that this rank has a container to itself. */
pid_t fdl_launcher_process(void);

#endif
