/* Declaring an operator. An operator is declared once, in a descriptor. Parameter checking,
 * `feedline ops` and the manual all come from that descriptor.
 *
 * For each use of a descriptor in a pipeline, Feedline allocates a state of `state_size` zeroed
 * bytes, stores the checked parameters in the state, and calls `open`. Once the pipeline is
 * planned, Feedline calls `start`. It then calls `run` for each sample. Several threads call `run`
 * at once, unless the operator has the flag FDL_SERIAL. An operator needs no code for threads or
 * connectors. */
#ifndef FEEDLINE_OPERATOR_H
#define FEEDLINE_OPERATOR_H

#include "columns.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The type of a parameter. Each comment gives the C type of the field that receives the value. Text
 * and lists stay valid until `close` has returned. */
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
    const char *const *names; /* the name of each value, if the parameter is `named` */
    /* The original text, if the list was given as one comma-separated value. Otherwise NULL. */
    const char *unsplit;
} fdl_list;

typedef struct fdl_param {
    const char *name;
    const char *help;
    fdl_param_type type;
    size_t offset;        /* of the parameter's field in the state */
    const char *fallback; /* the default, as a user would type it */
    /* If a parameter is not required, has no default and is not given, its field stays zero. */
    bool required;
    int max_count;       /* if above 0, the parameter is a list of 1 to this many values */
    bool named;          /* the list is a mapping: {a: 1, b: 2}, or "a=1,b=2" */
    bool names_optional; /* in that mapping, a value with no name is its own name */
    /* The parameter cannot change the order of samples, so it may differ from its value when a
     * state was saved. */
    bool not_in_state;
    /* The range of a number. If `max` is 0, there is no upper limit. If both are 0, there is no
     * limit at all. */
    double min, max;
    const char *const *choices; /* ends with NULL */
} fdl_param;

typedef enum fdl_kind {
    FDL_TRANSFORM,      /* changes samples */
    FDL_SOURCE,         /* starts a pipeline; reads the record that fdl_sample_index() names */
    FDL_SHARD_OPERATOR, /* chooses and orders a source's records */
    FDL_TREE_OPERATOR,  /* built-in only: joins pipelines, or changes samples' order or number */
    FDL_EXPANDER,       /* turns each sample into any number, with fdl_sample_emit() */
    FDL_JOIN,           /* user-defined: takes each sample from one of several pipelines */
    FDL_BATCHER,        /* user-defined: decides where each batch ends */
} fdl_kind;

/* One pass over the input that a shard operator chooses from. */
typedef struct fdl_pass {
    int64_t number;
    int64_t count;             /* how many positions the input has */
    int64_t shard_count;       /* 0 if the input's order has mixed the shards */
    const int64_t *shard_ends; /* for each shard, the position after its last record */
    /* Random bits that depend on the operator and the seed, and are the same on all ranks. `key` is
     * new for each pass, and `run_key` is the same for all passes. The operator needs the flag
     * FDL_RANDOM. */
    uint64_t key, run_key;
} fdl_pass;

/* One output of a join. The join picks the input that supplies this output. */
typedef struct fdl_join_output {
    int64_t number; /* counts from 0, and does not restart with a new epoch */
    /* Uniform in [0, 1). The value depends only on the seed, the operator and `number`. */
    double random;
    int64_t epoch_length; /* or FDL_ENDLESS */
    int input_count;
    /* The length of each input's pass on rank 0: a count, FDL_VARIES or FDL_ENDLESS. */
    const int64_t *input_lengths;
} fdl_join_output;

/* The functions of an FDL_JOIN. Such a join works as `mix` does. Like `mix`, it has the parameters
 * `inputs` and `count`, and adds the column `source`.
 *
 * These functions may run on any thread, in any order, and more than once for the same output. So
 * their results must depend only on their arguments. */
typedef struct fdl_join_functions {
    /* Returns the input, counted from 0, whose next sample becomes this output. */
    int (*pick)(const void *state, const fdl_join_output *output);
    /* Optional. `input` is what `pick` returned for this output. Returns the number of earlier
     * outputs for which `pick` returns the same input. With this function, the join has random
     * access if its inputs do. Without this function, the join is a stream. */
    int64_t (*turn)(const void *state, const fdl_join_output *output, int input);
} fdl_join_functions;

/* The samples that a batcher has collected for its next batch. */
typedef struct fdl_open_batch {
    int64_t pass, number; /* `number` counts the earlier batches of that pass */
    int64_t count;
    const int64_t *sizes;   /* the size of each sample, oldest first */
    int64_t total, largest; /* the sum and the maximum of the sizes */
} fdl_open_batch;

/* The functions of an FDL_BATCHER. Such a batcher keeps its samples in order. It pads them as
 * `pad_batch` does, and has that operator's parameters `value`, `multiple` and `axis`.
 *
 * These functions run on one thread at a time, but may run more than once for the same samples. So
 * their results must depend only on their arguments. */
