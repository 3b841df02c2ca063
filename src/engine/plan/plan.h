/* What the planner makes of a pipeline: its operators, grouped into samplers and stages. Once the
 * tree runs, a plan never changes. */
#ifndef FDL_ENGINE_PLAN_PLAN_H
#define FDL_ENGINE_PLAN_PLAN_H

#include <feedline/pipeline.h>
#include <feedline/report.h>

#include "core/text.h"
#include "engine/plan/sampler.h"
#include "shard/operators/resolver.h"

/* Where a stage's work is done. See engine/run/executor.h. */
typedef enum fdl_executor_kind {
    FDL_THREAD_EXECUTOR,
    FDL_DEVICE_EXECUTOR,
} fdl_executor_kind;

/* A stage takes tickets, or the output of one stage, or, to sequence them, those of several. */
typedef struct fdl_stage_plan {
    int first_operator, end_operator;
    int first_run, end_run; /* its part of the plan's `runs` */
    int *inputs;            /* stages; none if it takes its sampler's tickets */
    int input_count;
    int consumer;            /* the stage that takes its output; 0 in the last */
    fdl_sampler *sampler;    /* that it begins in; NULL above all samplers */
    bool branching;          /* that sampler has joins, so not every operator sees every sample */
    bool sparse;             /* for that reason, or for a cache, a column may have no value */
    fdl_operator *sequencer; /* its only operator, if that orders a stream */
    const fdl_operator *batcher;  /* its last operator, if that makes batches */
    const fdl_operator *expander; /* its only operator, if that is an expander */
    bool records_row_tickets;     /* an expander splits its batches again */
    int64_t batch_rows;           /* the most that one of those batches holds */
    fdl_schema rows;              /* of a sample that has been through its runs */
    const fdl_schema *output;     /* the same, or that of its batches */
    int64_t passes;               /* that the run needs of it, or FDL_ENDLESS */
    fdl_executor_kind executor;
    bool split_for_executor; /* with the same executor, it would be part of the stage before it */
    bool serial, waits, drops;
    /* It feeds a join of many streams, so it starts with few threads and chunks. */
    bool one_of_many;
    bool batched;           /* what leaves it is batches */
    int workers, connector; /* 0 unless pinned */
    int min_workers;        /* to start with, for operators that wait for servers */
    int64_t min_rows;       /* that its claims should have, for a `run_chunk` here or further on */
} fdl_stage_plan;

/* What the planner is given. The pointers are valid only while it runs. */
typedef struct fdl_plan_options {
    int64_t epochs; /* or FDL_ENDLESS */
    bool fuse;
    const char *const *columns; /* that the caller reads, ending with NULL; NULL for all */

    /* Parameters that name columns can be bound only once the operator's input is described. This
     * binds them, gives the operator its identity, and adds its parameters to `hash`. */
    const fdl_pipeline *pipeline;
    fdl_status (*bind_columns)(const fdl_pipeline *pipeline, fdl_operator *op, uint64_t *hash,
                               fdl_error *error);
} fdl_plan_options;

typedef struct fdl_plan {
    fdl_run run;
    fdl_plan_options options;
    uint64_t hash; /* of the operators' names and parameters */
    fdl_device_choice device_choice;
    struct fdl_client *shared_client; /* borrowed from the sources */
    fdl_task_lists *task_lists;
    fdl_operator **runs; /* the operators that work on each sample, by id */
    int run_count;
    fdl_sampler *samplers;
    int sampler_count;
    fdl_stage_plan *stages; /* each after its inputs */
    int stage_count;
    const fdl_planner_pass_report **pass_reports; /* in the order in which they ran */
    int pass_count;
    struct fdl_pass_notes *notes; /* of the pass that is running */
    fdl_arena arena;
} fdl_plan;

/* Closes the operators too. They lie in the plan's arena. */
void fdl_plan_free(fdl_plan *plan);

static inline const fdl_operator *fdl_plan_root(const fdl_plan *plan)
{
    return &plan->run.operators[plan->run.operator_count - 1];
}

/* The lowest id that its workers may run: to replace a bad sample, they go back to the source. */
static inline int fdl_stage_lowest_operator(const fdl_stage_plan *stage)
{
    return stage->sampler ? stage->sampler->top->node.first : stage->first_operator;
}

/* Whether it calls a source that has no random access. */
static inline bool fdl_stage_reads_stream(const fdl_stage_plan *stage)
{
    return stage->input_count == 0 && !stage->sampler->top->last_selector;
}

/* The sampler that an operator belongs to; NULL if it comes after all samplers. */
fdl_sampler *fdl_plan_sampler_of(const fdl_plan *plan, const fdl_operator *op);

/* The index of the stage that holds an operator. */
int fdl_plan_stage_of(const fdl_plan *plan, int operator_id);

/* Such as "stage 1 (delay, batch)", as `fdl_plan_stage_name(...).chars`. */
fdl_text fdl_plan_stage_name(const fdl_plan *plan, int stage);

/* Its source's name for a record; empty if it has none. */
const char *fdl_plan_record_name(const fdl_plan *plan, const fdl_ticket *ticket);

/* Such as "sample 7 (cats/7.jpg)" or "batch 2 of epoch 0", as `fdl_plan_describe(...).chars`. */
fdl_text fdl_plan_describe(const fdl_plan *plan, const fdl_ticket *ticket);

#endif
