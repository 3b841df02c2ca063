/* Detects that an object was made before a fork(), in the parent process. The child has none of the
 * parent's threads, and may have inherited any lock in its locked state. */
#ifndef FDL_CORE_FORK_H
#define FDL_CORE_FORK_H

/* The number of forks that led to this process. An object records it when it is made. If the number
 * later differs, the object was inherited from a parent. */
unsigned fdl_fork_depth(void);

#endif
