/* Which samples a batch was made of. A batch carries this only on its way to `unbatch`, which gives
 * each row its ticket back. So the rows keep their random draws, and their names in errors. */
#ifndef FDL_ENGINE_RUN_ROW_TICKETS_H
#define FDL_ENGINE_RUN_ROW_TICKETS_H

#include "engine/plan/plan.h"
#include "engine/run/item.h"

/* A pooled buffer. */
typedef struct fdl_row_tickets {
    int64_t count;
    int64_t live; /* the entries that were not skipped, which are the rows of the batch's tensors */
    struct fdl_row_ticket {
        fdl_ticket ticket;
        int64_t samples, combined; /* as in the row's item */
        bool skipped;
    } entries[];
} fdl_row_tickets;

/* Gives a batch the tickets of its rows, which it still has. Each row has `value_count` values.
 * False when out of memory. */
bool fdl_row_tickets_record(fdl_item *batch, int value_count, const fdl_plan *plan,
                            const fdl_stage_plan *stage, fdl_pool *pool);

#endif
