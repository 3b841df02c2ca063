/* Declaring an operator. One descriptor feeds validation, `feedline ops` and the manual.
 *
 * For each use in a pipeline, Feedline allocates `state_size` zeroed bytes, stores the checked
 * parameters in them, and calls `open`. Then `run` is called for each sample, from several threads
 * at once unless the operator is FDL_SERIAL. An operator knows nothing of threads or connectors. */
#ifndef FEEDLINE_OPERATOR_H
#define FEEDLINE_OPERATOR_H

#include "columns.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each type names the field that receives it. Text and lists live until `close` has returned. */
typedef enum fdl_param_type {
    FDL_PARAM_BOOL,    /* bool */
    FDL_PARAM_INT,     /* int64_t */
    FDL_PARAM_FLOAT,   /* double */
    FDL_PARAM_TEXT,    /* const char * */
    FDL_PARAM_CHOICE,  /* int: an index into `choices` */
    FDL_PARAM_COLUMN,  /* int: the id of an input column; -1 if it is not given */
    FDL_PARAM_POINTER, /* void *, from fdl_pipeline_set_pointer() */
    FDL_PARAM_INPUTS,  /* int64_t: how many pipelines a built-in join takes */
} fdl_param_type;

/* The field that receives a list parameter. */
typedef struct fdl_list {
    int count;
    union {
        const int64_t *ints;
        const double *floats;
        const char *const *texts;
        const int *columns;
    };
    const char *const *names; /* of each value, if the parameter is `named` */
    const char *unsplit; /* the text as given, if it was one comma-separated value; else NULL */
} fdl_list;

typedef struct fdl_param {
    const char *name;
    const char *help;
    fdl_param_type type;
    size_t offset;        /* of its field in the state */
    const char *fallback; /* the default, as a user would type it */
    bool required;        /* with neither this nor a default, the field stays zero */
    int max_count;        /* makes it a list of 1 to this many values */
    bool named;           /* that list is a mapping: {a: 1, b: 2}, or "a=1,b=2" */
    bool names_optional;  /* in it, a value with no name is its own name */
    bool not_in_state;    /* it cannot change the order, so a saved state need not agree on it */
    double min, max; /* a number's range; a `max` of 0 is no limit, and both 0 are none at all */
    const char *const *choices; /* ends with NULL */
} fdl_param;

typedef enum fdl_kind {
    FDL_TRANSFORM,      /* changes samples */
    FDL_SOURCE,         /* starts a pipeline, and reads the record that fdl_sample_index() names */
    FDL_SHARD_OPERATOR, /* chooses and orders a source's records */
    FDL_TREE_OPERATOR,  /* joins pipelines, or changes the order or number of any samples */
    FDL_EXPANDER,       /* turns each sample into any number, with fdl_sample_emit() */
    FDL_JOIN,           /* the caller's own: takes each sample from one of several pipelines */
    FDL_BATCHER,        /* the caller's own: decides where each batch ends */
} fdl_kind;

/* What a shard operator chooses from. */
typedef struct fdl_pass {
    int64_t number;
    int64_t count;             /* of the input's positions */
    int64_t shard_count;       /* 0 if the input's order has mixed the shards */
    const int64_t *shard_ends; /* the position after each shard's last */
    /* Random bits for this operator and seed, the same on all ranks: new for each pass, and the
     * same for all passes. They need FDL_RANDOM. */
    uint64_t key, run_key;
} fdl_pass;

/* One output of a join, for which an input is to be picked. */
typedef struct fdl_join_output {
    int64_t number; /* from 0; it counts on through all epochs */
    double random;  /* uniform in [0, 1); it depends only on the seed, the operator and `number` */
    int64_t epoch_length; /* or FDL_ENDLESS */
    int input_count;
    const int64_t *input_lengths; /* of a pass on rank 0: counts, FDL_VARIES or FDL_ENDLESS */
} fdl_join_output;

/* An FDL_JOIN works as `mix` does, and gets its parameters `inputs` and `count` and its column
 * `source`. These functions run on any thread, in any order, and perhaps repeatedly. So their
 * results must depend only on their arguments. */
typedef struct fdl_join_functions {
    /* The input, from 0, whose next sample becomes this output. */
    int (*pick)(const void *state, const fdl_join_output *output);
    /* Optional: for how many earlier outputs `pick` gives `input`, which it gave for this one. With
     * this, the join has random access if its inputs do. Without it, the join is a stream. */
    int64_t (*turn)(const void *state, const fdl_join_output *output, int input);
} fdl_join_functions;

/* The samples that a batcher has collected for its next batch. */
typedef struct fdl_open_batch {
    int64_t pass, number; /* `number` counts the earlier batches of that pass */
    int64_t count;
    const int64_t *sizes;   /* of each sample, oldest first */
    int64_t total, largest; /* of the sizes */
} fdl_open_batch;

/* An FDL_BATCHER keeps the order of its samples. It pads as `pad_batch` does, and gets that
 * operator's parameters `value`, `multiple` and `axis`. These functions run on one thread at a
 * time, perhaps repeatedly. Their results must depend only on their arguments. */
typedef struct fdl_batcher_functions {
    /* Optional: a sample's size, from 0 to 2^40; by default, 1. `columns` is indexed by the ids
     * that FDL_PARAM_COLUMN parameters receive, and is valid during the call. */
    int64_t (*measure)(const void *state, const fdl_tensor *columns);
    /* Whether these samples, of which there are at least two, may be one batch. If not, the newest
     * begins the next batch. A batch may have 65536 samples at most, and never spans two passes. */
    bool (*fits)(const void *state, const fdl_open_batch *batch);
} fdl_batcher_functions;

