/* The rules of scheduling: when a stage may claim, how large its claims and its connector are, and
 * when a run is stuck. */
#include "core/base.h"
#include "core/clock.h"
#include "core/error.h"
#include "engine/run/collate.h"
#include "engine/run/stage.h"
#include "engine/run/tree.h"

enum {
    CLAIM_BYTES = 2 << 20, /* so that what a claim writes is still in the cache when it is read */
    CLAIM_GROWTH = 4,
    /* In a default connector that has grown. The pool keeps this much when the connector drains. */
    MAX_GROWN_BYTES = 64 << 20,
};

#define WAIT_MEMORY 0.9 /* the decay of a slow sample's time, per later claim */

fdl_error *fdl_tree_stop_locked(fdl_tree *tree, fdl_status status)
{
    if (tree->stopped)
        return NULL;
    tree->stopped = true;
    tree->trainer.stopped_at = fdl_now();
    tree->status = status;
    for (int i = 0; i < tree->plan->stage_count; i++)
        pthread_cond_broadcast(&tree->stages[i].wake);
    pthread_cond_broadcast(&tree->deliverable);
    pthread_cond_broadcast(&tree->scratch.freed);
    for (int id = 0; id < tree->plan->run.operator_count; id++) {
        const fdl_operator *op = &tree->plan->run.operators[id];
        if (op->as_source && op->as_source->functions->interrupt)
            op->as_source->functions->interrupt(op->state);
    }
    return &tree->error;
}

void fdl_tree_stop_for_memory_locked(fdl_tree *tree)
{
    fdl_fail_memory(fdl_tree_stop_locked(tree, FDL_ERROR_SYSTEM));
}

/* Scratch memory takes at most half of the budget away from the connectors. */
static bool fits_budget_locked(const fdl_stage *stage)
{
    fdl_tree *tree = stage->tree;
    const size_t budget = tree->settings.memory,
                 scratch = fdl_tree_budgeted_scratch(tree, tree->scratch.bytes);
    const bool fits = tree->bytes + stage->chunk_bytes + FDL_MIN(scratch, budget / 2) <= budget;
    tree->blocked_by_budget |= !fits;
    return fits;
}

/* Only the filled chunks before a remainder count against the capacity. Later chunks must not
 * block it. */
static bool can_claim_remainder_locked(const fdl_stage *stage)
{
    int filled = 0;
    const fdl_chunk *remainder = fdl_stage_first_remainder_locked(stage, &filled);
    if (stage->plan->expander && remainder != stage->output.head)
        return filled < stage->output.capacity && fits_budget_locked(stage);
    return filled == 0 || (filled < stage->output.capacity && fits_budget_locked(stage));
}

bool fdl_stage_can_claim_locked(const fdl_stage *stage)
{
    if (stage->tree->stopped)
        return false;
    if (stage->remainders > 0)
        return can_claim_remainder_locked(stage);
    if (!fdl_stage_has_input_locked(stage))
        return false;
    if (stage->open_batch)
        return !stage->allocating_open_batch;
    if (fdl_stage_executor_is_full_locked(stage))
        return false;

    /* Work under way takes up no capacity, so a small connector does not idle workers. */
    const int64_t under_way =
        stage->own_claims +
        (stage->shared_rows ? FDL_DIVIDE_UP(stage->shared_rows, stage->plan->batch_rows) : 0);
    if (stage->output.length - under_way >= stage->output.capacity)
        return false;
    /* One sample's outputs may be of any size, so only the chunk that is due may pass the budget.
     * The first chunk shows how large the others will be. */
    if (stage->plan->expander)
        return stage->output.length == 0 || (stage->chunk_bytes > 0 && fits_budget_locked(stage));
    /* A batch takes all its memory when it is begun, so a connector with a begun batch is not
     * empty. */
    const bool empty = (stage->plan->batcher ? stage->output.length : stage->output.filled) == 0;
    return empty || fits_budget_locked(stage);
}

fdl_stage *fdl_stage_awaited_input(const fdl_stage *stage)
{
    const int input = stage->sequence ? stage->sequence->wanted : 0;
    return input >= 0 && input < stage->plan->input_count ? fdl_stage_input(stage, input) : NULL;
}

static bool is_stuck_locked(const fdl_stage *stage)
{
    return stage->output.length == (stage->open_batch != NULL) && stage->own_claims == 0 &&
           stage->shared_rows == 0 && !fdl_stage_has_input_locked(stage);
}

/* The only known cause of a stuck run is a saved state whose parts contradict each other. */
void fdl_tree_check_stuck_locked(fdl_tree *tree)
{
    fdl_stage *stage = fdl_tree_root(tree);
    do {
        if (tree->stopped || !is_stuck_locked(stage))
            return;
        stage = fdl_stage_awaited_input(stage);
    } while (stage && !fdl_connector_peek(&stage->output));
    fdl_error_set(fdl_tree_stop_locked(tree, FDL_ERROR_DATA),
                  "the next step waits for samples that will never come; a saved state that it was "
                  "resumed from is damaged");
}

