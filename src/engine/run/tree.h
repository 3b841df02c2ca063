/* The execution tree: a plan's stages at work.
 *
 * The parties are each stage's workers, and the callers of fdl_tree_next(). There is no dispatcher
 * and no collector. A worker takes the tree's one lock, claims the next samples of its stage's
 * input together with their slot in the output connector, works without the lock, and takes it
 * again to fill the slot. Claims are sized to last about half a millisecond, so the lock stays
 * cold however cheap a sample is.
 *
 * What is promised:
 *
 * - Order. Inputs and slots are claimed in one step, so output order is input order.
 * - Progress. A claim waits for input, for room or for memory, and claimed work only for scratch
 *   memory (scratch.c). A stage whose connector is empty may always claim, and the chunk that is
 *   due is always worked on.
 * - Bounds. A connector holds its capacity plus what its workers are busy on. Connectors and
 *   scratch memory together hold about the memory budget plus the same. A claim whose samples turn
 *   out large is cut short (remainders.c), so a chunk is a few MiB plus one sample or batch.
 * - No drain. Worker counts and capacities are consulted only when claiming, so they change at any
 *   moment: a surplus worker leaves after its chunk, and a full connector blocks new claims.
 *
 * An inline tree starts no thread. The caller makes the same claims itself, last stage first. */
#ifndef FDL_ENGINE_RUN_TREE_H
#define FDL_ENGINE_RUN_TREE_H

#include <feedline/hooks.h>
#include <feedline/report.h>
#include <feedline/request.h>
#include <jansson.h>

#include "engine/plan/plan.h"
#include "engine/run/settings.h"
#include "engine/stats/activity.h"

#define FDL_NO_DEADLINE INT64_MAX

/* The plan and the trace must outlive the tree. Threads start with the first fdl_tree_next(). */
fdl_status fdl_tree_new(fdl_plan *plan, const fdl_tree_settings *settings, fdl_tree **tree,
                        fdl_error *error);

/* Makes a tree that has not started go on from a saved state, which may be NULL, or from the
 * settings' first epoch if that is later. */
fdl_status fdl_tree_restore(fdl_tree *tree, json_t *state, bool new_weights, fdl_error *error);

/* Takes NULL. */
void fdl_tree_free(fdl_tree *tree);

/* The rest are safe from any thread, and behave as their namesakes on an iterator. */

fdl_status fdl_tree_next(fdl_tree *tree, int64_t deadline, fdl_batch **batch, fdl_error *error);
void fdl_tree_cancel(fdl_tree *tree);
fdl_status fdl_tree_state(fdl_tree *tree, const fdl_batch *last, char **state, fdl_error *error);

/* The report lies in `arena`, and says nothing of bottlenecks or decisions. False when out of
 * memory. */
bool fdl_tree_report(fdl_tree *tree, fdl_report *report, fdl_arena *arena);

/* These fill `seen`, whose `stages` the caller provides: with the whole run, or with what happened
 * since the last such call. The second is for one caller, and says whether the run goes on. */
void fdl_tree_observe_all(fdl_tree *tree, fdl_observation *seen);
bool fdl_tree_observe_recent(fdl_tree *tree, fdl_observation *seen);

/* `on_wake` is a seventh hook, which fdl_tree_wake_hooks() has called as soon as no other is
 * running: by the caller, or else by whoever is running that one. It comes with no step or epoch
 * hooks. */
fdl_status fdl_tree_attach(fdl_tree *tree, int operator_id, const fdl_hooks *hooks,
                           fdl_hook on_wake, fdl_error *error);
void fdl_tree_wake_hooks(fdl_tree *tree, int operator_id);

/* The capacity that a stage's connector starts with, unless the user gives one. */
int fdl_default_connector(const fdl_stage_plan *plan, int workers);

fdl_stage_settings fdl_tree_stage_settings(fdl_tree *tree, int stage);

/* Whether the stage could have these settings. */
fdl_status fdl_tree_check_stage(const fdl_tree *tree, int stage, fdl_stage_settings wanted,
                                fdl_error *error);

/* Takes settings that have been checked. A thread that cannot be started is logged, and done
 * without. */
void fdl_tree_change_stage(fdl_tree *tree, int stage, fdl_stage_settings wanted);

#endif
