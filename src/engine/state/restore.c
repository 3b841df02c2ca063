/* Setting a new tree to where a saved state stands, or to the start of an epoch. The resumed run
 * reads again only the samples that operators held, or that an expander was part of the way
 * through. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "engine/run/expansion.h"
#include "engine/run/stage.h"
#include "engine/run/tree.h"
#include "engine/state/state.h"

typedef struct restoring {
    fdl_tree *tree;
    fdl_progress
        *at_sampler; /* of the last sampler that was read; an elastic pipeline has only one */
    int64_t held_count;
    fdl_origin_list held; /* by all operators */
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

static int count_expanders_between(const fdl_operator *op, const fdl_operator *holder)
{
    int count = 0;
    for (; op != holder; op = op->parent)
        count += op->as_expander != NULL;
    return count;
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
        const json_t *entry = json_array_get(held, i);
        int64_t numbers[5] = {0};
        if (!read_numbers(entry, numbers, json_array_size(entry) > 4 ? 5 : 4) ||
            numbers[0] >= plan->sampler_count)
            return fdl_state_fail_damaged(self->error);
        const fdl_origin origin = {numbers[1], numbers[2], (int)numbers[0], .path = numbers[4]};
        const fdl_sampler *sampler = &plan->samplers[origin.sampler];
        const int top = sampler->top->id;
        if (top < stage->sequencer->node.first || top > stage->sequencer->id ||
            !has_slot(sampler, origin.pass, origin.slot) ||
            fdl_path_step_count(origin.path) !=
                count_expanders_between(sampler->top, stage->sequencer))
            return fdl_state_fail_damaged(self->error);
        snapshot->held_log[snapshot->entry_count++] =
            (fdl_held_entry){origin, numbers[3], INT64_MAX};
    }
    self->held_count += snapshot->entry_count;
    return FDL_OK;
}

/* What makes a progress: a sampler, a batcher, an expander or a sequencer. A stage of plain
 * transforms only passes its input's progress on. */
typedef struct progress_owner {
    fdl_stage *stage;
    int input_count; /* 0 for a sampler */
} progress_owner;

static progress_owner owner_of_output(fdl_stage *stage)
{
    for (; !stage->sequence; stage = fdl_stage_input(stage, 0)) {
        if (stage->plan->batcher || stage->plan->expander)
            return (progress_owner){stage, 1};
        if (stage->plan->input_count == 0)
            break;
    }
    return (progress_owner){stage, stage->plan->input_count};
}

