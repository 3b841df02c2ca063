/* An iterator's plan and statistics at one moment. */
#ifndef FEEDLINE_REPORT_H
#define FEEDLINE_REPORT_H

#include <stdio.h>

#include "iterator.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Something that an operator counts, such as images whose depth was cut. */
typedef struct fdl_counter_report {
    const char *name;
    int64_t value;
} fdl_counter_report;

/* Counts and times cover the work done, which runs ahead of what was delivered. */
typedef struct fdl_operator_report {
    const char *name;
    int stage;
    int parent; /* the id of the operator that takes its output; -1 for the last */
    int input_count;
    int64_t length; /* its outputs in each pass on this rank, FDL_VARIES or FDL_ENDLESS */
    double passes;  /* for an input of `mix`, the passes over it in one of the mix; else 0 */
    int column_count;
    const fdl_column *const *columns; /* of its output */
    int64_t samples;                  /* its inputs so far, or a source's records */
    /* Its share of its stage's busy time, going by one timed sample in each chunk. */
    double seconds;
    int counter_count;
    const fdl_counter_report *counters;
} fdl_operator_report;

typedef struct fdl_stage_report {
    int first_operator, operator_count;
    int workers;           /* 0 when inline */
    int connector, filled; /* chunks that may wait, and that do */
    int64_t chunk;         /* the samples that a worker now claims at once */
    int64_t samples;
    /* Summed over its workers. Busy time that is neither on a CPU nor asleep was spent waiting for
     * a CPU. */
    double busy_seconds, cpu_seconds, blocked_seconds;
} fdl_stage_report;

/* A record that was skipped or replaced, listed once however often that happened. */
typedef struct fdl_bad_sample {
    int64_t index;
    const char *name; /* its path, if the source has one; else empty */
    const char *message;
    bool replaced;
    int64_t times;
} fdl_bad_sample;

/* What the tuner did to one stage. */
typedef struct fdl_decision {
    double seconds; /* into the run */
    int stage;
    int workers, connector; /* from then on */
    const char *text;       /* the change and its reason, in words */
} fdl_decision;

/* What one of the planner's passes did, in sentences. It has none if it found nothing to do. */
typedef struct fdl_planner_pass_report {
    const char *name;
    int note_count;
    const char *const *notes;
} fdl_planner_pass_report;

typedef struct fdl_report {
    int64_t steps, samples, skipped, replaced; /* as delivered */
    double seconds;      /* since the first fdl_iterator_next(), until the run stopped */
    double wait_seconds; /* of those, spent inside it */
    /* In words: what limits the run, and what would lift that. */
    const char *bottleneck, *advice;
    size_t memory_budget, memory_used, memory_peak; /* bytes in connectors and scratch memory */
    const char *instruction_set;
    const char *device; /* the name of the OpenCL device that makes images, or "host" */
    int rank, world;
    int operator_count, stage_count;
    const fdl_operator_report *const *operators; /* by id */
    const fdl_stage_report *const *stages;       /* each after its inputs */
    int64_t bad_sample_count;
    const fdl_bad_sample *const *bad_samples; /* in the order met, up to 100,000 */
    int64_t decision_total;                   /* ever made */
    int decision_count;
    const fdl_decision *const *decisions; /* the last 100, oldest first */
    int64_t records;                      /* of all sources together, or FDL_VARIES */
    int planner_pass_count;
    const fdl_planner_pass_report *const *planner_passes; /* in the order in which they ran */
} fdl_report;

/* The caller frees the report. Its names and columns are valid until the iterator closes. */
FDL_API fdl_status fdl_iterator_report(fdl_iterator *iterator, fdl_report **report,
                                       fdl_error *error);

/* Takes NULL. */
FDL_API void fdl_report_free(fdl_report *report);

/* Writes what `feedline plan` prints: the stages, the planner's decisions, the columns and the
 * length. The text is for people, and its layout may change. */
FDL_API fdl_status fdl_iterator_print_plan(fdl_iterator *iterator, FILE *file, fdl_error *error);

/* Writes one line of that: a column's name, type and first classes. */
FDL_API void fdl_column_print(const fdl_column *column, FILE *file);

#ifdef __cplusplus
}
#endif
#endif
