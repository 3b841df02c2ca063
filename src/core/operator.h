/* An operator, which is one use of a descriptor in a pipeline.
 *
 * Binding (api/bind.h) fills in the parameters. Then the descriptor's `open` describes the
 * operator: its columns, its length, its flags and the part for its kind. `open` changes no other
 * operator, and no descriptor. The planner decides everything that involves several operators. The
 * planner uses only what the operators have described, and never their names. While the pipeline
 * runs, only an operator's counters change. */
#ifndef FDL_CORE_OPERATOR_H
#define FDL_CORE_OPERATOR_H

#include "core/base.h"
#include "core/batcher.h"
#include "core/expander.h"
#include "core/join.h"
#include "core/random.h"
#include "core/run.h"
#include "core/schema.h"
#include "core/selector.h"
#include "core/sequencer.h"
#include "core/source.h"

#define FDL_MAX_OPERATORS 131072
#define FDL_MAX_DEPTH 256 /* operators on one path from a source to the root */
#define FDL_MAX_WORKERS 1024
#define FDL_MAX_CONNECTOR 65536
#define FDL_MAX_COUNTERS 6
#define FDL_MAX_LENGTH (INT64_C(1) << 62)

/* The library's private flags. They use the bits above the public flags of feedline/sample.h. */
enum {
    FDL_PUBLIC_FLAGS = (1 << 16) - 1,

    /* Flags for any operator. */
    FDL_USERS_CODE = 1 << 16,    /* the operator runs the user's code */
    FDL_OPENED = 1 << 17,        /* `open` was called, so `close` must be called too */
    FDL_SKIPS_RUN = 1 << 18,     /* with these parameters, `run` has nothing to do */
    FDL_STATE_BY_RANK = 1 << 19, /* the operator's progress differs between ranks */

    /* A join that takes each sample from just one input. */
    FDL_PICKS_ONE_INPUT = 1 << 20,

    /* The remaining flags follow from the parameters alone, before any operator is opened. */

    /* A join that makes each sample from one sample of every input. */
    FDL_PAIRS_INPUTS = 1 << 21,
    /* A source that can read one file after another, without an index. */
    FDL_MAY_STREAM_FILES = 1 << 22,
    /* The input must have random access. Shard operators always need that, even with no flag. */
    FDL_NEEDS_RANDOM_ACCESS = 1 << 23,
    /* The operator assigns its input's samples to the ranks in turn. */
    FDL_PARTITIONS_IN_TURN = 1 << 24,
    /* The operator makes its input endless. */
    FDL_REPEATS_FOR_EVER = 1 << 25,
    /* The operator reorders whole files, but not the records in a file. */
    FDL_SHUFFLES_FILES = 1 << 26,
    /* The operator is random, but draws one order for all passes. */
    FDL_SAME_ORDER_EACH_PASS = 1 << 27,
    /* The selector is moved before the shuffles that precede it; see engine/plan/selectors.c. */
    FDL_GOES_BEFORE_SHUFFLES = 1 << 28,
    /* The selector draws its own order, so the shuffles that precede it are skipped. */
    FDL_REPLACES_SHUFFLES = 1 << 29,
};

#define FDL_UNEQUAL_STEPS_ADVICE \
    "use partition: {remainder: pad}, drop or wrap; or, on a stream, an endless repeat"

/* Begins the initializer of a parameter that is stored in the state's field of the same name. */
#define FDL_PARAM(state, field, param_type) \
    .name = #field, .type = FDL_PARAM_##param_type, .offset = offsetof(state, field)

/* Identifies a sample. The ticket is also the key of the sample's random draws. So a record gets
 * the same augmentation in a pass, whatever its position in the order and whichever rank reads
 * it. */
typedef struct fdl_ticket {
    int64_t pass;   /* the pass over the record's source */
    int64_t record; /* the record's index; for a batch, its number in the pass */
    uint64_t salt;  /* distinguishes the copies of a record in one pass */
    int source;     /* the id of the source; for a batch, the id of the batcher */
    bool padding;   /* the sample is a copy that only makes the ranks' lengths equal */
} fdl_ticket;

typedef struct fdl_counter {
    const char *name;
    atomic_int_fast64_t value;
} fdl_counter;

/* Where the class numbers come from, in the columns that an operator writes. */
typedef enum fdl_class_origin {
    FDL_CLASSES_FROM_INPUT, /* the operator numbers no classes itself */
    FDL_CLASSES_GIVEN,      /* the user gave the classes */
    FDL_CLASSES_INFERRED,   /* from the class names that happen to occur in the data */
    FDL_CLASSES_STORED,     /* stored with the data; perhaps inferred when it was packed */
} fdl_class_origin;

/* The parameters that every operator takes. */
typedef struct fdl_common {
    int64_t workers, connector; /* 0 unless the user pinned the value */
    int on_error;               /* an fdl_on_error */
} fdl_common;

/* An operator's place in the tree. Ids rise from the sources to the root. A *branch* is a source or
 * a join, together with the operators that follow it up to the next join. */
