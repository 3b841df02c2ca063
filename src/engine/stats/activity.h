/* What a tree did during an interval. Times are in seconds. */
#ifndef FDL_ENGINE_STATS_ACTIVITY_H
#define FDL_ENGINE_STATS_ACTIVITY_H

#include <math.h>
#include <stdbool.h>

/* The activity of a stage or of the trainer. A span is one timed piece of work. A stage's spans
 * are its claims. The trainer's spans and samples are its steps. */
typedef struct fdl_activity {
    double samples, spans;
    double busy;    /* from the start of each span to its end */
    double cpu;     /* the part of `busy` on a CPU */
    double blocked; /* the part asleep; the rest of `busy` was spent waiting for a CPU */
    double squares; /* the sum of each span's (cpu + blocked)^2 / samples, for the variance */
    double longest; /* the busy time of the longest span */
    double chunks, outputs, bytes; /* of the chunks that the stage filled */
    double taken;                  /* outputs that the next stage's sequencer took */
} fdl_activity;

typedef struct fdl_stage_observation {
    int parent;       /* the stage that takes its output, which comes later; -1 for the last */
    double rows;      /* samples for each output, as planned */
    double min_bytes; /* of a sample */
    bool sequences;
    int workers, connector;
    int max_workers;
    bool workers_pinned, connector_pinned;
    fdl_activity activity;
} fdl_stage_observation;

typedef struct fdl_observation {
    double seconds;
    double waited;        /* by the trainer, for batches */
    fdl_activity trainer; /* between taking a batch and asking for the next */
    double cores, memory; /* that the tree may use */
    double held;          /* the bytes in the tree's connectors now */
    /* These cover the whole run. */
    double first_wait, device_wait, in_hooks;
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
