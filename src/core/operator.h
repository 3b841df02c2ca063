/* One use of a descriptor in a pipeline.
 *
 * The binder fills it from the user's text, `open` adds columns and capabilities, and the planner
 * links it to its neighbours. After that only its counters change. The engine goes by these
 * capabilities, never by an operator's name. */
#ifndef FDL_CORE_OPERATOR_H
#define FDL_CORE_OPERATOR_H

#include <feedline/operator.h>
#include <stdatomic.h>

#include "core/cpu.h"
#include "core/random.h"
#include "core/schema.h"
#include "core/view.h"

#define FDL_MAX_WORKERS 1024
#define FDL_MAX_CONNECTOR 65536

/* Begins a parameter that is stored in the field of the same name. */
#define FDL_PARAM(state, field, param_type) \
    .name = #field, .type = FDL_PARAM_##param_type, .offset = offsetof(state, field)

/* Which sample this is. */
typedef struct fdl_ticket {
    int64_t pass;
    int64_t position; /* in the pass; it keys the random draws. A batch has its number here */
    int64_t record;   /* -1 for a batch */
    int replacements; /* bad records that held this position before */
} fdl_ticket;

/* How a shard operator maps its positions to its input's. */
typedef struct fdl_selection {
    size_t size; /* of the task list for one pass, which never changes once made */
    void (*pre)(const fdl_operator *op, int64_t pass, void *tasks);
    int64_t (*execute)(const void *tasks, int64_t position);
} fdl_selection;

/* What an operator needs of an image, which the one before it may ask. */
typedef struct fdl_want {
    fdl_rect region;
    bool reduces; /* it resizes, and would not be enlarging */
} fdl_want;

/* An operator's part in passing an image to its neighbour as a view, without a copy. */
typedef struct fdl_viewing {
    int column;
    bool takes, gives;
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

typedef enum fdl_on_error {
    FDL_ON_ERROR_UNSET = -1,
    FDL_ON_ERROR_FAIL,
    FDL_ON_ERROR_SKIP,
    FDL_ON_ERROR_REPLACE,
} fdl_on_error;

/* The parameters that every operator takes. */
typedef struct fdl_common {
    int64_t workers, connector; /* 0 unless pinned */
    int on_error;               /* an fdl_on_error */
} fdl_common;

struct fdl_operator {
    fdl_descriptor descriptor; /* a copy, whose flags and functions `open` may change */
    void *state;
    fdl_arena arena; /* for whatever lives as long as the operator */
    int id;
    const char *place; /* "file:line:column: ", or empty */
    fdl_common common;
    fdl_isa isa;
    fdl_random_key random_key;
    bool opened;

    /* These start as the input's. */
    fdl_schema schema;
    int64_t length; /* outputs in each pass, or FDL_VARIES */
    bool batched;

    bool checked;     /* the user's code, so the engine makes sure that it wrote its columns */
    int index_column; /* a source's, which the engine writes */
    const int64_t *shard_ends; /* a source's, as record numbers; NULL if it is one shard */
    int64_t shard_count;
    uint64_t fingerprint;
    /* While a source keeps `distance` above 0, which it may change at any time, each record is
     * announced to `hint`, on any thread, about that many records before it is read. */
    struct {
        atomic_int distance;
        void (*hint)(void *state, int64_t record);
    } readahead;
    const fdl_selection *selection;
    struct {
        int64_t size; /* 0 unless it makes batches */
        bool drop_last;
    } grouping;
    fdl_viewing viewing;
    fdl_counter counter; /* unused without a name */
};

/* Runs the descriptor's `open`, once the parameters are in the state. */
fdl_status fdl_operator_open(fdl_operator *op, fdl_error *error);

/* Frees what a zeroed, bound or opened operator holds. */
void fdl_operator_close(fdl_operator *op);

/* Puts "file:line:column: name: " in front of the message. */
fdl_status fdl_operator_blame(const fdl_operator *op, fdl_status status, fdl_error *error);

static inline fdl_random fdl_operator_random(const fdl_operator *op, const fdl_ticket *ticket)
{
    return fdl_random_at(op->random_key, ticket->pass, ticket->position);
}

#endif
