/* What a tree could deliver, and what that takes: arithmetic on one observation, and no more.
 *
 * A stage that sees `visits` samples for each of the trainer's steps, and spends `cpu` and
 * `blocked` seconds on each, needs rate * visits * (cpu + blocked) workers, by Little's law. The
 * rate is the least that the trainer, the cores, the memory and any stage that cannot grow allow.
 */
#ifndef FDL_AUTOTUNE_MODEL_H
#define FDL_AUTOTUNE_MODEL_H

#include "engine/stats/activity.h"

typedef struct fdl_stage_model {
    int ceiling; /* the most workers that are of use, or 0; the caller sets it */

    double visits;
    double cpu, blocked; /* for each sample; 0 until one is done */
    double straggle;     /* by which its slowest claim outlasts the usual one */
    double chunk_samples, chunk_bytes, claim_samples;

    /* The workers that would be busy at the best rate, with a waiting stage's headroom. */
    double load;
    double hold_up;         /* the seconds for which its connector may have to take what it makes */
    int workers, connector; /* that it needs */
} fdl_stage_model;

typedef enum fdl_limit {
    FDL_LIMIT_TRAINER,
    FDL_LIMIT_CORES,
    FDL_LIMIT_MEMORY,
    FDL_LIMIT_STAGE,
} fdl_limit;

/* In steps a second, and what holds it there. */
typedef struct fdl_rate {
    double steps;
    fdl_limit limit;
    int stage; /* for FDL_LIMIT_STAGE */
} fdl_rate;

typedef struct fdl_model {
    int caution; /* the caller raises it where the margins have proved too thin */
    fdl_stage_model *stages;

    double demand;          /* steps a second, if the trainer never waited */
    double memory_steps;    /* a second, with as many sleeping workers as the memory holds */
    double step_cpu;        /* of all stages together */
    fdl_rate present, best; /* with the workers that there are, and with those that are needed */
    double cores_wanted, memory_wanted; /* had it no limit on either */
    double memory_kept;                 /* if it got what it needs, and gave nothing back */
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
