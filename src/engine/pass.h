/* One pass over the data: the task list that turns positions into records.
 *
 * It is a pooled buffer that never changes. Each chunk holds a reference, since the end of one pass
 * is still being worked on when the next begins. */
#ifndef FDL_ENGINE_PASS_H
#define FDL_ENGINE_PASS_H

#include "core/pool.h"
#include "engine/plan.h"

typedef struct fdl_pass {
    int64_t number;
    int list_count;
    struct {
        const fdl_selection *selection;
        const void *tasks;
    } lists[]; /* from the last shard operator back to the first */
} fdl_pass;

/* NULL when out of memory. */
fdl_pass *fdl_pass_new(const fdl_plan *plan, int64_t number, fdl_pool *pool);

static inline int64_t fdl_pass_record(const fdl_pass *pass, int64_t position)
{
    for (int i = 0; i < pass->list_count; i++)
        position = pass->lists[i].selection->execute(pass->lists[i].tasks, position);
    return position;
}

/* Gives a bad sample's ticket another record of the same pass, chosen by the seed. */
void fdl_pass_replace(const fdl_pass *pass, const fdl_plan *plan, fdl_ticket *ticket);

#endif
