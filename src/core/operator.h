/* One use of a descriptor in a pipeline.
 *
 * The binder fills it from the user's text, `open` adds columns and capabilities, and the planner
 * links it to its neighbours. After that only its counters change. The engine goes by these
 * capabilities, never by an operator's name. */
#ifndef FDL_CORE_OPERATOR_H
#define FDL_CORE_OPERATOR_H

#include <feedline/device.h>
#include <feedline/duplicates.h>
#include <feedline/operator.h>
#include <stdatomic.h>

#include "core/base.h"
#include "core/cpu.h"
#include "core/log.h"
#include "core/random.h"
#include "core/schema.h"
#include "core/selection.h"
#include "core/sequencing.h"
#include "image/view.h"

#define FDL_MAX_OPERATORS 131072
#define FDL_MAX_DEPTH 256 /* operators on the way from a source to the end */
#define FDL_MAX_WORKERS 1024
#define FDL_MAX_CONNECTOR 65536
#define FDL_MOST_COUNTERS 3
#define FDL_MAX_WORLD 65536
#define FDL_MAX_LENGTH (INT64_C(1) << 62)

/* A descriptor's flag for a join each of whose samples comes from just one input. */
#define FDL_PICKS_ONE_INPUT (1 << 16)

#define FDL_EVEN_OUT \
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

/* The device that a run's options name, and what the first operator to use one has opened. */
typedef struct fdl_devicing {
    const char *name; /* may be NULL; only while operators open */
    struct _cl_command_queue *queue;
    bool keeps_batches;
    /* `auto` took a device for images, so a pipeline that is refused is tried again without. */
    bool by_choice;
    bool avoided; /* this is that second try */
    struct fdl_renderer *renderer;
    const char *chosen; /* its name; NULL for the host */
} fdl_devicing;

struct fdl_names;

typedef enum fdl_on_error {
    FDL_ON_ERROR_UNSET = -1,
    FDL_ON_ERROR_FAIL,
    FDL_ON_ERROR_SKIP,
    FDL_ON_ERROR_REPLACE,
} fdl_on_error;

/* What is the same for all operators of a run. */
typedef struct fdl_run {
    uint64_t seed;
    int rank, world;
    int local_rank;      /* on this host; it chooses the GPU */
    size_t memory_share; /* this rank's part of the host's memory; see core/memory.h */
    fdl_isa isa;
    fdl_log_level log;
    fdl_devicing *devicing;
    fdl_operator *operators; /* by id; each comes after its inputs */
    int operator_count;
    fdl_on_error on_error;     /* of the first operator that gives one; the others follow it */
    struct fdl_router *router; /* for fdl_operator_peek() */
    /* For operators that open: see engine/plan/content.h, and the threads that it may use. */
    fdl_status (*hash_records)(fdl_operator *source, fdl_content_hash **hashes, fdl_error *error);
    int opening_threads;
    /* Where a pipeline has many sources, they all download through one client; else this is NULL.
     */
    struct fdl_client **shared_client;
    /* For a source that reads through another: gives that one a state, with these as its `path`. */
    fdl_status (*bind_source)(fdl_operator *source, const struct fdl_names *paths,
                              fdl_error *error);
} fdl_run;

/* What an operator needs of an image, which the one before it may ask. */
typedef struct fdl_want {
    fdl_rect region;
    bool reduces; /* it resizes, and would not be enlarging */
} fdl_want;

/* An operator's part in passing an image to its neighbour as a view, without a copy. */
typedef struct fdl_viewing {
    int column;
    bool takes, gives;
    bool goes_by_follower; /* its pixels depend on what the next operator wants */
    /* Given the whole image's size. NULL means that all of it is needed. */
    fdl_want (*want)(const fdl_operator *op, const fdl_ticket *ticket, int width, int height);

    /* Set by the planner. */
    const fdl_operator *follower; /* the next to run, if it takes this column; fused or not */
    bool joined_before, joined_after;
} fdl_viewing;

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