void fdl_tree_set_chunk_bytes_locked(fdl_tree *tree, fdl_chunk *chunk, size_t bytes)
{
    tree->bytes += bytes - chunk->bytes;
    fdl_tree_update_peak_locked(tree);
    chunk->bytes = bytes;
}

size_t fdl_stage_claim_bytes_locked(const fdl_stage *stage)
{
    const size_t share = stage->tree->settings.memory / 4 / (size_t)FDL_MAX(stage->workers, 1);
    /* Each stage may hold a chunk whatever the budget, so many stages must have smaller chunks. */
    const int stages = stage->tree->plan->stage_count;
    const size_t small_share = share / (size_t)stages,
                 usual = FDL_MIN(stages > FDL_MAX_FEW_STAGES ? small_share : share, CLAIM_BYTES);
    return stage->min_claim > 0 ? FDL_MAX(usual, small_share) : usual;
}

/* A claim is part of one chunk of the stage before. So a stage before an operator with `min_rows`
 * needs claims that give that many outputs, however many samples it drops. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static double find_min_claim_locked(const fdl_stage *stage)
{
    const fdl_stage *consumer = &stage->tree->stages[stage->plan->consumer];
    if (consumer <= stage || stage->plan->batched || consumer->plan->input_count > 1)
        return (double)stage->plan->min_rows;
    const fdl_activity_totals *stats = &stage->stats;
    const double samples_per_output = stage->plan->drops
                                          ? (stats->earlier.samples + stats->recent.samples + 1) /
                                                (stats->earlier.outputs + stats->recent.outputs + 1)
                                          : 1;
    return fmax((double)stage->plan->min_rows,
                find_min_claim_locked(consumer) * samples_per_output);
}

/* A device writes the bytes of its batches, and a batch takes them all at once. So claiming less
 * than one such batch would save no memory and no space in the CPU's cache. */
static double find_max_claim_locked(const fdl_stage *stage)
{
    const size_t reused = fdl_collate_reuses_rows(stage->plan) ? sizeof(fdl_item) : 0;
    const double sample_bytes =
        fmax(fmax(stage->sample_bytes, (double)(stage->fixed_bytes - reused)), 1);
    const double fitting = (double)fdl_stage_claim_bytes_locked(stage) / sample_bytes;
    const bool is_on_device = stage->plan->executor == FDL_DEVICE_EXECUTOR;
    return is_on_device ? fmax(fitting, (double)stage->plan->batch_rows) : fitting;
}

/* A default connector for batches is short, since batches are usually large. But many workers end
 * their claims at about the same time, and a short connector idles them whenever the next stage is
 * a moment late. That has happened if the connector was full and the stage then fell behind. A
 * stage that is always ahead, or always behind, would gain nothing for the memory. */
void fdl_stage_fit_connector_locked(fdl_stage *stage)
{
    if (!stage->has_default_connector || stage->plan->executor != FDL_THREAD_EXECUTOR)
        return;
    fdl_connector *output = &stage->output;
    stage->was_full |= output->filled >= output->capacity;
    int wanted = output->capacity;
    if (stage->was_full && fdl_stage_is_behind_locked(stage)) {
        wanted = FDL_MAX(wanted, 2 * FDL_MIN(wanted, stage->threads - 1));
        stage->was_full = false;
    }
    const int usual = fdl_default_connector(stage->plan, stage->workers),
              fitting = (int)(MAX_GROWN_BYTES / FDL_MAX(stage->chunk_bytes, 1));
    output->capacity = FDL_MAX(usual, FDL_MIN(wanted, fitting));
}

/* If only some samples wait, a series of quick ones must not make claims long, because the waits
 * within one claim do not overlap. So the time of a slow sample is remembered for a while. */
void fdl_stage_resize_claims_locked(fdl_stage *stage, double sample_time)
{
    const double remembered = stage->plan->waits ? WAIT_MEMORY * stage->sample_time : 0;
    stage->sample_time = fmax(sample_time, remembered);
    stage->min_claim = (int64_t)fmin(ceil(find_min_claim_locked(stage)), INT32_MAX);
    const double by_bytes = find_max_claim_locked(stage);
    const double by_time = fdl_seconds(FDL_CLAIM_TIME) / fmax(stage->sample_time, 1e-12);
    int64_t size = (int64_t)FDL_MIN(fmax(by_time, (double)stage->min_claim), by_bytes);
    /* The strings of a batch that is one row group need not be copied together afterwards. */
    const double rows = (double)stage->plan->batch_rows;
    if (stage->prefers_whole_batches && rows <= fmin(8 * by_time, 4 * by_bytes))
        size = FDL_MAX(size, stage->plan->batch_rows);
    const int64_t limit = FDL_MAX(stage->claim_limit, stage->min_claim);
    stage->claim_size = FDL_CLAMP(size, 1, FDL_MIN(stage->claim_size * CLAIM_GROWTH, limit));
}