typedef struct fdl_batcher_functions {
    /* Optional. Returns a sample's size, from 0 to 2^40. Without this function, every size is 1.
     * `columns` is indexed by the ids that FDL_PARAM_COLUMN parameters receive, and is valid only
     * during the call. */
    int64_t (*measure)(const void *state, const fdl_tensor *columns);
    /* Returns whether these samples may form one batch. There are always at least two. If the
     * result is false, the newest sample begins the next batch. A batch may have at most 65536
     * samples, and never spans two passes. */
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
    const fdl_param *params; /* ends with a zeroed entry */
    size_t state_size;

    /* The kind decides which functions are required:
     *
     *   transform       none
     *   source          `open`, and `run` or `run_chunk`
     *   expander        `run`
     *   shard operator  `execute`
     *   join            `join.pick`
     *   batcher         `batcher.fits`
     *
     * Only a transform or a source may have `run_chunk`. A shard operator, a join or a batcher must
     * not have `run`. All other functions are optional. */

    /* Checks the input columns, and declares the columns that `run` writes. */
    fdl_status (*open)(void *state, fdl_operator *op, fdl_error *error);
    fdl_sample_fn run;
    /* Called for every operator whose `open` was called, even if `open` failed. */
    void (*close)(void *state);
    /* Frees what the operator stored for one thread; see fdl_sample_local(). */
    void (*free_local)(void *local);
    /* For a source: returns the name that messages use for a record, such as its path. The name
     * must stay valid until `close`. */
    const char *(*record_name)(const void *state, int64_t index);
    /* Tells a source that a record will be read soon. It is called on the thread that will read the
     * record. */
    void (*prefetch)(const void *state, int64_t index);
    /* For a source: lets shard operators see a column's value without reading the whole record. The
     * column holds one number or one string, which the function stores in `value`. A string must
     * stay valid until the next call. One thread makes all calls, while the pipeline opens. The
     * calls come mostly in stored order. */
    fdl_status (*peek)(void *state, int64_t index, int column, void *value, fdl_error *error);

    /* A shard operator maps each position of its output to a position of its input. For each pass,
     * `pre` fills in a task list, which starts as `list_size` zeroed bytes. `execute` reads the
     * list, on any number of threads at once, and returns the input position. `post` frees whatever
     * the list points to. `count` returns the number of output positions.
     *
     * The lists of several passes can exist at once, and the list of one pass may be made again. So
     * a list must depend only on the state and the pass. */
    size_t list_size;
    int64_t (*count)(const void *state, int64_t input_count); /* by default, `input_count` */
    fdl_status (*pre)(const void *state, const fdl_pass *pass, void *list, fdl_error *error);
    int64_t (*execute)(const void *state, const void *list, int64_t position);
    void (*post)(void *list);

    /* Returns the flags that depend on the parameters, which are added to `flags`. It is called
     * before `open`, so a column parameter has no id yet. That parameter's field is -1 if it has no
     * value, and otherwise 0. */
    unsigned (*flags_for)(const void *state);
    /* Acquires the resources that `run` needs. It is called after all operators are open and the
     * pipeline has been planned. So it is never called for a pipeline that the planner refuses. */
    fdl_status (*start)(void *state, fdl_operator *op, fdl_error *error);

    /* For a source or a transform: an alternative to `run` that works on a whole chunk; see
     * columns.h. If a descriptor has both functions, they must give the same results, and Feedline
     * chooses which to call. */
    fdl_chunk_fn run_chunk;
    /* Roughly how many rows `run_chunk` should get in one call, if there is enough data and memory.
     * With 0, a chunk has as many rows as take about half a millisecond. */
    int64_t min_rows;

    fdl_join_functions join;
    fdl_batcher_functions batcher;
} fdl_descriptor;

/* Returns the column with this id, including any change that the operator has declared so far. The
 * result is valid until the next fdl_operator_declare(). */
FDL_API const fdl_column *fdl_operator_column(const fdl_operator *op, int id);

/* Declares that `run` always writes `column`. The column is added, or replaces an existing column
 * of the same name. `column` is copied. The column's id is stored in `*id`, unless `id` is NULL. */
FDL_API fdl_status fdl_operator_declare(fdl_operator *op, const fdl_column *column, int *id,
                                        fdl_error *error);

/* For a source: declares that it has random access to `count` records. A source that does not call
 * this function is a stream. A stream is asked for index 0, 1, 2 and so on, one at a time, until it
 * returns FDL_END. The next epoch starts at index 0 again.
 *
 * For an expander: promises that every sample has `count` outputs. The pipeline's length then stays
 * known. */
FDL_API void fdl_operator_set_count(fdl_operator *op, int64_t count);

/* Like fdl_operator_set_count(), for a source whose records are stored in shards. `counts` gives
 * the number of records in each shard, in order. */
FDL_API fdl_status fdl_operator_set_shards(fdl_operator *op, const int64_t *counts,
                                           int64_t shard_count, fdl_error *error);

/* Adds bytes to a source's fingerprint. A saved state records the fingerprint, so that resuming
 * with different data is detected. The bytes should cover what the records are and their order, but
 * not where they are stored. */
FDL_API void fdl_operator_fingerprint(fdl_operator *op, const void *bytes, size_t size);

/* Returns the input that a shard operator will choose from. The random keys are not set. */
FDL_API fdl_pass fdl_operator_input(const fdl_operator *op);

/* For a shard operator: reads a column of the record at `position` in the operator's input. It
 * stores one element of the column's dtype in `value`. A string stays valid until the next call.
 * The column must come straight from a source, and the input's order must be the same in every
 * pass. */
FDL_API fdl_status fdl_operator_peek(fdl_operator *op, int64_t position, int column, void *value,
                                     fdl_error *error);

/* Returns the built-in operators, in a list that ends with NULL. Safe from any thread. */
FDL_API const fdl_descriptor *const *fdl_descriptors(void);

/* Returns the parameters that every operator takes, in a list that ends with a zeroed entry. Safe
 * from any thread. */
FDL_API const fdl_param *fdl_common_params(void);

/* Finds the built-in operator with this name. If there is none, the error suggests the most similar
 * name. Safe from any thread. */
FDL_API fdl_status fdl_descriptor_find(const char *name, const fdl_descriptor **descriptor,
                                       fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
