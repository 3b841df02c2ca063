/* One use of a descriptor in a pipeline.
 *
 * The binder fills in the parameters. Then the descriptor's `open` describes the operator: its
 * columns, its length, its flags and the part for its kind. `open` changes no other operator, and
 * no descriptor. The planner decides everything that involves several operators. It goes by what
 * they have described, and never by their names. While the pipeline runs, only counters change. */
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
#define FDL_MAX_DEPTH 256 /* operators on the way from a source to the end */
#define FDL_MAX_WORKERS 1024
#define FDL_MAX_CONNECTOR 65536
#define FDL_MAX_COUNTERS 3
#define FDL_MAX_LENGTH (INT64_C(1) << 62)

/* The library's own flags, which follow the public ones of feedline/sample.h. */
enum {
    FDL_PUBLIC_FLAGS = (1 << 16) - 1,
    FDL_PICKS_ONE_INPUT = 1 << 16, /* a join each of whose samples comes from just one input */
    FDL_USERS_CODE = 1 << 17,
    FDL_SKIPS_RUN = 1 << 18,     /* with these parameters, its `run` has nothing to do */
    FDL_STATE_BY_RANK = 1 << 19, /* where it stands differs between ranks */
    FDL_OPENED = 1 << 20,        /* `open` was called, so `close` must be */

    /* These are known from the parameters alone, before any operator is opened. */
    FDL_NEEDS_RANDOM_ACCESS = 1 << 21,  /* shard operators always do, and need not say so */
    FDL_PARTITIONS_IN_TURN = 1 << 22,   /* it gives its input's samples to the ranks in turn */
    FDL_SHUFFLES_FILES = 1 << 23,       /* it reorders whole files, and not the records in them */
    FDL_SAME_ORDER_EACH_PASS = 1 << 24, /* it is random, but draws one order for all passes */
    FDL_REPEATS_FOR_EVER = 1 << 25,     /* it makes its input endless */
    FDL_PAIRS_INPUTS = 1 << 26,         /* a join each of whose samples has one from every input */
    FDL_MAY_STREAM_FILES = 1 << 27,     /* a source that can read file after file, with no index */
    FDL_GOES_BEFORE_SHUFFLES = 1 << 28, /* see engine/plan/selectors.c for these two */
    FDL_REPLACES_SHUFFLES = 1 << 29,
};

#define FDL_UNEQUAL_STEPS_ADVICE \
    "use partition: {remainder: pad}, drop or wrap; or, on a stream, an endless repeat"

/* Begins a parameter that is stored in the field of the same name. */
#define FDL_PARAM(state, field, param_type) \
    .name = #field, .type = FDL_PARAM_##param_type, .offset = offsetof(state, field)

/* Which sample this is. It keys the random draws, so a record gets the same augmentation in a pass
 * wherever the order puts it, and on whichever rank. */
typedef struct fdl_ticket {
    int64_t pass;   /* over its source */
    int64_t record; /* for a batch, its number in the pass */
    uint64_t salt;  /* tells the copies of a record in one pass apart */
    int source;     /* an operator's id; for a batch, that of the one that made it */
    bool padding;   /* a copy that only evens out the ranks */
} fdl_ticket;

typedef struct fdl_counter {
    const char *name;
    atomic_int_fast64_t value;
} fdl_counter;

/* Where the class numbers come from, in the columns that an operator writes. */
typedef enum fdl_class_origin {
    FDL_CLASSES_FROM_INPUT, /* it numbers no classes itself */
    FDL_CLASSES_GIVEN,      /* by the user */
    FDL_CLASSES_INFERRED,   /* from the names that its data happens to have */
    FDL_CLASSES_STORED,     /* with the data, and perhaps inferred when that was packed */
} fdl_class_origin;

/* The parameters that every operator takes. */
typedef struct fdl_common {
    int64_t workers, connector; /* 0 unless pinned */
    int on_error;               /* an fdl_on_error */
} fdl_common;

