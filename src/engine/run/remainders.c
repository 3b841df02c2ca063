/* A claim is sized by the samples before it. When its samples turn out much larger, its worker
 * stops early, and the remainder gets a chunk of its own, in its place in the connector. Workers
 * take that remainder piece by piece, before they claim anything new. */
#include <string.h>

#include "core/base.h"
#include "engine/run/stage.h"

static int64_t rows_per_item(const fdl_stage *stage)
{
    return stage->plan->batcher ? stage->plan->batch_rows : 1;
}

bool fdl_stage_split_claim_locked(fdl_stage *stage, fdl_claim *claim, int64_t samples)
{
    fdl_chunk *front = claim->to;
    const int64_t items = samples / rows_per_item(stage);
    fdl_chunk *back = fdl_stage_new_chunk(stage, front->pass, front->count - items);
    if (!back)
        return false;
    fdl_connector_insert(&stage->output, front, back);
    front->count = items;
    back->ending = front->ending;
    front->ending = FDL_GOES_ON;
    back->after = fdl_progress_take(&front->after);
    if (stage->plan->batcher) { /* its batches have been begun, and have their memory */
        memcpy(back->items, fdl_chunk_item(front, items),
               (size_t)back->count * fdl_item_size(stage->plan->output->count));
        fdl_tree_count_locked(stage->tree, front, 0);
        fdl_tree_count_locked(stage->tree, back, fdl_chunk_measure(back));
    }
    if (stage->plan->expander)
        fdl_expansion_split_locked(claim, samples, back);
    back->remainder =
        (fdl_remainder){claim->from, claim->replay, claim->first + samples, claim->count - samples};
    claim->count = samples;
    if (claim->from)
        claim->from->readers++;
    stage->remainders++;
    return true;
}

fdl_chunk *fdl_stage_first_remainder_locked(const fdl_stage *stage, int *filled_before)
{
    fdl_chunk *chunk = stage->output.head;
    for (*filled_before = 0; chunk->remainder.count == 0; chunk = chunk->next)
        *filled_before += chunk->filled;
    return chunk;
}

static fdl_claim first_remainder_as_claim(const fdl_stage *stage)
{
    fdl_chunk *chunk = fdl_stage_first_remainder_locked(stage, &(int){0});
    const fdl_remainder *left = &chunk->remainder;
    return (fdl_claim){left->from, left->replay, left->first, left->count, chunk, .resumed = true};
}

bool fdl_stage_claim_remainder_locked(fdl_stage *stage, fdl_claim *claim)
{
    *claim = first_remainder_as_claim(stage);
    const int64_t rows = rows_per_item(stage),
                  samples = FDL_MAX(stage->claim_size / rows, 1) * rows;
    if (samples < claim->count && !fdl_stage_split_claim_locked(stage, claim, samples))
        return false;
    claim->to->remainder.count = 0;
    stage->remainders--;
    return true;
}

void fdl_stage_abandon_claim(const fdl_stage *stage, const fdl_claim *claim, int64_t done)
{
    for (int64_t i = done; claim->from && i < claim->count; i++)
        fdl_item_clear(fdl_chunk_item(claim->from, claim->first + i));
    if (!stage->plan->batcher)
        claim->to->count = done;
    for (int64_t i = done / rows_per_item(stage); i < claim->to->count; i++)
        fdl_chunk_item(claim->to, i)->row_count = 0;
}

void fdl_tree_drop_remainders_locked(fdl_tree *tree)
{
    for (fdl_stage *stage = tree->stages; stage <= fdl_tree_root(tree); stage++) {
        for (; stage->remainders > 0; stage->remainders--) {
            const fdl_claim claim = first_remainder_as_claim(stage);
            claim.to->remainder.count = 0;
            fdl_stage_abandon_claim(stage, &claim, 0);
            fdl_stage_settle_locked(stage, &claim);
        }
    }
}
