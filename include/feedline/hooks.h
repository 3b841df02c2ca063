/* Hooks are callbacks that follow one operator's progress.
 *
 * A step is one output of the operator: a sample or a batch. Hooks are called in the order of the
 * steps, after a step's work is done and before any later stage receives it. So hooks run ahead of
 * the trainer.
 *
 * Hooks may be called on any of the iterator's threads. Only one hook runs at a time, across all
 * operators, so hooks should return quickly. A hook may get a report, add a change request or
 * cancel the iterator. It must not ask for a batch. */
#ifndef FEEDLINE_HOOKS_H
#define FEEDLINE_HOOKS_H

#include "iterator.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The point in the run at which a hook is called. All fields count from 0, and steps count from
 * where this iterator started. At the end of an epoch or of the run, the step fields hold the
 * number of steps taken. */
typedef struct fdl_moment {
    int operator_id;
    int64_t epoch; /* for an operator that feeds a `repeat` or `mix` of streams, its pass */
    int64_t step;  /* within the epoch */
    int64_t total_step;
} fdl_moment;

/* If a hook returns an error, the pipeline stops at once. fdl_iterator_next() then returns that
 * error, even if batches were ready. */
typedef fdl_status (*fdl_hook)(void *context, const fdl_moment *moment, fdl_error *error);

/* Any hook may be NULL, and then costs nothing. */
typedef struct fdl_hooks {
    size_t size;   /* sizeof(fdl_hooks) */
    void *context; /* must stay valid until the iterator closes */
    /* With a value of N, the step hooks are called for steps 0, N, 2N and so on of each epoch. The
     * default is 1. */
    int64_t step_size;
    fdl_hook begin; /* called inside the first fdl_iterator_next() */
    /* `epoch_end` is not called if the run ends in the middle of the operator's epoch. That can
     * happen to an operator before `take`. */
    fdl_hook epoch_begin, step_begin, step_end, epoch_end;
    /* Called once if `begin` was reached, however the run ends, and at the latest when the iterator
     * is closed. */
    fdl_hook end;
} fdl_hooks;

/* Attaches a copy of `hooks` to an operator. Call this before the first fdl_iterator_next(). Hooks
 * do not change how operators are grouped into stages. Several sets of hooks on one operator are
 * called in the order in which they were added. */
FDL_API fdl_status fdl_iterator_add_hooks(fdl_iterator *iterator, int operator_id,
                                          const fdl_hooks *hooks, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
