/* The user's function, as a source, a transform, a filter and an expander. */
#include <feedline/pipeline.h>
#include <limits.h>

#include "core/error.h"
#include "core/operator.h"

typedef struct callback {
    const fdl_callback *function; /* only until it has opened */
    int64_t count;
    fdl_list seen_to_vary;
    fdl_list reads;
    fdl_sample_fn run;
    void *context;
} callback;

static fdl_status open_callback(void *state, fdl_operator *op, fdl_error *error)
{
    callback *self = state;
    if (op->as_expander && self->function->run_chunk)
        return fdl_fail(error, FDL_ERROR_USAGE, "it needs `run`, and takes no `run_chunk`");
    self->run = self->function->run;
    self->context = self->function->context;
    op->chunks = (fdl_chunk_function){self->function->run_chunk, self->context, !self->run,
                                      self->function->min_rows};
    op->flags |= self->function->flags | FDL_USERS_CODE;
    op->free_local = self->function->free_local;
    if (self->function->name) {
        const char *name = fdl_arena_text(&op->arena, self->function->name);
        if (!name)
            return fdl_fail_memory(error);
        op->name = name;
    }
    if (self->reads.count > 0)
        op->flags |= FDL_READS_ONLY_ITS_COLUMNS;
    fdl_operator_set_count(op, self->count);
    for (int i = 0; i < self->function->column_count; i++) {
        int id = -1;
        FDL_TRY(fdl_operator_declare(op, &self->function->columns[i], &id, error));
        op->schema.fields[id].lengths = (fdl_length_axes){0};
        if (i < self->seen_to_vary.count)
            op->schema.fields[id].lengths =
                (fdl_length_axes){FDL_LENGTHS_OBSERVED, (unsigned)self->seen_to_vary.ints[i]};
    }
    return FDL_OK;
}

static fdl_status run_callback(void *state, fdl_sample *sample, fdl_error *error)
{
    const callback *self = state;
    return self->run(self->context, sample, error);
}

#define CALLBACK_FUNCTIONS \
    .state_size = sizeof(callback), .open = open_callback, .run = run_callback

#define SEEN_TO_VARY_PARAM                                                                       \
    FDL_PARAM(callback, seen_to_vary, INT),                                                      \
        .max_count = INT_MAX, .min = 0, .max = 1 << FDL_MAX_DIMS, .not_in_state = true,          \
        .help = "For a program that infers the columns' types from samples: for each column, a " \
                "bit for each axis in which those samples differed. Only those axes count "      \
                "as lengths."

#define READS_PARAM                                                                           \
    FDL_PARAM(callback, reads, COLUMN),                                                       \
        .max_count = INT_MAX, .not_in_state = true,                                           \
        .help = "Promises that the function reads only these columns, so that others can be " \
                "dropped before it. By default it may read all."

const fdl_descriptor fdl_callback_op = {
    .name = "callback",
    .help = "Gets each record from the program's own function.",
    .kind = FDL_SOURCE,
    .flags = FDL_WAITS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(callback, function, POINTER), .required = true,
             .help = "Given by fdl_pipeline_add_source()."},
            {FDL_PARAM(callback, count, INT), .fallback = "-1", .min = -1, .max = 0x1p62,
             .help = "The number of records, or -1 for a stream."},
            {SEEN_TO_VARY_PARAM},
            {0},
        },
    CALLBACK_FUNCTIONS,
};

const fdl_descriptor fdl_map_op = {
    .name = "map",
    .help = "Calls the program's own function on each sample.",
    .flags = FDL_WAITS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(callback, function, POINTER), .required = true,
             .help = "Given by fdl_pipeline_add_map()."},
            {READS_PARAM},
            {SEEN_TO_VARY_PARAM},
            {0},
        },
    CALLBACK_FUNCTIONS,
};

const fdl_descriptor fdl_filter_op = {
    .name = "filter",
    .help = "Lets the program's own function leave samples out.",
    .flags = FDL_WAITS | FDL_DROPS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(callback, function, POINTER), .required = true,
             .help = "Given by fdl_pipeline_add_filter()."},
            {READS_PARAM},
            {0},
        },
    CALLBACK_FUNCTIONS,
};

const fdl_descriptor fdl_flat_map_op = {
    .name = "flat_map",
    .help = "Lets the program's own function turn each sample into any number of samples.",
    .kind = FDL_EXPANDER,
    .flags = FDL_WAITS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(callback, function, POINTER), .required = true,
             .help = "Given by fdl_pipeline_add_flat_map()."},
            {READS_PARAM},
            {FDL_PARAM(callback, count, INT), .min = 1, .max = FDL_MAX_OUTPUTS,
             .help = "Promises that every sample gives this many, so that the length stays known."},
            {SEEN_TO_VARY_PARAM},
            {0},
        },
    CALLBACK_FUNCTIONS,
};
