/* The tuner's model: the rate that a tree could deliver, and the workers and connectors that it
 * needs for that. The model is arithmetic on one observation.
 *
 * A stage processes `visits` samples for each of the trainer's steps, and spends `cpu` and
 * `blocked` seconds on each. By Little's law it needs rate * visits * (cpu + blocked) workers. The
 * rate is the lowest that the trainer, the cores, the memory and any stage that cannot
 * grow allow. */
#ifndef FDL_AUTOTUNE_MODEL_H
#define FDL_AUTOTUNE_MODEL_H

#include "engine/stats/activity.h"

typedef struct fdl_stage_model {
    int worker_cap; /* more workers do not help; 0 if unknown; the caller sets it */

    double visits;
    double cpu, blocked;   /* for each sample; 0 until a sample is done */
    double straggler_time; /* by which the slowest claim outlasts the average claim */
    double chunk_samples, chunk_bytes, claim_samples;

    /* The workers that would be busy at the best rate, with a waiting stage's headroom. */
    double load;
    double stall_time;      /* seconds for which the connector may have to buffer the output */
    int workers, connector; /* that the stage needs */
} fdl_stage_model;

typedef enum fdl_limit {
    FDL_LIMIT_TRAINER,
    FDL_LIMIT_CORES,
    FDL_LIMIT_MEMORY,
    FDL_LIMIT_STAGE,
} fdl_limit;

/* A rate in steps a second, and what limits it. */
typedef struct fdl_rate {
    double steps;
    fdl_limit limit;
    int stage; /* for FDL_LIMIT_STAGE */
} fdl_rate;

typedef struct fdl_model {
    int margin_level; /* the caller raises it when the safety margins prove too small */
    fdl_stage_model *stages;

    double demand;          /* steps a second, if the trainer never waited */
    double memory_steps;    /* steps a second, with as many sleeping workers as fit in memory */
    double step_cpu;        /* of all stages together */
    fdl_rate present, best; /* with the workers that there are, and with those that are needed */
    double cores_wanted, memory_wanted; /* if the tree had no limit on either */
    double memory_untrimmed;            /* if stages grew as needed, and none shrank */
} fdl_model;

void fdl_model_solve(fdl_model *model, const fdl_observation *seen);

/* Whether a stage's workers sleep so much that it needs more of them than there are cores. */
static inline bool fdl_stage_waits(const fdl_stage_model *stage)
{
    return stage->blocked > 0.1 * stage->cpu;
}

/* A worker's own time for a sample. */
static inline double fdl_activity_cost(const fdl_activity *activity)
{
    return activity->samples > 0 ? (activity->cpu + activity->blocked) / activity->samples : 0;
}

#endif
