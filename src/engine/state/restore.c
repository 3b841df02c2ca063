/* Setting a new tree to where a saved state stands, or to the start of an epoch. The resumed run
 * reads again only the samples that operators held, or that an expander was part of the way
 * through. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "engine/run/stage.h"
#include "engine/run/tree.h"
#include "engine/state/state.h"

typedef struct restoring {
    fdl_tree *tree;
    fdl_progress
        *at_sampler; /* of the last sampler that was read; an elastic pipeline has only one */
    int64_t held_count;
    fdl_error *error;
} restoring;

/* Reads the first `count` members of an array. False unless each is from 0 to FDL_MAX_LENGTH. */
static bool read_numbers(const json_t *array, int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const json_t *number = json_array_get(array, i);
        numbers[i] = json_integer_value(number);
        if (!json_is_integer(number) || numbers[i] < 0 || numbers[i] > FDL_MAX_LENGTH)
            return false;
    }
    return true;
}

static bool has_slot(const fdl_sampler *sampler, int64_t pass, int64_t slot)
{
    const int64_t slots = fdl_sampler_schedule(sampler, pass)->slots;
    return slots < 0 || slot < slots;
}

static fdl_status read_held(restoring *self, const json_t *held, const fdl_stage_plan *stage,
                            fdl_snapshot *snapshot)
{
    const fdl_plan *plan = self->tree->plan;
    const size_t count = json_array_size(held);
    if (count == 0)
        return FDL_OK;
    if (!stage->sequencer || !stage->sequencer->as_sequencer->adopt)
        return fdl_state_fail_damaged(self->error);
    snapshot->held_log = fdl_buffer_new(self->tree->pool, count * sizeof *snapshot->held_log);
    if (!snapshot->held_log)
        return fdl_fail_memory(self->error);
    for (size_t i = 0; i < count; i++) {
        int64_t numbers[4];
        if (!read_numbers(json_array_get(held, i), numbers, 4) || numbers[0] >= plan->sampler_count)
            return fdl_state_fail_damaged(self->error);
        const fdl_sampler *sampler = &plan->samplers[numbers[0]];
        const int top = sampler->top->id;
        if (!snapshot->rewinds &&
            (top < stage->sequencer->node.first || top > stage->sequencer->id ||
             !has_slot(sampler, numbers[1], numbers[2])))
            return fdl_state_fail_damaged(self->error);
        snapshot->held_log[snapshot->entry_count++] =
            (fdl_held_entry){{numbers[1], numbers[2], (int)numbers[0]}, numbers[3], INT64_MAX};
    }
    self->held_count += snapshot->rewinds ? 0 : snapshot->entry_count;
    return FDL_OK;
}

/* Reads the point that an operator must catch up to after rewinding its input. Held samples never
 * span passes, so that point lies in the same pass as the rewind point, or begins the next. */
static fdl_status read_catch_up(const restoring *self, const json_t *node, fdl_snapshot *snapshot)
{
    int64_t numbers[3];
    if (!read_numbers(node, numbers, 3))
        return fdl_state_fail_damaged(self->error);
    snapshot->rewinds = true;
    snapshot->inputs[1] = (struct fdl_input_progress){{numbers[0]}, numbers[2]};
    const int64_t passes = numbers[0] - snapshot->inputs[0].after.pass;
    const bool is_ahead =
        passes == 0 ? numbers[2] > snapshot->inputs[0].taken : passes == 1 && numbers[2] == 0;
    return is_ahead ? FDL_OK : fdl_state_fail_damaged(self->error);
}

/* Whether the stage counts its outputs itself, on top of the progress of what it takes in. */
static bool wraps_progress(const fdl_stage *stage)
{
    return stage->plan->batcher || stage->plan->expander;
}

/* Finds the stage that made the progress of this stage's output. A stage of plain transforms only
 * passes its input's progress on. A stage with a batcher or an expander has a progress for its
 * outputs and another for what it takes in, and `rows` asks for the second. */
