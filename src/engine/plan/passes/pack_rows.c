/* Finds rows of many small values that go from their source's stage to a batch, through stages that
 * only choose or reorder them. Such a row travels as one value; see engine/run/packed_rows.h. */
#include "engine/plan/passes/passes.h"

enum {
    MIN_COLUMNS = 4,
    MAX_FIXED_SIZE = 256, /* a larger value is cheaper to hand on in a buffer of its own */
};

static bool are_worth_packing(const fdl_schema *rows)
{
    for (int i = 0; i < rows->count; i++) {
        const fdl_field *field = fdl_schema_at(rows, i);
        const bool is_small =
            field->fixed ? field->size <= MAX_FIXED_SIZE : field->column.ndim == 0;
        if (!is_small || fdl_field_is_on_device(field))
            return false;
    }
    return rows->count >= MIN_COLUMNS;
}

/* Whether the stage has one input, and looks at none of its values. */
static bool only_hands_on(const fdl_stage_plan *stage)
{
    const fdl_operator *op = stage->sequencer;
    for (int i = 0; op && i < op->inputs[0]->schema.count; i++) {
        if (op->as_join || op->as_batcher ||
            fdl_operator_may_read(op, op->inputs[0]->schema.ids[i]))
            return false;
    }
    return stage->input_count == 1 && stage->first_run == stage->end_run && !stage->sparse;
}

static bool makes_columns(const fdl_plan *plan, const fdl_stage_plan *stage)
{
    for (int i = stage->first_run; i < stage->end_run; i++) {
        if (!plan->runs[i]->chunks.run)
            return false;
    }
    return stage->input_count == 0 && !stage->batcher && !stage->sparse;
}

/* The stage that can pack the rows of this batch; NULL if there is none. */
static fdl_stage_plan *find_packer(const fdl_plan *plan, const fdl_stage_plan *batching)
{
    if (!batching->batcher || !only_hands_on(batching) || batching->records_row_tickets ||
        !are_worth_packing(&batching->rows))
        return NULL;
    fdl_stage_plan *stage = &plan->stages[batching->inputs[0]];
    while (only_hands_on(stage) && !stage->batcher)
        stage = &plan->stages[stage->inputs[0]];
    return makes_columns(plan, stage) ? stage : NULL;
}

fdl_status fdl_pack_rows(fdl_plan *plan, fdl_error *error)
{
    for (fdl_stage_plan *last = plan->stages; last < plan->stages + plan->stage_count; last++) {
        fdl_stage_plan *first = find_packer(plan, last);
        if (!first)
            continue;
        first->packs = last->unpacks = true;
        const int id = last->rows.ids[0];
        for (fdl_stage_plan *stage = first; stage != last; stage = &plan->stages[stage->consumer]) {
            stage->packed = &last->rows;
            FDL_TRY(fdl_schema_keep(&stage->rows, &plan->arena, &id, 1, error));
            fdl_field *field = &stage->rows.fields[id];
            *field = (fdl_field){{field->column.name, FDL_UINT8, 1, {FDL_VARIES}}, .writer = -1};
        }
        fdl_plan_note(plan, "from stage %d to stage %d, a sample's %d columns travel as one value",
                      (int)(first - plan->stages), (int)(last - plan->stages), last->rows.count);
    }
    return FDL_OK;
}