typedef struct fdl_node {
    /* The lowest id among this operator and all operators that feed it. */
    int first;
    /* The id of the source or join that starts this operator's branch. */
    int branch;
    /* Set only in that source or join: the id after the branch's last operator. */
    int branch_end;
    /* The number of sources up to and including this operator. Unlike an id, this number stays the
     * same when another kind of operator is added to the pipeline. */
    int sources_so_far;
    /* The same count, for sources and joins together. */
    int branches_so_far;
    /* The number of operators on the longest path from a source, including this operator. */
    int depth;
    /* For each input, its id plus one. */
    int64_t *input_ends;
    /* The lowest id that a column added by this operator can have. */
    int first_new_column;
    /* How many operators in the pipeline have this operator's descriptor. */
    size_t same_kind_count;
} fdl_node;

/* What the planner has decided for an operator. Only the planner's passes write it. */
typedef struct fdl_planned {
    /* A source of files does this operator's work, so the operator passes its input on
     * unchanged. */
    bool absorbed;
    /* Set in an input of `zip`: a source whose files must end at the same records as the files of
     * the other inputs. */
    const fdl_operator *paired_source;
    /* The output columns that a later operator or the caller reads. Only these columns leave a
     * stage. So the `values` that a sequencer sees are in the order of its input's
     * `planned.output`. */
    const fdl_schema *output;
    bool skips_columns; /* the operator is a source that need not write its other columns */
    bool must_run;      /* the planner has given the operator work, despite FDL_SKIPS_RUN */
    bool pins_files;    /* it puts the files that it reads or decodes where a device fetches them */
    int stage;          /* the index of the operator's stage */
    /* The number of earlier operators that work on each sample. It is an index into the plan's
     * `runs`. */
    int runs_before;
    /* The next cache, whose hits skip this operator. NULL if there is none. */
    const fdl_operator *cached_by;
} fdl_planned;

/* What an operator adds to the report. */
typedef struct fdl_reporting {
    /* How to make the operator cheaper. It is shown if the operator is the bottleneck, and may be
     * NULL. */
    const char *advice;
    /* Returns a sentence to add to the report's advice, or NULL. */
    const char *(*suggest)(const fdl_operator *op);
    fdl_counter counters[FDL_MAX_COUNTERS]; /* the counters in use have names, and come first */
} fdl_reporting;

/* How an operator works on whole chunks. The fields start with the descriptor's values. */
typedef struct fdl_chunk_function {
    fdl_chunk_fn run; /* NULL if the operator takes only single samples */
    void *context;
    bool required; /* the operator has no function for a single sample */
    int64_t min_rows;
} fdl_chunk_function;

struct fdl_operator {
    const fdl_descriptor *descriptor;
    void *state;
    fdl_arena arena; /* memory that lives as long as the operator */
    const fdl_run *run;
    const char *name;  /* for messages: the descriptor's name, or a callback's own */
    const char *place; /* "file:line:column: ", or empty */
    /* The descriptor's flags, and the flags that follow from the parameters and the data. */
    unsigned flags;
    void (*free_local)(void *local); /* the descriptor's, or a callback's own */
    fdl_chunk_function chunks;
    fdl_common common;
    /* Text that must be the same when a saved state is resumed. NULL if the operator has no effect
     * on the order of samples. */
    const char *identity;
    uint64_t fingerprint; /* a hash of the data that the operator reads or has peeked at */
    fdl_random_key random_key;
    fdl_class_origin class_origin;

    int id;
    fdl_operator **inputs;
    int input_count;
    fdl_operator *parent;
    fdl_node node;

    /* The operator's output. These fields start with the values of the first input. */
    fdl_schema schema;
    const int64_t *lengths; /* of a pass on each rank: a count, FDL_VARIES or FDL_ENDLESS */
    int64_t length;         /* on this rank */
    int64_t unit;           /* how many consecutive samples must stay together in one batch */
    bool batched, partitioned;
    bool rereadable; /* each sample comes from one slot of one sampler, so it can be read again */
    /* If the output has random access: the last operator so far that does not map positions one to
     * one. The search for a position's records begins at that operator. NULL for a stream. */
    fdl_operator *last_selector;

    /* One part for each kind of operator. A part is NULL unless the operator is of that kind. */
    fdl_source *as_source;
    fdl_selector *as_selector; /* set for all but transforms; see fdl_operator_selects() */
    const fdl_sequencer *as_sequencer;
    fdl_expander *as_expander;
    fdl_join *as_join;
    fdl_batcher *as_batcher;
    struct fdl_image_operator *as_image; /* see ops/image/describe.h */
    /* For a cache: returns whether the record is cached. */
    bool (*cache_holds)(const fdl_operator *op, int64_t record);
    /* For a cache, before each sample: starts to fetch what it holds of the `count` samples that
     * follow into the CPU's cache. Returns whether it holds the first. */
    bool (*cache_prefetch)(const fdl_operator *op, const fdl_ticket *next, int64_t count);

    fdl_planned planned;
    fdl_reporting report;
};

