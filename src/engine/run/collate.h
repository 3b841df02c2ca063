/* Making one batch out of rows that any number of workers fill at once.
 *
 * A column of fixed size gets its memory when the batch is begun, and operators write straight into
 * that memory. Any other column is a *gathered* column: each row keeps its own value, and the
 * values are copied into one tensor when the batch is complete. */
#ifndef FDL_ENGINE_RUN_COLLATE_H
#define FDL_ENGINE_RUN_COLLATE_H

#include "core/sample.h"
#include "engine/plan/plan.h"
#include "engine/run/item.h"

/* Where a gathered column lies among a row's values. `column` is its position in the schema. */
int fdl_collate_position_in_row(const fdl_schema *schema, int column);

/* How many values each row keeps until the batch is complete. */
static inline int fdl_collate_gathered_count(const fdl_schema *schema)
{
    return fdl_collate_position_in_row(schema, schema->count);
}

/* Whether a claim's batches take turns with one buffer of row items. Those items would otherwise be
 * most of a claim's memory where samples are small, and would keep claims short. */
static inline bool fdl_collate_reuses_rows(const fdl_stage_plan *stage)
{
    return stage->batcher && !stage->sequencer && stage->executor == FDL_THREAD_EXECUTOR &&
           !fdl_stage_reads_stream(stage) && fdl_collate_gathered_count(&stage->rows) == 0;
}

/* Initialises a batch with capacity for `rows`, but with no row items yet. False when out of
 * memory, and the caller must clear the batch then too. */
bool fdl_collate_begin(fdl_item *batch, const fdl_stage_plan *stage, int64_t pass, int64_t number,
                       int64_t rows, fdl_pool *pool);

/* Gives a batch that was begun its row items. False when out of memory. */
bool fdl_collate_allocate_rows(fdl_item *batch, const fdl_stage_plan *stage, int64_t rows,
                               fdl_pool *pool);

/* Finishes the batch that lies before `batch` in their chunk, and gives its row items to `batch`.
 */
void fdl_collate_pass_rows_on(fdl_item *batch, const fdl_plan *plan, const fdl_stage_plan *stage,
                              fdl_pool *pool);

/* Points the output slots at row `index` of the batch. `row` is the item of that row. */
static inline void fdl_collate_set_output_slots(const fdl_item *batch, const fdl_schema *schema,
                                                int64_t index, fdl_item *row,
                                                fdl_output_slot *output_slots)
{
    fdl_value *kept = row->values;
    for (int i = 0; i < schema->count; i++) {
        const fdl_field *field = fdl_schema_at(schema, i);
        output_slots[schema->ids[i]].used = false;
        if (field->fixed)
            output_slots[schema->ids[i]].row =
                (char *)batch->values[i].buffer + index * field->size;
        else
            output_slots[schema->ids[i]].kept = kept++;
    }
}

/* Turns the rows, which must all be done, into the batch's tensors and progress. If that fails,
 * the batch becomes a failure. */
void fdl_collate_finish(fdl_item *batch, const fdl_plan *plan, const fdl_stage_plan *stage,
                        fdl_pool *pool);

/* An executor may make a gathered column itself before it calls fdl_collate_finish(), which leaves
 * alone any such column that has a buffer. The next three functions are for that. */

/* Moves the rows' faults to the batch, counts its samples, and sets its outcome. Returns the number
 * of live rows. It may be called again after more rows have gone bad. */
int64_t fdl_collate_count_samples(fdl_item *batch, const fdl_plan *plan,
                                  const fdl_stage_plan *stage);

/* Gives a column of a live batch its type and shape. Fails if the rows' shapes differ. */
fdl_status fdl_collate_find_shape(fdl_item *batch, int column, int64_t live_rows,
                                  const fdl_plan *plan, const fdl_stage_plan *stage,
                                  fdl_error *error);

/* Makes the batch a failure, and blames the operator that makes the batches. */
void fdl_collate_fail(fdl_item *batch, const fdl_stage_plan *stage, fdl_status status,
                      fdl_error *error);

/* Frees the rows. */
void fdl_collate_clear(fdl_item *batch, const fdl_stage_plan *stage);

#endif
