/* Making one batch out of rows that any number of workers fill at once.
 *
 * A column of fixed size gets its memory up front, and operators write straight into it. Any other
 * column is kept row by row, and gathered when the batch is complete. */
#ifndef FDL_ENGINE_COLLATE_H
#define FDL_ENGINE_COLLATE_H

#include "core/sample.h"
#include "engine/item.h"
#include "engine/plan.h"

/* How many values each row keeps until the batch is complete. */
int fdl_collate_gathered_count(const fdl_schema *schema);

/* Takes the memory for an initialised item. False when there is none. */
bool fdl_collate_begin(fdl_item *batch, const fdl_stage_plan *stage, fdl_pool *pool);

/* Points the outlets at row `index`, whose item is `row`. */
static inline void fdl_collate_aim(const fdl_item *batch, const fdl_schema *schema, int64_t index,
                                   fdl_item *row, fdl_outlet *outlets)
{
    fdl_value *kept = row->values;
    for (int i = 0; i < schema->count; i++) {
        const fdl_field *field = fdl_schema_at(schema, i);
        if (field->fixed)
            outlets[schema->ids[i]].row = (char *)batch->values[i].buffer + index * field->size;
        else
            outlets[schema->ids[i]].kept = kept++;
    }
}

/* Turns the rows, all of which are done, into the batch's tensors; or into its failure. */
void fdl_collate_finish(fdl_item *batch, const fdl_plan *plan, const fdl_stage_plan *stage,
                        fdl_pool *pool);

/* Frees the rows. */
void fdl_collate_clear(fdl_item *batch, const fdl_stage_plan *stage);

#endif