static fdl_stage *progress_owner(fdl_stage *stage, bool *rows)
{
    while (stage->plan->input_count > 0 && !stage->sequence && (*rows || !wraps_progress(stage))) {
        stage = fdl_stage_input(stage, 0);
        *rows = false;
    }
    return stage;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static fdl_status read_progress(restoring *self, const json_t *node, fdl_stage *stage, bool rows,
                                struct fdl_input_progress *read)
{
    int64_t numbers[3];
    if (!read_numbers(node, numbers, 3))
        return fdl_state_fail_damaged(self->error);
    *read = (struct fdl_input_progress){{numbers[0], numbers[1]}, numbers[2]};
    stage = progress_owner(stage, &rows);
    const json_t *inputs = json_array_get(node, 3);
    if (!stage->sequence && (rows || !wraps_progress(stage))) {
        self->at_sampler = &read->after;
        return inputs ? fdl_state_fail_damaged(self->error) : FDL_OK;
    }
    if (!inputs) /* the operator had not begun */
        return numbers[0] || numbers[1] ? fdl_state_fail_damaged(self->error) : FDL_OK;

    const int count = stage->sequence ? stage->plan->input_count : 1;
    const json_t *held = json_array_get(node, 4);
    const bool rewinds = stage->sequence && fdl_operator_rewinds(stage->plan->sequencer) &&
                         json_array_size(held) > 0;
    fdl_snapshot *snapshot = read->after.snapshot =
        fdl_snapshot_new(self->tree->pool, count + rewinds);
    if (!snapshot)
        return fdl_fail_memory(self->error);
    for (int i = 0; i < count; i++)
        FDL_TRY(read_progress(self, json_array_get(inputs, (size_t)i),
                              stage->sequence ? fdl_stage_input(stage, i) : stage, !stage->sequence,
                              &snapshot->inputs[i]));
    if (rewinds)
        FDL_TRY(read_catch_up(self, json_array_get(inputs, 1), snapshot));
    return read_held(self, held, stage->plan, snapshot);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static fdl_origin *collect_held(const fdl_snapshot *snapshot, fdl_origin *end)
{
    for (int64_t i = 0; snapshot && !snapshot->rewinds && i < snapshot->entry_count; i++)
        *end++ = snapshot->held_log[i].origin;
    for (int i = 0; snapshot && i < snapshot->input_count; i++)
        end = collect_held(snapshot->inputs[i].after.snapshot, end);
    return end;
}

static fdl_status plan_replay(const restoring *self, const fdl_snapshot *snapshot)
{
    fdl_tree *tree = self->tree;
    tree->replay = calloc((size_t)self->held_count + 1, sizeof *tree->replay);
    if (!tree->replay)
        return fdl_fail_memory(self->error);
    collect_held(snapshot, tree->replay);
    qsort(tree->replay, (size_t)self->held_count, sizeof *tree->replay, fdl_origin_compare);
    for (const fdl_origin *origin = tree->replay; origin < tree->replay + self->held_count;
         origin++) {
        if (origin > tree->replay && fdl_origin_compare(origin - 1, origin) == 0)
            return fdl_state_fail_damaged(self->error);
        const int first = tree->plan->samplers[origin->sampler].top->node.first;
        fdl_tickets *tickets = &tree->stages[fdl_plan_stage_of(tree->plan, first)].tickets;
        if (tickets->replay_count++ == 0)
            tickets->replay = origin;
    }
    return FDL_OK;
}

/* `*replays` says whether the stage's output begins with a replay. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static fdl_status apply(const restoring *self, fdl_progress progress, fdl_stage *stage, bool rows,
                        bool *replays)
{
    stage = progress_owner(stage, &rows);
    if (!stage->sequence && (rows || !wraps_progress(stage))) {
        stage->tickets.pass = progress.pass;
        stage->tickets.slot = progress.position;
        *replays = stage->tickets.replay_count > 0;
        const bool in_range = progress.position == 0 ||
                              has_slot(stage->plan->sampler, progress.pass, progress.position - 1);
        return in_range ? FDL_OK : fdl_state_fail_damaged(self->error);
    }
    if (!progress.snapshot)
        return FDL_OK;
    if (!stage->sequence) {
        const fdl_progress input = progress.snapshot->inputs[0].after;
        if (stage->plan->expander)
            stage->expansion = (fdl_expansion){fdl_progress_retain(input), progress.position};
        else
            stage->batches = progress.position;
        return apply(self, input, stage, true, replays);
    }
    for (int i = 0; i < stage->plan->input_count; i++)
        FDL_TRY(apply(self, progress.snapshot->inputs[i].after, fdl_stage_input(stage, i), false,
                      &stage->sequence->readers[i].replaying));
    if (!fdl_sequence_restore(stage->sequence, progress))
        return fdl_fail_memory(self->error);
    *replays = stage->sequence->replaying;
    return FDL_OK;
}

/* Sets `next` to the first position that no rank has delivered: a position of the input of
 * `partition` if the ranks can change, and else of the sampler. */
static fdl_status restore_partition_range(const restoring *self, const json_t *state, bool reshaped,
                                          fdl_lookup *next)
{
    fdl_plan *plan = self->tree->plan;
    fdl_progress *progress = self->at_sampler;
    *next = progress ? (fdl_lookup){progress->pass, progress->position} : (fdl_lookup){0};
    if (!progress || !fdl_state_is_elastic(plan))
        return FDL_OK;
    int64_t range[2];
    if (!read_numbers(json_object_get(state, "dealt"), range, 2))
        return fdl_state_fail_damaged(self->error);
    const int64_t count = fdl_sampler_partition(plan->samplers)->as_selector->previous->length;
    next->position = count < 0 ? range[1] : FDL_MIN(range[1], count);
    progress->position = reshaped ? 0 : progress->position;
    return fdl_sampler_repartition(plan->samplers, progress->pass, reshaped ? range[1] : range[0],
                                   self->error);
}

/* An expander, or an operator that holds its outputs, goes back in its input on resuming. It must
 * find the same samples there as before, which a mix with new weights would not give. */
static const fdl_operator *find_rereading_consumer(const fdl_operator *op)
{
    while ((op = op->parent) && !op->as_expander && !fdl_operator_rewinds(op))
        continue;
    return op;
}

static fdl_status restore_saved_fields(const restoring *self, const json_t *saved_fields,
                                       const fdl_lookup *next, bool new_weights)
{
    fdl_plan *plan = self->tree->plan;
    const fdl_operator *first =
        plan->sampler_count == 1 ? plan->samplers->top->last_selector : NULL;
    if (fdl_state_is_elastic(plan))
        first = fdl_sampler_partition(plan->samplers)->as_selector->previous;
    else if (fdl_state_is_by_rank(plan) || plan->run.world > 1)
        first = NULL;
    size_t index = 0;
    for (fdl_operator *op = plan->run.operators;
         op < plan->run.operators + plan->run.operator_count; op++) {
        if (!op->as_join || op->as_join->saved_fields.count == 0)
            continue;
        int64_t *saved =
            fdl_arena_zeroed(&op->arena, (size_t)op->as_join->saved_fields.count, sizeof *saved);
        if (!saved)
            return fdl_fail_memory(self->error);
        if (!read_numbers(json_array_get(saved_fields, index++), saved,
                          (size_t)op->as_join->saved_fields.count))
            return fdl_state_fail_damaged(self->error);
        const fdl_operator *rereading = find_rereading_consumer(op);
        const fdl_status status = op->as_join->saved_fields.restore(
            op, saved, op == first ? next : NULL, new_weights && !rereading, self->error);
        if (status == FDL_ERROR_USAGE && rereading)
            fdl_error_set(self->error,
                          "the state was saved with other weights, which cannot change here, "
                          "because %s reads some of the mixed samples again on resuming; put %s in "
                          "the inputs of the mix",
                          rereading->name, rereading->name);
        if (status != FDL_OK)
            return fdl_operator_blame(op, status, self->error);
    }
    return FDL_OK;
}

static fdl_status read_state(restoring *self, json_t *state, bool new_weights,
                             struct fdl_input_progress *root)
{
    bool reshaped = false;
    fdl_lookup next;
    FDL_TRY(fdl_state_check(self->tree->plan, state, &reshaped, self->error));
    FDL_TRY(fdl_state_data_check(&self->tree->state_data, self->tree->plan, state, self->error));
    FDL_TRY(read_progress(self, json_object_get(state, "progress"), fdl_tree_root(self->tree),
                          false, root));
    FDL_TRY(restore_partition_range(self, state, reshaped, &next));
    return restore_saved_fields(self, json_object_get(state, "memos"), &next, new_weights);
}

/* Whether every stream begins a pass whenever an epoch begins. If so, the start of an epoch can be
 * found without reading the epochs before it. */
static bool has_separate_epochs(const fdl_plan *plan)
{
    for (const fdl_stage_plan *stage = plan->stages; stage < plan->stages + plan->stage_count;
         stage++) {
        const fdl_operator *op = stage->sequencer;
        if (plan->run.operators[stage->end_operator - 1].length == FDL_ENDLESS ||
            (op && op->as_sequencer->cycles && op->as_sequencer->passes == 0))
            return false;
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static fdl_status find_pass(const restoring *self, int64_t pass, fdl_stage *stage, bool rows,
                            fdl_progress *progress)
{
    *progress = (fdl_progress){pass};
    stage = progress_owner(stage, &rows);
    if (!stage->sequence && (rows || !wraps_progress(stage)))
        return FDL_OK;
    const int count = stage->sequence ? stage->plan->input_count : 1;
    if (!(progress->snapshot = fdl_snapshot_new(self->tree->pool, count)))
        return fdl_fail_memory(self->error);
    if (stage->sequence && stage->plan->sequencer->as_sequencer->cycles)
        pass = fdl_multiply_add(pass, stage->plan->sequencer->as_sequencer->passes, 0);
    for (int i = 0; i < count; i++)
        FDL_TRY(find_pass(self, pass, stage->sequence ? fdl_stage_input(stage, i) : stage,
                          !stage->sequence, &progress->snapshot->inputs[i].after));
    return FDL_OK;
}

static fdl_status restore(fdl_tree *tree, json_t *state, bool new_weights,
                          struct fdl_input_progress *root, fdl_error *error)
{
    restoring self = {tree, .error = error};
    const int64_t epoch = tree->settings.first_epoch;
    if (state)
        FDL_TRY(read_state(&self, state, new_weights, root));
    if (epoch > 0 && fdl_plan_root(tree->plan)->length == FDL_ENDLESS)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the pipeline is endless, so it has no epoch %" PRId64, epoch);
    if (epoch > root->after.pass && has_separate_epochs(tree->plan)) {
        fdl_progress_drop(&root->after);
        root->taken = self.held_count = 0;
        FDL_TRY(find_pass(&self, epoch, fdl_tree_root(tree), false, &root->after));
    }
    FDL_TRY(plan_replay(&self, root->after.snapshot));
    return apply(&self, root->after, fdl_tree_root(tree), false, &(bool){false});
}

fdl_status fdl_tree_restore(fdl_tree *tree, json_t *state, bool new_weights, fdl_error *error)
{
    struct fdl_input_progress root = {0};
    const fdl_status status = restore(tree, state, new_weights, &root, error);
    tree->delivered.last = (fdl_resume_point){root.after, root.taken};
    tree->delivered.step = root.taken;
    return status;
}
