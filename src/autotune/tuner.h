/* The tuner is a thread that passes a tree's activity to the policy, and turns the policy's
 * changes into requests. */
#ifndef FDL_AUTOTUNE_TUNER_H
#define FDL_AUTOTUNE_TUNER_H

#include "autotune/modifier.h"

typedef struct fdl_tuner fdl_tuner;

/* Everything that this points to must outlive the tuner, apart from `file`. */
typedef struct fdl_tuning {
    const fdl_plan *plan;
    fdl_tree *tree;
    fdl_modifier *modifier;
    fdl_trace *trace; /* may be NULL */
    const char *file; /* may be NULL */
} fdl_tuning;

/* For a tree that has workers, and has not started. The tuner runs from the tree's start to its
 * end. The caller frees `*tuner` after the tree, also on failure. */
fdl_status fdl_tuner_new(const fdl_tuning *tuning, fdl_tuner **tuner, fdl_error *error);

/* These take a NULL tuner. */

/* Waits for the tuner's thread, and saves the settings to the tuning file. Call this before
 * freeing the tree. */
void fdl_tuner_stop(fdl_tuner *tuner);
void fdl_tuner_free(fdl_tuner *tuner);

/* Adds the decisions to a report. False when out of memory. Safe from any thread. */
bool fdl_tuner_report(fdl_tuner *tuner, fdl_report *report, fdl_arena *arena);

#endif