/* An operator's place in the tree. Ids rise from the sources to the root. */
typedef struct fdl_node {
    int first;              /* the lowest id among it and all that feed it */
    int branch;             /* the id of the source or join that its chain starts with */
    int branch_end;         /* in that source or join: the id after the chain's last */
    int sources_so_far;     /* up to and including it; unlike an id, no other operator moves that */
    int branches_so_far;    /* the same for sources and joins together */
    int depth;              /* operators on the longest way from a source, up to and including it */
    int64_t *input_ends;    /* the id after each input's */
    int first_new_column;   /* the lowest id that a column which it adds can have */
    size_t same_kind_count; /* operators in the pipeline that have its descriptor */
} fdl_node;

/* What the planner has decided for an operator. Only the planner's passes write it. */
typedef struct fdl_planned {
    bool absorbed; /* a source of files does its work, so it passes on what it gets */
    /* In an input of `zip`: a source whose files must end where those of the other inputs do. */
    const fdl_operator *paired_source;
    /* The operator's columns that something after it reads. Only these leave a stage, so the
     * `values` that a sequencer sees are in the order of its input's `planned.output`. */
    const fdl_schema *output;
    bool skips_columns; /* a source that need not write the other columns */
    bool must_run;      /* the plan has given it work, in spite of FDL_SKIPS_RUN */
    int stage;
    int runs_before;               /* how many earlier operators work on each sample */
    const fdl_operator *cached_by; /* the next cache, whose hits skip this operator; or NULL */
} fdl_planned;

/* What an operator adds to the report. */
typedef struct fdl_reporting {
    const char *advice; /* how to make it cheaper, for when it is the bottleneck; may be NULL */
    const char *(*suggest)(const fdl_operator *op); /* a sentence for the report, or NULL */
    fdl_counter counters[FDL_MAX_COUNTERS];         /* those that have names come first */
} fdl_reporting;

/* How an operator takes whole chunks. These start as its descriptor says. */
typedef struct fdl_chunk_function {
    fdl_chunk_fn run; /* NULL if it takes only samples */
    void *context;
    bool required; /* it has no function for one sample */
    int64_t min_rows;
} fdl_chunk_function;

struct fdl_operator {
    const fdl_descriptor *descriptor;
    void *state;
    fdl_arena arena; /* for whatever lives as long as the operator */
    const fdl_run *run;
    const char *name;  /* for messages: the descriptor's, or the one that a callback was given */
    const char *place; /* "file:line:column: ", or empty */
    unsigned flags; /* the descriptor's, and those that follow from the parameters and the data */
    void (*free_local)(void *local); /* the descriptor's, or a callback's own */
    fdl_chunk_function chunks;
    fdl_common common;
    const char *identity; /* what a saved state must agree on; NULL if it decides no order */
    uint64_t fingerprint; /* of the data that it reads or has peeked at */
    fdl_random_key random_key;

    int id;
    fdl_operator **inputs;
    int input_count;
    fdl_operator *parent;
    fdl_node node;

    /* Its output. These start as its first input's. */
    fdl_schema schema;
    const int64_t *lengths; /* of a pass, by rank: a count, FDL_VARIES or FDL_ENDLESS */
    int64_t length;         /* on this rank */
    int64_t unit;           /* samples that must stay together in one batch */
    bool batched, partitioned;
    bool rereadable; /* each sample is one slot of one sampler, so it can be read again */
    /* With random access, the operator at which finding a position's records begins: the last one
     * that is not one-to-one. NULL for a stream. */
    fdl_operator *last_selector;

    /* One part for each kind of operator. A part is NULL unless the operator is of that kind. */
    fdl_source *as_source;
    fdl_selector *as_selector; /* for every operator but a transform, which is never a selector */
    const fdl_sequencer *as_sequencer;
    fdl_join *as_join;
    fdl_batcher *as_batcher;
    struct fdl_image_operator *as_image; /* see ops/image/describe.h */
    fdl_expander *as_expander;
    bool (*cache_holds)(const fdl_operator *op, int64_t record);

    fdl_class_origin class_origin;

    fdl_planned planned;
    fdl_reporting report;
};

/* Whether the engine calls its `run` for each sample. */
static inline bool fdl_operator_runs(const fdl_operator *op)
{
    return (op->descriptor->run || op->chunks.run) &&
           (!(op->flags & FDL_SKIPS_RUN) || op->planned.must_run);
}

/* Whether it is the user's code, which the engine does not trust to write what it declares. */
static inline bool fdl_operator_is_users(const fdl_operator *op)
{
    return (op->flags & FDL_USERS_CODE) != 0;
}

