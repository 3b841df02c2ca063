/* The execution tree runs a plan's stages.
 *
 * The parties are each stage's workers, and the callers of fdl_tree_next(). There is no dispatcher
 * and no collector. A worker takes the tree's one lock, and claims the next samples of its stage's
 * input together with their slot in the output connector. It releases the lock, allocates the
 * chunk's memory, and has the stage's executor (executor.h) do the work. Then it takes the lock
 * again to fill the slot. Claims are sized to last about half a millisecond, so the lock is rarely
 * contended however cheap a sample is. A caller whose steps are very quick takes most batches
 * without that lock (deliver_quick.c). The chunk at the head of a connector is said to be *due*.
 *
 * What is promised:
 *
 * - Order. Inputs and slots are claimed in one step, so output order is input order.
 * - Progress. A claim waits for input, for free space in the connector, or for memory. Work that is
 *   claimed waits only for scratch memory (scratch.c) or for a device. A stage whose connector is
 *   empty may always claim, and the chunk that is due is always worked on.
 * - Bounds. A connector holds its capacity plus the chunks that are being worked on. Connectors and
 *   scratch memory together hold about the memory budget plus those chunks. A claim whose samples
 *   turn out large is cut short (remainders.c), so a chunk is a few MiB plus one sample or batch.
 *   A call of `run_chunk` cannot be cut short, and `min_rows` lets claims take more of the budget.
 * - No drain. Worker counts and capacities are consulted only when claiming, so they may change at
 *   any moment. A surplus worker leaves after its chunk, and a full connector blocks new claims.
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

/* The plan and the trace must outlive the tree. Threads start with the first fdl_tree_next(). */
fdl_status fdl_tree_new(fdl_plan *plan, const fdl_tree_settings *settings, fdl_tree **tree,
                        fdl_error *error);

/* Makes a tree that has not started continue from a saved state, which may be NULL. If the
 * settings' first epoch is later than the state, the tree starts there. */
fdl_status fdl_tree_restore(fdl_tree *tree, json_t *state, bool new_weights, fdl_error *error);

/* Takes NULL. */
void fdl_tree_free(fdl_tree *tree);

/* The remaining functions are safe from any thread. Each behaves like the iterator's function of
 * the same name. */

fdl_status fdl_tree_next(fdl_tree *tree, double seconds, fdl_batch **batch, fdl_error *error);
void fdl_tree_cancel(fdl_tree *tree);
fdl_status fdl_tree_state(fdl_tree *tree, const fdl_batch *last, char **state, fdl_error *error);

/* The report is allocated in `arena`. It has no bottleneck and no tuning decisions yet. False
 * when out of memory. */
bool fdl_tree_report(fdl_tree *tree, fdl_report *report, fdl_arena *arena);

/* These fill `seen`, whose `stages` the caller provides. The first covers the whole run. The
 * second covers the time since it was last called, so only one caller may use it. It returns
 * whether the run continues. */
void fdl_tree_observe_all(fdl_tree *tree, fdl_observation *seen);
bool fdl_tree_observe_recent(fdl_tree *tree, fdl_observation *seen);

/* Attaches hooks to an operator. `on_wake` is an extra hook, and may be NULL. An attachment that
 * has it must have no step or epoch hooks. fdl_tree_wake_hooks() calls `on_wake` at once if no hook
 * is running. Otherwise the thread that is running a hook calls it afterwards. */
fdl_status fdl_tree_attach(fdl_tree *tree, int operator_id, const fdl_hooks *hooks,
                           fdl_hook on_wake, fdl_error *error);
void fdl_tree_wake_hooks(fdl_tree *tree, int operator_id);

/* The capacity that a stage's connector starts with, unless the user gives one. */
int fdl_default_connector(const fdl_stage_plan *plan, int workers);

fdl_stage_settings fdl_tree_stage_settings(fdl_tree *tree, int stage);

/* Whether the stage could have these settings. */
fdl_status fdl_tree_check_stage(const fdl_tree *tree, int stage, fdl_stage_settings wanted,
                                fdl_error *error);

/* The settings must have been checked. If a thread cannot be started, that is logged and the
 * stage runs with fewer workers. */
void fdl_tree_change_stage(fdl_tree *tree, int stage, fdl_stage_settings wanted);

#endif