/* How an operator makes batches. */
typedef struct fdl_grouping {
    int64_t size; /* 0 unless it does */
    bool drop_last;
    /* Columns of varying shape are padded, and their lengths follow the other columns. */
    bool pads;
    double pad_value;
    int64_t pad_multiple;
} fdl_grouping;

static inline bool fdl_grouping_pads(const fdl_grouping *grouping, const fdl_field *field)
{
    return grouping->pads && !field->fixed && !fdl_dtype_is_string(field->column.dtype);
}

/* The steps that all ranks take, when their passes have from `least` to `most` samples. */
static inline int64_t fdl_grouping_steps(const fdl_grouping *grouping, int64_t least, int64_t most)
{
    return (grouping->drop_last ? least : most + grouping->size - 1) / grouping->size;
}

/* What an operator adds to a saved state. */
typedef struct fdl_memo {
    int64_t *words;
    int count;
    /* `next` is the first of its outputs that is still to come, or NULL if no such one divides
     * those that were delivered from the rest. */
    fdl_status (*restore)(fdl_operator *op, const int64_t *saved, const fdl_route *next,
                          bool new_weights, fdl_error *error);
} fdl_memo;

/* What an operator that waits for servers tells the engine. */
typedef struct fdl_waiting {
    int workers; /* the least that its stage starts with, unless that is pinned */
    /* Ends its waits for good. It is called as the run stops, under the tree's lock. */
    void (*interrupt)(void *state);
} fdl_waiting;

struct fdl_operator {
    fdl_descriptor descriptor; /* a copy, whose flags and functions `open` may change */
    void *state;
    fdl_arena arena; /* for whatever lives as long as the operator */
    const fdl_run *run;
    const char *place;    /* "file:line:column: ", or empty */
    const char *identity; /* what a saved state must agree on; NULL if it decides no order */
    uint64_t fingerprint; /* of the data that it reads or has peeked at */
    fdl_common common;
    fdl_random_key random_key;
    size_t alike_count; /* see fdl_memory_count_alike(); 0 until that is asked */
    bool opened;
    bool checked; /* the user's code, which the engine does not trust to keep its word */

    /* Its place in the tree. */
    int id;
    int first;           /* the lowest id among it and all that feed it */
    int branch;          /* the id of the source or join that its chain starts with */
    int branch_end;      /* in that source or join: the id after the chain's last */
    int sources_so_far;  /* up to and including it; unlike an id, no other operator moves that */
    int branches_so_far; /* the same for sources and joins together */
    int depth;           /* operators on the longest way from a source, up to and including it */
    int runs_before;     /* how many earlier operators work on each sample; the planner sets it */
    int stage;           /* the planner sets this too */
    fdl_operator **inputs;
    int64_t *input_ends; /* the id after each input's */
    int input_count;
    fdl_operator *parent;

    /* Its output. These start as its first input's. */
    fdl_schema schema;
    int first_new_column;   /* the lowest id that a column which it adds can have */
    const int64_t *lengths; /* of a pass, by rank: a count, FDL_VARIES or FDL_ENDLESS */
    int64_t length;         /* on this rank */
    int64_t unit;           /* samples that must stay together in one batch */
    bool batched, partitioned;
    bool rereadable; /* each sample is one position of one region, so it can be read again */
    /* With random access, the operator at which finding a position's records begins: the last one
     * that is not one-to-one. NULL for a stream. */
    fdl_operator *head;
    bool unread;   /* its parent never takes a sample from it */
    double passes; /* see fdl_operator_report */