/* Whether the engine calls the operator's `run` or `run_chunk`. */
static inline bool fdl_operator_runs(const fdl_operator *op)
{
    return (op->descriptor->run || op->chunks.run) &&
           (!(op->flags & FDL_SKIPS_RUN) || op->planned.must_run);
}

/* Whether the operator is the user's code. The engine checks that such an operator writes the
 * columns that it declared. */
static inline bool fdl_operator_is_users(const fdl_operator *op)
{
    return (op->flags & FDL_USERS_CODE) != 0;
}

/* Whether a source must write this column when the pipeline runs. A record can also be read to
 * compute its content hash, which needs all columns. So a source's `run` must call
 * fdl_sample_needs() instead. */
static inline bool fdl_operator_needs(const fdl_operator *op, int column)
{
    return !op->planned.skips_columns || fdl_schema_has(op->planned.output, column);
}

/* Whether the operator holds samples for later. A resumed run must read those samples again. */
static inline bool fdl_operator_holds_samples(const fdl_operator *op)
{
    return op->as_sequencer && op->as_sequencer->adopt;
}

/* Whether the operator is a selector, which maps each of its positions to a position of its only
 * input. */
static inline bool fdl_operator_selects(const fdl_operator *op)
{
    return op->as_selector && op->as_selector->previous;
}

/* Returns the index of the input through which the records of `source` arrive. */
static inline int fdl_operator_input_of(const fdl_operator *op, int source)
{
    return (int)fdl_find_end(op->node.input_ends, op->input_count, source);
}

/* Returns how much of the operator's output its parent reads. The result is zeroed unless the
 * parent is a join. */
static inline fdl_input_use fdl_operator_use(const fdl_operator *op)
{
    const fdl_join *join = op->parent ? op->parent->as_join : NULL;
    return join ? join->input_uses[fdl_operator_input_of(op->parent, op->id)] : (fdl_input_use){0};
}

/* Whether a later cache holds this record, so that the operator's work on it can be skipped. */
static inline bool fdl_operator_is_cached(const fdl_operator *op, int64_t record)
{
    while ((op = op->planned.cached_by) && !op->cache_holds(op, record))
        continue;
    return op != NULL;
}

/* Sets the operator's length on each rank to what `count` returns for that rank. */
fdl_status fdl_operator_count_ranks(fdl_operator *op, int64_t (*count)(const fdl_operator *, int),
                                    fdl_error *error);

/* These return the rank with the shortest pass, and the length of the longest pass. */
int fdl_lengths_shortest_rank(const int64_t *lengths, int world);
int64_t fdl_lengths_max(const int64_t *lengths, int world);

/* Sets the operator's identity, replacing the identity that was made from its parameters. */
fdl_status fdl_operator_identify(fdl_operator *op, const char *text, fdl_error *error);

/* Returns a source's path, or NULL if it has none. The path is the source's first parameter. In a
 * user's source, that parameter must be named `path`. If the parameter is a list, this returns the
 * comma-separated text that the user gave, or else the first path. */
const char *fdl_operator_path(const fdl_operator *source);

/* Returns the ids of the columns that one of the operator's parameters names. The list is empty for
 * a parameter of another type. An id is -1 if the parameter was left out. */
fdl_list fdl_operator_named_columns(const fdl_operator *op, const fdl_param *param);

/* Whether the operator may read this column of its input, if it sees the samples at all. */
bool fdl_operator_may_read(const fdl_operator *op, int id);

/* Fails unless the column holds the bytes of one file in each sample. */
fdl_status fdl_operator_require_files(const fdl_operator *op, int id, fdl_error *error);

/* Fails if the operator has declared a column. It is called for a user's operator that has no
 * `run`. */
fdl_status fdl_operator_require_no_new_columns(const fdl_operator *op, fdl_error *error);

/* Fails with the message `why`, for an operator that cannot follow a stream. A source may be a
 * stream although the user did not ask for that. In that case the message also says how to get
 * random access. */
fdl_status fdl_operator_refuse_stream(const fdl_operator *op, const char *why, fdl_error *error);

/* Gives a zeroed operator its descriptor, a zeroed state, and the parts for its kind. */
fdl_status fdl_operator_init(fdl_operator *op, const fdl_descriptor *descriptor, fdl_error *error);

/* Calls the descriptor's `open`. The parameters must already be in the state. */
fdl_status fdl_operator_open(fdl_operator *op, fdl_error *error);

/* Frees what the operator holds. The operator may be zeroed, bound or opened. */
void fdl_operator_close(fdl_operator *op);

/* Puts "file:line:column: name: " in front of the message. */
fdl_status fdl_operator_blame(const fdl_operator *op, fdl_status status, fdl_error *error);

/* Returns the generator for this operator's random draws on one sample. */
static inline fdl_random fdl_operator_random(const fdl_operator *op, const fdl_ticket *ticket)
{
    const uint64_t source = (uint64_t)(op->run->operators[ticket->source].node.sources_so_far -
                                       op->run->operators[op->node.first].node.sources_so_far);
    return fdl_random_at(op->random_key, ticket->pass, ticket->record, ticket->salt + source);
}

#endif
