/* The tuned pipelines of one process share its cores and one memory budget. Safe from any thread.
 */
#ifndef FDL_AUTOTUNE_SHARING_H
#define FDL_AUTOTUNE_SHARING_H

#include <stdbool.h>

typedef struct fdl_resources {
    double cores, memory;
} fdl_resources;

/* Zeroed before it joins. Its fields belong to sharing.c. */
typedef struct fdl_sharer {
    struct fdl_sharer *next;
    fdl_resources wanted;
    bool idle;
} fdl_sharer;

void fdl_sharing_join(fdl_sharer *sharer);
void fdl_sharing_leave(fdl_sharer *sharer);

/* Says what it wants, and returns how much of `all` it may use. Those that want less than an equal
 * share leave the rest to the others. */
fdl_resources fdl_sharing_ask(fdl_sharer *sharer, fdl_resources wanted, fdl_resources all);

/* Says that nobody reads it, so it needs no cores, and cannot give up the bytes that it holds. */
void fdl_sharing_rest(fdl_sharer *sharer, double held);

#endif
