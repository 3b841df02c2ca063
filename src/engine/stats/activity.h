/* What a tree did during some while. Times are in seconds. */
#ifndef FDL_ENGINE_STATS_ACTIVITY_H
#define FDL_ENGINE_STATS_ACTIVITY_H

#include <math.h>
#include <stdbool.h>

/* A stage's, whose spans are claims; or the trainer's, whose samples and spans are steps. */
typedef struct fdl_activity {
    double samples, spans;
    double busy;    /* from the start of each span to its end */
    double cpu;     /* of that, on a CPU */
    double blocked; /* of that, asleep; the rest was spent waiting for a CPU */
    double squares; /* each span's (cpu + blocked)^2 / samples, from which the spread follows */
    double longest; /* span */
    double chunks, outputs, bytes; /* that it filled */
    double taken;                  /* outputs that a stage which sequences took */
} fdl_activity;

typedef struct fdl_stage_observation {
    int parent;         /* the stage that takes its output, which comes later; -1 for the last */
    double rows;        /* samples for each output, as planned */
    double least_bytes; /* of a sample */
    bool sequences;
    int workers, connector;
    int most_workers;
    bool workers_pinned, connector_pinned;
    fdl_activity activity;
} fdl_stage_observation;

typedef struct fdl_observation {
    double seconds;
    double waited;        /* by the trainer, for batches */
    fdl_activity trainer; /* between taking a batch and asking for the next */
    double cores, memory; /* that the tree may use */
    double held;          /* bytes, in its connectors now */
    /* These cover the whole run. */
    double first_wait, in_hooks;
    int stage_count;
    fdl_stage_observation *stages;
} fdl_observation;

static inline void fdl_activity_add(fdl_activity *sum, const fdl_activity *part)
{
    sum->samples += part->samples;
    sum->spans += part->spans;
    sum->busy += part->busy;
    sum->cpu += part->cpu;
    sum->blocked += part->blocked;
    sum->squares += part->squares;
    sum->longest = fmax(sum->longest, part->longest);
    sum->chunks += part->chunks;
    sum->outputs += part->outputs;
    sum->bytes += part->bytes;
    sum->taken += part->taken;
}

/* One span, of at least one sample. */
static inline fdl_activity fdl_span(double samples, double busy, double cpu, double blocked)
{
    const double own = cpu + blocked;
    return (fdl_activity){samples, 1, busy, cpu, blocked, own * own / samples, busy};
}

#endif
