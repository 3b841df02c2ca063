/* The planner: it groups opened operators into stages. A plan never changes. */
#ifndef FDL_ENGINE_PLAN_H
#define FDL_ENGINE_PLAN_H

#include "core/operator.h"

typedef struct fdl_stage_plan {
    int first_operator, end_operator;
    int first_run, end_run;      /* its part of the plan's `runs` */
    const fdl_operator *batcher; /* its last operator, if that makes batches */
    int64_t batch_rows;          /* the most that one of those batches holds */
    const fdl_schema *input;     /* NULL for the source's stage */
    const fdl_schema *rows;      /* of a sample that has been through its runs */
    bool serial, waits;
    bool batched;           /* what leaves it is batches */
    int workers, connector; /* 0 unless pinned */
} fdl_stage_plan;

typedef struct fdl_plan {
    fdl_operator *operators; /* by id; the first is the source */
    int operator_count;
    fdl_operator **runs; /* those that work on each sample */
    int run_count;
    fdl_stage_plan *stages;
    int stage_count;
    int64_t positions; /* in the task list of a pass, or FDL_VARIES for a stream */
    int64_t tickets;   /* how many of those are worth reading */
    uint64_t seed;
    fdl_arena arena;
} fdl_plan;

/* Plans `plan->operators`, which are open; numbers their random streams and links neighbours. */
fdl_status fdl_plan_make(fdl_plan *plan, bool fuse, fdl_error *error);

/* Closes the operators too. They lie in the plan's arena. */
void fdl_plan_free(fdl_plan *plan);

static inline const fdl_operator *fdl_plan_last(const fdl_plan *plan)
{
    return &plan->operators[plan->operator_count - 1];
}

/* The index of the stage that holds an operator. */
int fdl_plan_stage_of(const fdl_plan *plan, int operator_id);

/* The source's name for a record; empty if it has none. */
const char *fdl_plan_record_name(const fdl_plan *plan, int64_t record);

/* Such as "sample 7 (cats/7.jpg)" or "batch 2 of epoch 0", as `fdl_plan_describe(...).message`. */
fdl_error fdl_plan_describe(const fdl_plan *plan, const fdl_ticket *ticket);

#endif
