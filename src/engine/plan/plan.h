/* The planner's result: a pipeline's operators, grouped into samplers and stages. A plan never
 * changes once the tree runs. */
#ifndef FDL_ENGINE_PLAN_PLAN_H
#define FDL_ENGINE_PLAN_PLAN_H

#include <feedline/pipeline.h>
#include <feedline/report.h>

#include "core/text.h"
#include "device/choice.h"
#include "engine/plan/sampler.h"
#include "shard/operators/resolver.h"

/* Where a stage's work is done. See engine/run/executor.h. */
typedef enum fdl_executor_kind {
    FDL_THREAD_EXECUTOR,
    FDL_DEVICE_EXECUTOR,
} fdl_executor_kind;

/* One stage. Its input is a sampler's tickets, or the output of one other stage. Only a sequencer's
 * stage can take the outputs of several stages. */
typedef struct fdl_stage_plan {
    /* The stage's operators. */
    int first_operator, end_operator;
    int first_run, end_run;       /* the stage's range in the plan's `runs` */
    fdl_operator *sequencer;      /* the only operator, if that is a sequencer; else NULL */
    const fdl_operator *expander; /* the only operator, if that is an expander; else NULL */
    const fdl_operator *batcher;  /* the last operator, if that is a batcher; else NULL */
    bool serial;                  /* the stage takes samples one at a time, in order */
    bool waits;                   /* an operator may block */
    bool drops;                   /* the number of samples may change in this stage */

    /* The stage's place in the tree. */
    int *inputs; /* the indexes of the input stages; none if the stage takes tickets */
    int input_count;
    int consumer;            /* the stage that takes this stage's output; 0 in the last stage */
    fdl_sampler *sampler;    /* the sampler in which the stage begins; NULL after all samplers */
    bool branching;          /* that sampler has joins, so not every operator sees every sample */
    bool one_pass_per_epoch; /* no later operator goes round its input again, as `repeat` does */

    /* The stage's output. */
    fdl_schema rows;          /* the columns of a sample after the stage's `runs` */
    const fdl_schema *output; /* the same columns, or the columns of the batcher's batches */
    bool sparse;              /* a column may have no value, because of `branching` or a cache */
    bool batched;             /* the output is batches */
    int64_t batch_rows;       /* the maximum number of rows in one of the batcher's batches */
    bool records_row_tickets; /* a later expander splits those batches, and needs their tickets */
    bool *pinned; /* by id in `rows`: the column leaves in pinned memory; NULL if none does */
    /* If set, `rows` has just one value, which holds these columns; see run/packed_rows.h. */
    const fdl_schema *packed;
    bool packs, unpacks; /* the stage makes such values, or makes batches of them */

    /* How the stage runs. */
    fdl_executor_kind executor;
    bool split_for_executor; /* only its executor separates this stage from the previous stage */
    int workers, connector;  /* 0 unless the user pinned the value */
    int min_workers;         /* the minimum to start with, for operators that wait for servers */
    /* The rows that a `run_chunk` in this stage asks for; 0 unless it asks for more than 1. */
    int64_t min_rows;
    /* The stage feeds a join of many streams, so it starts with few workers and chunks. */
    bool one_of_many;
} fdl_stage_plan;

/* The planner's input. The pointers are valid only while the planner runs. */
typedef struct fdl_plan_options {
    bool fuse;
    /* The columns that the caller reads, ending with NULL. A NULL list means all columns. */
    const char *const *columns;
    uint32_t host_dtypes; /* as in fdl_options */

    /* A parameter that names a column can be bound only after the operator's input has been
     * described. `bind_columns` binds those parameters, sets the operator's identity, and adds the
     * operator's parameters to `hash`. */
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
    fdl_operator **runs; /* the operators that work on each sample, in the order of their ids */
    int run_count;
    fdl_sampler *samplers;
    int sampler_count;
    fdl_stage_plan *stages; /* each stage comes after its inputs */
    int stage_count;
    const fdl_planner_pass_report **pass_reports; /* in the order in which the planner passes ran */
    int pass_count;
    struct fdl_pass_notes *notes; /* the notes of the planner pass that is running */
    fdl_arena arena;
} fdl_plan;

/* Closes the operators, and frees the plan's arena, which holds them. */
void fdl_plan_free(fdl_plan *plan);

static inline const fdl_operator *fdl_plan_root(const fdl_plan *plan)
{
    return &plan->run.operators[plan->run.operator_count - 1];
}

/* Returns the lowest id of an operator that the stage's workers may run. That can be before the
 * stage, because a worker goes back to the source to replace a bad sample. */
static inline int fdl_stage_lowest_operator(const fdl_stage_plan *stage)
{
    return stage->sampler ? stage->sampler->top->node.first : stage->first_operator;
}

/* The pool for the buffers in which a column leaves the stage. `pool` is the tree's. */
static inline fdl_pool *fdl_stage_column_pool(const fdl_stage_plan *stage, int id, fdl_pool *pool)
{
    return stage->pinned && stage->pinned[id] ? fdl_pool_pinned(pool) : pool;
}

/* Whether the stage reads from a source that has no random access. */
static inline bool fdl_stage_reads_stream(const fdl_stage_plan *stage)
{
    return stage->input_count == 0 && !stage->sampler->top->last_selector;
}

/* Returns the sampler that an operator belongs to, or NULL if the operator comes after all
 * samplers. */
fdl_sampler *fdl_plan_sampler_of(const fdl_plan *plan, const fdl_operator *op);

/* Returns the index of the stage that holds an operator. */
int fdl_plan_stage_of(const fdl_plan *plan, int operator_id);

/* Names a stage for messages, such as "stage 1 (delay, batch)". The text is in the result's
 * `chars`. */
fdl_text fdl_plan_stage_name(const fdl_plan *plan, int stage);

/* Returns the name that the source gives to the ticket's record, or "" if there is none. */
const char *fdl_plan_record_name(const fdl_plan *plan, const fdl_ticket *ticket);

/* Names a sample or a batch for messages, such as "sample 7 (cats/7.jpg)" or "batch 2 of epoch 0".
 * The text is in the result's `chars`. */
fdl_text fdl_plan_describe(const fdl_plan *plan, const fdl_ticket *ticket);

#endif
