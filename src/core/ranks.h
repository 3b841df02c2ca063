/* The ranks that a run goes by: from its options, then from the launcher, then from a guess. */
#ifndef FDL_CORE_RANKS_H
#define FDL_CORE_RANKS_H

#include <feedline/feedline.h>
#include <feedline/ranks.h>

/* Fills in every field of `ranks`. The options' rank and world only divide the data. The host is
 * shared with all of the launcher's processes, also when the options' world is smaller. */
fdl_status fdl_ranks_choose(const fdl_options *options, fdl_ranks *ranks, fdl_error *error);

#endif