/* One use of a descriptor in a pipeline. It may be used only inside `open` and `start`. */
typedef struct fdl_operator fdl_operator;

typedef struct fdl_descriptor {
    size_t size; /* sizeof(fdl_descriptor) */
    const char *name;
    const char *help;
    fdl_kind kind;
    unsigned flags;          /* see sample.h */
    const fdl_param *params; /* ends with a zeroed one */
    size_t state_size;

    /* Every function is optional, but a source needs `open` and `run`, a shard operator needs
     * `execute`, a join needs `join.pick`, and a batcher needs `batcher.fits`. */

    /* Checks the input columns and declares those that `run` writes. */
    fdl_status (*open)(void *state, fdl_operator *op, fdl_error *error);
    fdl_sample_fn run;
    /* Called whenever `open` was, also if it failed. */
    void (*close)(void *state);
    /* See fdl_sample_local(). */
    void (*free_local)(void *local);
    /* A source's name for a record in messages, such as its path. It lives until `close`. */
    const char *(*record_name)(const void *state, int64_t index);
    /* Tells a source, on the thread that will read it, of a record that comes soon. */
    void (*prefetch)(const void *state, int64_t index);
    /* Lets shard operators see a source's columns of one number or one string without reading the
     * record: it stores that element in `value`. One thread calls it, while the pipeline opens,
     * mostly in stored order. A string stays valid until the next call. */
    fdl_status (*peek)(void *state, int64_t index, int column, void *value, fdl_error *error);

    /* A shard operator maps each of its positions to one of its input's. For each pass, `pre` fills
     * a task list of `list_size` zeroed bytes, `execute` reads it on any number of threads, and
     * `post` frees what it points to. Several passes can be live at once, and one may be made
     * again, so a list depends on nothing but the state and the pass. */
    size_t list_size;
    int64_t (*count)(const void *state, int64_t input_count); /* by default, the same */
    fdl_status (*pre)(const void *state, const fdl_pass *pass, void *list, fdl_error *error);
    int64_t (*execute)(const void *state, const void *list, int64_t position);
    void (*post)(void *list);

    /* Gives the flags that depend on the parameters. They are added to `flags`. A column
     * parameter has no id yet: it is -1 if it has no value, and otherwise 0. */
    unsigned (*flags_for)(const void *state);
    /* Takes the resources that `run` needs. It is called once all operators are open and the
     * pipeline has been planned, so never for a pipeline that is refused. */
    fdl_status (*start)(void *state, fdl_operator *op, fdl_error *error);

    /* For a source or transform, in place of `run`: works on a whole chunk; see columns.h. If both
     * are given, they must give the same results, and Feedline chooses between them. */
    fdl_chunk_fn run_chunk;
    /* About how many rows `run_chunk` should get in one call, where the data and the memory allow.
     * With 0, a chunk has as many rows as take about half a millisecond. */
    int64_t min_rows;

    fdl_join_functions join;
    fdl_batcher_functions batcher;
} fdl_descriptor;

/* The column with this id, as it stands; valid until the next fdl_operator_declare(). */
FDL_API const fdl_column *fdl_operator_column(const fdl_operator *op, int id);

/* Says that `run` always writes `column`, which is new or replaces the one of that name. It is
 * copied. `id` may be NULL. */
FDL_API fdl_status fdl_operator_declare(fdl_operator *op, const fdl_column *column, int *id,
                                        fdl_error *error);

/* Gives a source random access to `count` records. A source that does not call this is a stream: it
 * is asked for index 0, 1, 2 and so on, one at a time, until it returns FDL_END, and then for 0
 * again in the next epoch.
 *
 * For an expander, it promises that every sample has `count` outputs. The pipeline's length then
 * stays known. */
FDL_API void fdl_operator_set_count(fdl_operator *op, int64_t count);

/* The same for a source whose records lie in shards, in order, with these counts. */
FDL_API fdl_status fdl_operator_set_shards(fdl_operator *op, const int64_t *counts,
                                           int64_t shard_count, fdl_error *error);

/* Adds to a source's fingerprint, by which a saved state knows other data. It should cover what the
 * records are and their order, and not where they are stored. */
FDL_API void fdl_operator_fingerprint(fdl_operator *op, const void *bytes, size_t size);

/* What a shard operator will choose from, without the keys. */
FDL_API fdl_pass fdl_operator_input(const fdl_operator *op);

/* For a shard operator: stores one element of the column's dtype, for the record at a position of
 * its input. The column must be a source's own, and the input's order the same in every pass. A
 * string stays valid until the next call. */
FDL_API fdl_status fdl_operator_peek(fdl_operator *op, int64_t position, int column, void *value,
                                     fdl_error *error);

/* The built-in operators, ending with NULL. Safe from any thread. */
FDL_API const fdl_descriptor *const *fdl_descriptors(void);

/* The parameters that every operator takes, ending with a zeroed one. Safe from any thread. */
FDL_API const fdl_param *fdl_common_params(void);

/* The built-in operator of this name; the error names the nearest. Safe from any thread. */
FDL_API fdl_status fdl_descriptor_find(const char *name, const fdl_descriptor **descriptor,
                                       fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