/* A batcher may share its stage with the sampler that feeds it. */
static progress_owner owner_of_input(progress_owner owner, int input)
{
    return owner.stage->plan->input_count > 0 ? owner_of_output(fdl_stage_input(owner.stage, input))
                                              : (progress_owner){owner.stage, 0};
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static fdl_status read_progress(restoring *self, const json_t *node, progress_owner owner,
                                struct fdl_input_progress *read)
{
    int64_t numbers[3];
    if (!read_numbers(node, numbers, 3))
        return fdl_state_fail_damaged(self->error);
    *read = (struct fdl_input_progress){{numbers[0], numbers[1]}, numbers[2]};
    const json_t *inputs = json_array_get(node, 3);
    if (owner.input_count == 0) {
        self->at_sampler = &read->after;
        return inputs ? fdl_state_fail_damaged(self->error) : FDL_OK;
    }
    if (!inputs) /* the operator had not begun */
        return numbers[0] || numbers[1] ? fdl_state_fail_damaged(self->error) : FDL_OK;

    fdl_snapshot *snapshot = read->after.snapshot =
        fdl_snapshot_new(self->tree->pool, owner.input_count);
    if (!snapshot)
        return fdl_fail_memory(self->error);
    for (int i = 0; i < owner.input_count; i++)
        FDL_TRY(read_progress(self, json_array_get(inputs, (size_t)i), owner_of_input(owner, i),
                              &snapshot->inputs[i]));
    return read_held(self, json_array_get(node, 4), owner.stage->plan, snapshot);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static fdl_origin *collect_held(const fdl_snapshot *snapshot, fdl_origin *end)
{
    for (int64_t i = 0; snapshot && i < snapshot->entry_count; i++)
        *end++ = snapshot->held_log[i].origin;
    for (int i = 0; snapshot && i < snapshot->input_count; i++)
        end = collect_held(snapshot->inputs[i].after.snapshot, end);
    return end;
}

/* Lists the samples that were held, and gives each sampler the slots that they came from. */
static fdl_status plan_replay(restoring *self, const fdl_snapshot *snapshot)
{
    fdl_tree *tree = self->tree;
    const int64_t count = self->held_count;
    fdl_origin *held = tree->replay = calloc(2 * (size_t)count + 1, sizeof *held);
    if (!held)
        return fdl_fail_memory(self->error);
    fdl_origin *next_slot = collect_held(snapshot, held);
    qsort(held, (size_t)count, sizeof *held, fdl_origin_compare);
    self->held = (fdl_origin_list){held, count};
    for (int64_t i = 0; i < count; i++) {
        if (i > 0 && fdl_origin_compare(&held[i - 1], &held[i]) == 0)
            return fdl_state_fail_damaged(self->error);
        const fdl_origin slot = {held[i].pass, held[i].slot, held[i].sampler};
        if (i > 0 && fdl_origin_compare(next_slot - 1, &slot) == 0)
            continue;
        const int first = tree->plan->samplers[slot.sampler].top->node.first;
        fdl_tickets *tickets = &tree->stages[fdl_plan_stage_of(tree->plan, first)].tickets;
        if (tickets->replay_count++ == 0)
            tickets->replay = next_slot;
        *next_slot++ = slot;
    }
    return FDL_OK;
}

/* `*replays` says whether the owner's output begins with a replay. Even an operator that had not
 * begun may have to pass one on, since an expander's progress lies before its current sample. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static fdl_status apply(const restoring *self, fdl_progress progress, progress_owner owner,
                        bool *replays)
{
    fdl_stage *stage = owner.stage;
    if (owner.input_count == 0) {
        stage->tickets.pass = progress.pass;
        stage->tickets.slot = progress.position;
        *replays = stage->tickets.replay_count > 0;
        const bool in_range = progress.position == 0 ||
                              has_slot(stage->plan->sampler, progress.pass, progress.position - 1);
        return in_range ? FDL_OK : fdl_state_fail_damaged(self->error);
    }
    for (int i = 0; i < owner.input_count; i++)
        FDL_TRY(apply(self, fdl_progress_input(progress, i).after, owner_of_input(owner, i),
                      stage->sequence ? &stage->sequence->readers[i].replaying : replays));
    if (stage->sequence) {
        if (!fdl_sequence_restore(stage->sequence, progress, self->held))
            return fdl_fail_memory(self->error);
        *replays = stage->sequence->replaying;
    } else if (stage->plan->expander) {
        fdl_expansion_restore(stage, progress, *replays ? self->held : (fdl_origin_list){0});
    } else {
        stage->batches = progress.position;
    }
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

/* An expander goes back in its input on resuming. It must find the same sample there as before,
 * which a mix with new weights would not give. */
static const fdl_operator *find_rereading_consumer(const fdl_operator *op)
{
    while ((op = op->parent) && !op->as_expander)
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
    FDL_TRY(read_progress(self, json_object_get(state, "progress"),
                          owner_of_output(fdl_tree_root(self->tree)), root));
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
static fdl_status find_pass(const restoring *self, int64_t pass, progress_owner owner,
                            fdl_progress *progress)
{
    *progress = (fdl_progress){pass};
    if (owner.input_count == 0)
        return FDL_OK;
    if (!(progress->snapshot = fdl_snapshot_new(self->tree->pool, owner.input_count)))
        return fdl_fail_memory(self->error);
    const fdl_operator *op = owner.stage->plan->sequencer;
    if (op && op->as_sequencer->cycles)
        pass = fdl_multiply_add(pass, op->as_sequencer->passes, 0);
    for (int i = 0; i < owner.input_count; i++)
        FDL_TRY(
            find_pass(self, pass, owner_of_input(owner, i), &progress->snapshot->inputs[i].after));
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
        FDL_TRY(find_pass(&self, epoch, owner_of_output(fdl_tree_root(tree)), &root->after));
    }
    FDL_TRY(plan_replay(&self, root->after.snapshot));
    return apply(&self, root->after, owner_of_output(fdl_tree_root(tree)), &(bool){false});
}

fdl_status fdl_tree_restore(fdl_tree *tree, json_t *state, bool new_weights, fdl_error *error)
{
    struct fdl_input_progress root = {0};
    const fdl_status status = restore(tree, state, new_weights, &root, error);
    tree->delivered.last = (fdl_resume_point){root.after, root.taken};
    tree->delivered.step = root.taken;
    return status;
}
