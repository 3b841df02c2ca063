/* A tree that exists only as numbers, for the policy to tune. It shares no code with the model. */
#ifndef FDL_TESTS_SIMULATOR_H
#define FDL_TESTS_SIMULATOR_H

#include "autotune/policy.h"

enum {
    MAX_STAGES = 8,
};

typedef struct simulated_stage {
    int parent;       /* -1 for the last */
    double share;     /* of its parent's samples that it supplies, under a join; else 0 */
    double cpu, wait; /* seconds for a sample */
    double slots;     /* of a resource that it waits for; 0 for any number */
    double bytes;     /* of a sample */
    double rare;      /* seconds that one claim takes every now and then */
    bool serial, pinned;
    int workers, connector;
    double owed; /* the part of a claim that is done */
} simulated_stage;

typedef struct simulation {
    simulated_stage stages[MAX_STAGES];
    int stage_count;
    double batch_size, cores, rival_cores, memory;
    double step;  /* the trainer's seconds for a batch, on average */
    double burst; /* batches that it takes at once */
    double noise; /* the relative deviation of one claim's time */

    fdl_policy *policy; /* the test frees it */
    double now, steps_owed;
    int decisions; /* moments at which anything changed */
} simulation;

/* Runs it for so long, a tick at a time. Stages without workers start with one of each. */
void simulate(simulation *self, double seconds);

/* Steps a second with the present workers, and with the best that any setting has. */
double simulated_rate(const simulation *self);
double best_rate(const simulation *self);

#endif
