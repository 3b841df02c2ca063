/* Telling a forked child from the process that made an object. The child has none of the parent's
 * threads, and may have inherited any lock while it was held. */
#ifndef FDL_CORE_FORK_H
#define FDL_CORE_FORK_H

/* A number that is higher in a child than it ever is in its parent. */
unsigned fdl_fork_depth(void);

#endif
