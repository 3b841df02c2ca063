/* The planner's passes. Each is one file with one job, and planner.c lists them in order.
 *
 * A pass reads what the operators have described. It writes only the plan, and what an operator
 * has under `planned`. It says what it did with fdl_plan_note(), and names the operator at fault
 * with fdl_operator_blame(). */
#ifndef FDL_ENGINE_PLAN_PASSES_PASSES_H
#define FDL_ENGINE_PLAN_PASSES_PASSES_H

#include "core/error.h"
#include "engine/plan/plan.h"

fdl_status fdl_choose_streams(fdl_plan *plan, fdl_error *error);
fdl_status fdl_describe_operators(fdl_plan *plan, fdl_error *error); /* ../describe.c */
fdl_status fdl_check_pairs(fdl_plan *plan, fdl_error *error);
fdl_status fdl_check_annotations(fdl_plan *plan, fdl_error *error);
fdl_status fdl_check_exif(fdl_plan *plan, fdl_error *error);
fdl_status fdl_check_ranks(fdl_plan *plan, fdl_error *error);
fdl_status fdl_place_caches(fdl_plan *plan, fdl_error *error);
fdl_status fdl_place_device(fdl_plan *plan, fdl_error *error);
fdl_status fdl_make_samplers(fdl_plan *plan, fdl_error *error);
fdl_status fdl_fuse_stages(fdl_plan *plan, fdl_error *error);
fdl_status fdl_resolve_on_error(fdl_plan *plan, fdl_error *error);
fdl_status fdl_drop_columns(fdl_plan *plan, fdl_error *error);
fdl_status fdl_push_crops(fdl_plan *plan, fdl_error *error);
fdl_status fdl_pin_columns(fdl_plan *plan, fdl_error *error);
fdl_status fdl_place_verdicts(fdl_plan *plan, fdl_error *error);
fdl_status fdl_open_kept_indexes(fdl_plan *plan, fdl_error *error);
fdl_status fdl_pack_rows(fdl_plan *plan, fdl_error *error);

/* Adds a sentence to what `feedline plan` says of the pass that is running. */
void fdl_plan_note(fdl_plan *plan, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
