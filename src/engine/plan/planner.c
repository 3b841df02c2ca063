#include "engine/plan/planner.h"

#include <stdarg.h>
#include <stdio.h>

#include "engine/plan/passes/passes.h"
#include "ops/image/device_entry.h"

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
    {"check_pairs", fdl_check_pairs},
    {"check_annotations", fdl_check_annotations},
    {"drop_columns", fdl_drop_columns},
    {"check_exif", fdl_check_exif},
    {"check_ranks", fdl_check_ranks},
    {"place_caches", fdl_place_caches},
    {"place_device", fdl_place_device},
    {"make_samplers", fdl_make_samplers},
    {"fuse_stages", fdl_fuse_stages},
    {"resolve_on_error", fdl_resolve_on_error},
    {"push_crops", fdl_push_crops},
    {"pin_columns", fdl_pin_columns},
    {"place_verdicts", fdl_place_verdicts},
    {"open_kept_indexes", fdl_open_kept_indexes},
    {"pack_rows", fdl_pack_rows},
};
/* clang-format on */

typedef struct fdl_pass_notes {
    fdl_planner_pass_report report;
    const char *sentences[MAX_NOTES + 1]; /* the last one counts those that were left out */
    int left_out;
    bool lacked_memory;
} fdl_pass_notes;

static void add_sentence(fdl_plan *plan, const fdl_text *text)
{
    fdl_pass_notes *notes = plan->notes;
    const char *sentence = fdl_arena_text(&plan->arena, text->chars);
    notes->sentences[notes->report.note_count++] = sentence;
    notes->lacked_memory |= !sentence;
}

void fdl_plan_note(fdl_plan *plan, const char *format, ...)
{
    if (plan->notes->report.note_count == MAX_NOTES) {
        plan->notes->left_out++;
        return;
    }
    fdl_text text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.chars, sizeof text.chars, format, arguments);
    va_end(arguments);
    add_sentence(plan, &text);
}

static fdl_status run_pass(fdl_plan *plan, const planner_pass *pass, fdl_error *error)
{
    fdl_pass_notes *notes = plan->notes = fdl_arena_zeroed(&plan->arena, 1, sizeof *notes);
    if (!notes)
        return fdl_fail_memory(error);
    notes->report = (fdl_planner_pass_report){pass->name, .notes = notes->sentences};
    plan->pass_reports[plan->pass_count++] = &notes->report;
    FDL_TRY(pass->run(plan, error));
    if (notes->left_out > 0) {
        fdl_text text;
        fdl_text_set(&text, "and %d more", notes->left_out);
        add_sentence(plan, &text);
    }
    return notes->lacked_memory ? fdl_fail_memory(error) : FDL_OK;
}

static fdl_status start_operators(fdl_plan *plan, fdl_error *error)
{
    for (int id = 0; id < plan->run.operator_count; id++) {
        fdl_operator *op = &plan->run.operators[id];
        FDL_TRY(fdl_device_entry_start(op, error));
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
    plan->pass_reports =
        fdl_arena_zeroed(&plan->arena, FDL_LENGTH(passes), sizeof(fdl_planner_pass_report *));
    if (!plan->pass_reports)
        return fdl_fail_memory(error);
    for (size_t i = 0; i < FDL_LENGTH(passes); i++)
        FDL_TRY(run_pass(plan, &passes[i], error));
    return start_operators(plan, error);
}
