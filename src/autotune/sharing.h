/* The tuned pipelines of one process share its cores and one memory budget.
 * Safe from any thread. */
#ifndef FDL_AUTOTUNE_SHARING_H
#define FDL_AUTOTUNE_SHARING_H

#include <stdbool.h>

typedef struct fdl_resources {
    double cores, memory;
} fdl_resources;

/* One pipeline. It must be zeroed before it joins, and its fields belong to sharing.c. */
typedef struct fdl_sharing_member {
    struct fdl_sharing_member *next;
    fdl_resources wanted;
    bool idle;
} fdl_sharing_member;

void fdl_sharing_join(fdl_sharing_member *member);
void fdl_sharing_leave(fdl_sharing_member *member);

/* Records what the member wants, and returns how much of `all` it may use. Members that want
 * less than an equal share leave the rest to the others. */
fdl_resources fdl_sharing_request(fdl_sharing_member *member, fdl_resources wanted,
                                  fdl_resources all);

/* Records that nobody reads the member's pipeline. It then needs no cores, but cannot give up
 * the `held` bytes. */
void fdl_sharing_set_idle(fdl_sharing_member *member, double held);

#endif
