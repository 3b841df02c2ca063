/* Turning a position into tickets, through the task lists of the operators beneath it. */
#ifndef FDL_SHARD_OPERATORS_ROUTER_H
#define FDL_SHARD_OPERATORS_ROUTER_H

#include "core/operator.h"

/* The task lists of the passes that are live. Any thread may use it through its router. */
typedef struct fdl_task_lists fdl_task_lists;

/* One thread's. It remembers the lists that it used last, so it locks only when a pass changes. */
typedef struct fdl_router {
    fdl_task_lists *shared;
    int first, count; /* of the operators that it serves; its arrays go by their ids less `first` */
    struct fdl_task_list **lists;
    /* By branch. A branch that the position does not go through has the source -1. */
    fdl_ticket *tickets;
    /* The branches that the last position went through, in rising order. */
    int *branches;
    int branch_count;
    void **caches;                /* NULL until a join needs its own */
    const fdl_operator *resolved; /* the last operator that was asked about */
    const fdl_operator *failed;   /* to blame, if the last call failed */
} fdl_router;

/* These give NULL when out of memory, and take it when freeing. Routers are freed first. */
fdl_task_lists *fdl_task_lists_new(int operator_count);
void fdl_task_lists_free(fdl_task_lists *lists);
fdl_router *fdl_router_new(fdl_task_lists *shared, int first_id, int end_id);
void fdl_router_free(fdl_router *router);

static inline fdl_ticket *fdl_router_ticket(const fdl_router *router, int branch)
{
    return &router->tickets[branch - router->first];
}

/* Sets the tickets of all branches of `op`, which has random access. It uses up the route. */
fdl_status fdl_router_resolve(fdl_router *router, const fdl_operator *op, fdl_route *route,
                              fdl_error *error);

/* Takes the route through one head that is not a source. */
fdl_status fdl_router_step(fdl_router *router, const fdl_operator *head, fdl_route *route,
                           fdl_error *error);

/* The `key` of an operator's fdl_pass. */
uint64_t fdl_router_key(const fdl_operator *op, int64_t pass);

#endif