    /* A source's. */
    int index_column; /* which the engine writes */
    /* The local folder that holds all files of a table, for paths in its cells; else NULL. */
    const char *table_folder;
    /* For one that need not read a record to know its content hash. Any thread may call it. */
    fdl_status (*stored_hash)(void *state, int64_t record, fdl_arena *scratch, uint8_t hash[16],
                              fdl_error *error);
    /* Hashes its data for a saved state (core/data_hash.h). It may be NULL. It is called when a
     * state is first saved or resumed, perhaps while workers read records. */
    fdl_status (*hash_data)(const fdl_operator *op, uint64_t *hash, fdl_error *error);
    /* While a source keeps `distance` above 0, which it may change at any time, each record is
     * announced to `hint`, on any thread, about that many records before it is read. */
    struct {
        atomic_int distance;
        void (*hint)(void *state, int64_t record);
    } readahead;
    /* For a stream that need not be read from its start, and whose slots may have gaps. It moves
     * `slot` on to the next that has a record, and gives that record, which `run` is then asked
     * for. An end or a failure is left for `run` to report. `pause` says that the record after
     * this one may be long in coming. */
    int64_t (*seek)(void *state, int64_t pass, int64_t *slot, bool *pause);

    /* Capabilities, which `open` sets. */
    fdl_selection selection;
    fdl_sequencing sequencing;
    int **joined; /* a join's, by input and own column position: the input's column id, or -1 */
    fdl_grouping grouping;
    fdl_viewing viewing;
    const char *annotation;       /* a column that it takes for masks or boxes, by name; or NULL */
    struct fdl_exif_choice *exif; /* if it decodes photos, and may turn them upright */
    fdl_class_origin class_origin;
    fdl_memo memo;
    fdl_waiting waiting;
    const char *advice; /* how to make it cheaper, for when it is the bottleneck; may be NULL */
    const char *(*suggest)(const fdl_operator *op); /* a sentence for the report, or NULL */
    struct {
        const fdl_operator *kept_by; /* the next cache, which stands in for this operator */
        bool (*holds)(const fdl_operator *op, int64_t record); /* a cache's */
    } caching;
    fdl_counter counters[FDL_MOST_COUNTERS]; /* those that have names come first */
};

/* The input that a record of `source` comes through. */
static inline int fdl_operator_input_of(const fdl_operator *op, int source)
{
    return (int)fdl_find_end(op->input_ends, op->input_count, source);
}

/* Whether a cache stands in for the operator's work on this record. */
static inline bool fdl_operator_is_spared(const fdl_operator *op, int64_t record)
{
    while ((op = op->caching.kept_by) && !op->caching.holds(op, record))
        continue;
    return op != NULL;
}

/* Sets the length on each rank to what `count` gives for it. */
fdl_status fdl_operator_count_ranks(fdl_operator *op, int64_t (*count)(const fdl_operator *, int),
                                    fdl_error *error);

/* The rank with the shortest pass, and the longest pass's length. */
int fdl_lengths_shortest(const int64_t *lengths, int world);
int64_t fdl_lengths_most(const int64_t *lengths, int world);

/* Replaces the identity that the parameters give. */
fdl_status fdl_operator_identify(fdl_operator *op, const char *text, fdl_error *error);

/* A source's path, which is its first parameter; in a user's source, that must be named `path`. Of
 * a list, the first path. NULL if it has none. */
const char *fdl_operator_path(const fdl_operator *source);

/* Refuses a column that is not the bytes of one file. */
fdl_status fdl_operator_require_files(const fdl_operator *op, int id, fdl_error *error);

/* Fails with `why`. A source may be a stream without the user having asked, so it adds the cure. */
fdl_status fdl_operator_refuse_stream(const fdl_operator *op, const char *why, fdl_error *error);

/* Runs the descriptor's `open`, once the parameters are in the state. */
fdl_status fdl_operator_open(fdl_operator *op, fdl_error *error);

/* Frees what a zeroed, bound or opened operator holds. */
void fdl_operator_close(fdl_operator *op);

/* Puts "file:line:column: name: " in front of the message. */
fdl_status fdl_operator_blame(const fdl_operator *op, fdl_status status, fdl_error *error);

static inline fdl_random fdl_operator_random(const fdl_operator *op, const fdl_ticket *ticket)
{
    const uint64_t source = (uint64_t)(op->run->operators[ticket->source].sources_so_far -
                                       op->run->operators[op->first].sources_so_far);
    return fdl_random_at(op->random_key, ticket->pass, ticket->record, ticket->salt + source);
}

#endif
