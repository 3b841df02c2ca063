#include "engine/plan/planner.h"

#include <stdarg.h>
#include <stdio.h>

#include "engine/plan/passes/passes.h"

enum {
    MAX_NOTES = 8, /* for one pass; a mix may have thousands of inputs */
};

typedef struct planner_pass {
    const char *name;
    fdl_status (*run)(fdl_plan *plan, fdl_error *error);
} planner_pass;

/* clang-format off */
static const planner_pass passes[] = {
    {"choose_streams", fdl_choose_streams},
    {"describe", fdl_describe_operators},
    {"check_ranks", fdl_check_ranks},
    {"place_caches", fdl_place_caches},
    {"place_device", fdl_place_device},
    {"drop_columns", fdl_drop_columns},
    {"make_samplers", fdl_make_samplers},
    {"fuse_stages", fdl_fuse_stages},
    {"resolve_on_error", fdl_resolve_on_error},
    {"push_crops", fdl_push_crops},
};
/* clang-format on */

void fdl_plan_note(fdl_plan *plan, const char *format, ...)
{
    fdl_pass_notes *notes = &plan->notes[plan->pass_count - 1];
    if (notes->count == MAX_NOTES) {
        notes->left_out++;
        return;
    }
    fdl_text text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.chars, sizeof text.chars, format, arguments);
    va_end(arguments);
    notes->sentences[notes->count] = fdl_arena_text(&plan->arena, text.chars);
    plan->lacked_memory |= !notes->sentences[notes->count++];
}

static fdl_status run_pass(fdl_plan *plan, const planner_pass *pass, fdl_error *error)
{
    const char **sentences = fdl_arena_zeroed(&plan->arena, MAX_NOTES, sizeof *sentences);
    if (!sentences)
        return fdl_fail_memory(error);
    plan->notes[plan->pass_count++] = (fdl_pass_notes){pass->name, sentences};
    FDL_TRY(pass->run(plan, error));
    return plan->lacked_memory ? fdl_fail_memory(error) : FDL_OK;
}

static fdl_status start_operators(fdl_plan *plan, fdl_error *error)
{
    for (int id = 0; id < plan->run.operator_count; id++) {
        fdl_operator *op = &plan->run.operators[id];
        if (!op->descriptor->start)
            continue;
        fdl_error_set(error, "it failed to start, and gave no message");
        const fdl_status status = op->descriptor->start(op->state, op, error);
        if (status != FDL_OK)
            return fdl_operator_blame(op, status, error);
    }
    return FDL_OK;
}

fdl_status fdl_plan_make(fdl_plan *plan, fdl_error *error)
{
    plan->notes = fdl_arena_zeroed(&plan->arena, FDL_LENGTH(passes), sizeof *plan->notes);
    if (!plan->notes)
        return fdl_fail_memory(error);
    for (size_t i = 0; i < FDL_LENGTH(passes); i++)
        FDL_TRY(run_pass(plan, &passes[i], error));
    return start_operators(plan, error);
}