/* Whether a source must write this column in the pipeline's run. Records can also be read for
 * their content hash, with all columns, so `run` asks fdl_sample_needs() instead. */
static inline bool fdl_operator_needs(const fdl_operator *op, int column)
{
    return !op->planned.skips_columns || fdl_schema_has(op->planned.output, column);
}

/* Whether it keeps samples for later, which a resumed run must read again. */
static inline bool fdl_operator_holds_samples(const fdl_operator *op)
{
    return op->as_sequencer && op->as_sequencer->adopt;
}

/* Whether it holds samples that cannot be read again one by one, such as an expander's outputs. A
 * resumed run then rewinds the operator's input to the oldest of them. */
static inline bool fdl_operator_rewinds(const fdl_operator *op)
{
    return fdl_operator_holds_samples(op) && !op->inputs[0]->rereadable;
}

/* Whether it maps each of its positions to a position of its one input. */
static inline bool fdl_operator_selects(const fdl_operator *op)
{
    return op->as_selector && op->as_selector->previous;
}

/* The input that a record of `source` comes through. */
static inline int fdl_operator_input_of(const fdl_operator *op, int source)
{
    return (int)fdl_find_end(op->node.input_ends, op->input_count, source);
}

/* How much of the operator's output its parent reads. It is zeroed unless that is a join. */
static inline fdl_input_use fdl_operator_use(const fdl_operator *op)
{
    const fdl_join *join = op->parent ? op->parent->as_join : NULL;
    return join ? join->input_uses[fdl_operator_input_of(op->parent, op->id)] : (fdl_input_use){0};
}

/* Whether a cache stands in for the operator's work on this record. */
static inline bool fdl_operator_is_cached(const fdl_operator *op, int64_t record)
{
    while ((op = op->planned.cached_by) && !op->cache_holds(op, record))
        continue;
    return op != NULL;
}

/* Sets the length on each rank to what `count` gives for it. */
fdl_status fdl_operator_count_ranks(fdl_operator *op, int64_t (*count)(const fdl_operator *, int),
                                    fdl_error *error);

/* The rank with the shortest pass, and the longest pass's length. */
int fdl_lengths_shortest_rank(const int64_t *lengths, int world);
int64_t fdl_lengths_max(const int64_t *lengths, int world);

/* Replaces the identity that the parameters give. */
fdl_status fdl_operator_identify(fdl_operator *op, const char *text, fdl_error *error);

/* A source's path, which is its first parameter; in a user's source, that must be named `path`. Of
 * a list, the first path. NULL if it has none. */
const char *fdl_operator_path(const fdl_operator *source);

/* Refuses a column that is not the bytes of one file. */
fdl_status fdl_operator_require_files(const fdl_operator *op, int id, fdl_error *error);

/* Refuses a user's operator that has declared a column, for when it has no `run`. */
fdl_status fdl_operator_require_no_new_columns(const fdl_operator *op, fdl_error *error);

/* Fails with `why`. A source may be a stream without the user having asked, so it adds the cure. */
fdl_status fdl_operator_refuse_stream(const fdl_operator *op, const char *why, fdl_error *error);

/* Gives a zeroed operator its descriptor, a zeroed state, and the parts for its kind. */
fdl_status fdl_operator_init(fdl_operator *op, const fdl_descriptor *descriptor, fdl_error *error);

/* Runs the descriptor's `open`, once the parameters are in the state. */
fdl_status fdl_operator_open(fdl_operator *op, fdl_error *error);

/* Frees what a zeroed, bound or opened operator holds. */
void fdl_operator_close(fdl_operator *op);

/* Puts "file:line:column: name: " in front of the message. */
fdl_status fdl_operator_blame(const fdl_operator *op, fdl_status status, fdl_error *error);

static inline fdl_random fdl_operator_random(const fdl_operator *op, const fdl_ticket *ticket)
{
    const uint64_t source = (uint64_t)(op->run->operators[ticket->source].node.sources_so_far -
                                       op->run->operators[op->node.first].node.sources_so_far);
    return fdl_random_at(op->random_key, ticket->pass, ticket->record, ticket->salt + source);
}

#endif
