/* Callbacks that follow one operator's progress.
 *
 * A step is one of the operator's outputs: a sample, or a batch. Hooks are called in order once the
 * work is done, and before anything downstream gets it, so they run ahead of the trainer. They are
 * called on any of the iterator's threads, but one at a time, all operators' together, and so
 * should be quick. They may take a report, add a change request or cancel, but not take a batch. */
#ifndef FEEDLINE_HOOKS_H
#define FEEDLINE_HOOKS_H

#include "iterator.h"

#ifdef __cplusplus
extern "C" {
#endif

/* All count from 0, and steps from where this iterator began. At the end of an epoch or of the run,
 * the steps are those that were taken. */
typedef struct fdl_moment {
    int operator_id;
    int64_t epoch; /* beneath a `repeat` or `mix` of streams, the pass */
    int64_t step;  /* in the epoch */
    int64_t total_step;
} fdl_moment;

/* An error stops the pipeline at once, and is what fdl_iterator_next() gives, also in place of
 * batches that were ready. */
typedef fdl_status (*fdl_hook)(void *context, const fdl_moment *moment, fdl_error *error);

/* Only the hooks that are set cost anything. */
typedef struct fdl_hooks {
    size_t size;       /* sizeof(fdl_hooks) */
    void *context;     /* must stay valid until the iterator closes */
    int64_t step_size; /* the step hooks see steps 0, N, 2N and so on of each epoch; 1 by default */
    fdl_hook begin;    /* inside the first fdl_iterator_next() */
    /* An epoch has no end if the run ends first, as it may for an operator before `take`. */
    fdl_hook epoch_begin, step_begin, step_end, epoch_end;
    fdl_hook end; /* once for each `begin`, however the run ends, and at the latest when closing */
} fdl_hooks;

/* Attaches a copy of `hooks` to an operator, before the first fdl_iterator_next(). It changes no
 * stage. Several on one operator are called in the order in which they were added. */
FDL_API fdl_status fdl_iterator_add_hooks(fdl_iterator *iterator, int operator_id,
                                          const fdl_hooks *hooks, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
