/* Chooses a run's rank and world size. The options come first, then the launcher's variables, and
 * then a guess. */
#ifndef FDL_CORE_RANKS_H
#define FDL_CORE_RANKS_H

#include <feedline/feedline.h>
#include <feedline/ranks.h>

/* Fills in every field of `ranks`. The rank and world in the options only decide how the data is
 * divided. The host's CPUs and memory are shared among all of the launcher's processes, even if the
 * options give a smaller world. */
fdl_status fdl_ranks_choose(const fdl_options *options, fdl_ranks *ranks, fdl_error *error);

#endif
