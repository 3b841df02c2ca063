/* A sampler is a part of the tree that one sequence of tickets drives: a stream's source, or as
 * many operators as have random access together, joins included.
 *
 * Its sequence is counted in slots. Where several ranks feed `batch`, each rank has the same number
 * of slots. If a rank has fewer samples, some of its slots are empty. So all ranks take the same
 * number of steps and save the same state, although `batch` knows nothing of ranks. */
#ifndef FDL_ENGINE_PLAN_SAMPLER_H
#define FDL_ENGINE_PLAN_SAMPLER_H

#include "core/operator.h"

/* How one pass fills its slots. */
typedef struct fdl_schedule {
    const int64_t *lengths; /* by rank */
    int64_t least, most;
    int64_t slots; /* or FDL_VARIES or FDL_ENDLESS */
    int64_t steps;
    int64_t size; /* of a step; 0 where slots are simply positions */
} fdl_schedule;

typedef struct fdl_sampler {
    const fdl_operator *top;
    int first_run;
    fdl_schedule usual;
    fdl_schedule resumed; /* of the pass that was partitioned again on resuming, if there is one */
} fdl_sampler;

/* Whether the operator is the last one of its sampler. */
static inline bool fdl_is_sampler_top(const fdl_operator *op)
{
    const bool in_sampler = op->last_selector || op->input_count == 0;
    return in_sampler && !(op->parent && op->parent->last_selector);
}

/* Sets the usual schedule. */
void fdl_sampler_init(fdl_sampler *sampler);

/* The `partition` that can assign the rest of a resumed pass to the ranks again, or NULL. */
fdl_operator *fdl_sampler_partition(const fdl_sampler *sampler);

/* Makes that `partition` begin `pass` after `done` positions of its input. */
fdl_status fdl_sampler_repartition(fdl_sampler *sampler, int64_t pass, int64_t done,
                                   fdl_error *error);

const fdl_schedule *fdl_sampler_schedule(const fdl_sampler *sampler, int64_t pass);

/* This rank's position in a slot of a schedule with steps, or -1 for an empty slot. */
int64_t fdl_sampler_position(const fdl_sampler *sampler, const fdl_schedule *schedule,
                             int64_t slot);

/* The samples that all ranks together have in the slots before `slot`, which begins a step. */
int64_t fdl_sampler_samples_before(const fdl_sampler *sampler, const fdl_schedule *schedule,
                                   int64_t slot);

#endif
