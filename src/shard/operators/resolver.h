/* A resolver turns a position into tickets. It maps the position through one selector after
 * another, until it reaches the sources. */
#ifndef FDL_SHARD_OPERATORS_RESOLVER_H
#define FDL_SHARD_OPERATORS_RESOLVER_H

#include "core/operator.h"

/* The shard operators' task lists for the passes that are being worked on. All resolvers share
 * them. */
typedef struct fdl_task_lists fdl_task_lists;

/* Each thread has its own. It remembers the task lists that it used last, so it takes a lock only
 * when the pass changes. */
typedef struct fdl_resolver {
    fdl_task_lists *shared;
    int first, count; /* of the operators that it serves; `id - first` indexes the arrays */
    struct fdl_task_list **lists;
    /* By branch. A branch that the position does not go through has the source -1. */
    fdl_ticket *tickets;
    /* The branches that the last position went through, in rising order. */
    int *branches;
    int branch_count;
    void **caches;                /* each join's; NULL until the join needs it */
    const fdl_operator *resolved; /* the operator whose position was last looked up */
    const fdl_operator *failed;   /* the operator to blame, if the last call failed */
} fdl_resolver;

/* The `new` functions return NULL when out of memory, and the `free` functions accept NULL. Free
 * all resolvers before their task lists. */
fdl_task_lists *fdl_task_lists_new(int operator_count);
void fdl_task_lists_free(fdl_task_lists *lists);
fdl_resolver *fdl_resolver_new(fdl_task_lists *shared, int first_id, int end_id);
void fdl_resolver_free(fdl_resolver *resolver);

static inline fdl_ticket *fdl_resolver_ticket(const fdl_resolver *resolver, int branch)
{
    return &resolver->tickets[branch - resolver->first];
}

/* Sets the tickets of all branches of `op`, which has random access. It overwrites the lookup. */
fdl_status fdl_resolve_position(fdl_resolver *resolver, const fdl_operator *op, fdl_lookup *lookup,
                                fdl_error *error);

/* Sets the tickets of many positions of `op` at once, and turns `positions` into their records. The
 * resolver's own tickets do not change. Returns false if the positions must be resolved one by one,
 * because of a join or an error. */
bool fdl_resolve_positions(fdl_resolver *resolver, const fdl_operator *op, int64_t pass,
                           int64_t *positions, int64_t count, fdl_ticket *tickets);

/* Maps the lookup through one selector that is neither a source nor a join. */
fdl_status fdl_resolver_step(fdl_resolver *resolver, const fdl_operator *selector,
                             fdl_lookup *lookup, fdl_error *error);

/* The `key` of an operator's fdl_pass. */
uint64_t fdl_pass_key(const fdl_operator *op, int64_t pass);

#endif
