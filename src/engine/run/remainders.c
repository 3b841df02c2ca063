/* A claim is sized by the samples before it. When its own samples turn out much larger, the
 * worker stops early. The samples that are left are a remainder. A remainder gets a chunk of its
 * own, in its place in the connector, and holds no memory until it is claimed. Workers claim a
 * remainder piece by piece before they claim anything new. */
#include "core/base.h"
#include "engine/run/expansion.h"
#include "engine/run/stage.h"

void fdl_stage_split_claim_locked(fdl_stage *stage, fdl_claim *claim, int64_t samples)
{
    fdl_chunk *front = claim->to;
    const int64_t items = samples / fdl_stage_samples_per_item(stage->plan);
    fdl_chunk *back = fdl_stage_take_spare_chunk_locked(stage, front->pass, front->count - items);
    fdl_connector_insert(&stage->output, front, back);
    front->count = items;
    fdl_stage_count_batches_locked(stage, front);
    back->first_batch = front->first_batch + items;
    back->ending = front->ending;
    front->ending = FDL_GOES_ON;
    back->after = fdl_progress_take(&front->after);
    if (stage->plan->expander)
        fdl_expansion_split_locked(claim, samples, back);
    back->remainder = (fdl_claim){
        claim->from, claim->replay,       claim->first + samples, claim->count - samples,
        back,        .is_remainder = true};
    claim->count = samples;
    if (claim->from)
        claim->from->readers++;
    stage->remainders++;
}

fdl_chunk *fdl_stage_first_remainder_locked(const fdl_stage *stage, int *filled_before)
{
    fdl_chunk *chunk = stage->output.head;
    for (*filled_before = 0; chunk->remainder.count == 0; chunk = chunk->next)
        *filled_before += chunk->filled;
    return chunk;
}

void fdl_stage_claim_remainder_locked(fdl_stage *stage, fdl_claim *claim)
{
    *claim = fdl_stage_first_remainder_locked(stage, &(int){0})->remainder;
    const int64_t rows = fdl_stage_samples_per_item(stage->plan),
                  samples = FDL_MAX(stage->claim_size / rows, 1) * rows;
    if (samples < claim->count)
        fdl_stage_split_claim_locked(stage, claim, samples);
    else
        fdl_stage_count_batches_locked(stage, claim->to);
    claim->to->remainder.count = 0;
    stage->remainders--;
}

void fdl_stage_abandon_claim(const fdl_stage *stage, const fdl_claim *claim, int64_t done)
{
    for (int64_t i = done; claim->from && i < claim->count; i++)
        fdl_item_clear(fdl_claim_input(claim, i));
    claim->to->count = done / fdl_stage_samples_per_item(stage->plan);
}

void fdl_tree_drop_remainders_locked(fdl_tree *tree)
{
    for (fdl_stage *stage = tree->stages; stage <= fdl_tree_root(tree); stage++) {
        for (; stage->remainders > 0; stage->remainders--) {
            const fdl_claim claim = fdl_stage_first_remainder_locked(stage, &(int){0})->remainder;
            claim.to->remainder.count = 0;
            fdl_stage_abandon_claim(stage, &claim, 0);
            fdl_stage_release_input_locked(stage, &claim);
        }
    }
}
