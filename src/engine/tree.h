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
 * - Progress. Only a claim waits, for input, for room or for memory; work that has been claimed
 *   never does. A stage whose connector is empty may always claim.
 * - Bounds. A connector holds its capacity plus what its workers are busy on, and all connectors
 *   together hold the memory budget plus the same.
 * - No drain. Worker counts and capacities are consulted only when claiming, so they change at any
 *   moment: a surplus worker leaves after its chunk, and a full connector blocks new claims.
 *
 * An inline tree starts no thread. The caller makes the same claims itself, last stage first. */
#ifndef FDL_ENGINE_TREE_H
#define FDL_ENGINE_TREE_H

#include <feedline/report.h>

#include "engine/plan.h"

typedef struct fdl_tree fdl_tree;

typedef struct fdl_tree_settings {
    int64_t epochs; /* or FDL_ENDLESS */
    int workers;    /* or FDL_INLINE */
    int connector;  /* 0 to go by the worker count */
    size_t memory;
} fdl_tree_settings;

#define FDL_NO_DEADLINE INT64_MAX

/* The plan must outlive the tree. Threads start with the first fdl_tree_next(). */
fdl_status fdl_tree_new(fdl_plan *plan, const fdl_tree_settings *settings, fdl_tree **tree,
                        fdl_error *error);

/* Makes a tree that has not started go on from a saved state. */
fdl_status fdl_tree_restore(fdl_tree *tree, const char *state, size_t size, bool new_weights,
                            fdl_error *error);

/* Takes NULL. */
void fdl_tree_free(fdl_tree *tree);

/* The rest are safe from any thread, and behave as their namesakes on an iterator. */

fdl_status fdl_tree_next(fdl_tree *tree, int64_t deadline, fdl_batch **batch, fdl_error *error);
void fdl_tree_cancel(fdl_tree *tree);
fdl_status fdl_tree_set_workers(fdl_tree *tree, int stage, int workers, fdl_error *error);
fdl_status fdl_tree_set_connector(fdl_tree *tree, int stage, int chunks, fdl_error *error);
fdl_status fdl_tree_report(fdl_tree *tree, fdl_report **report, fdl_error *error);
fdl_status fdl_tree_state(fdl_tree *tree, const fdl_batch *last, char **state, fdl_error *error);

#endif
