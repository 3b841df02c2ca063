#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "core/base.h"
#include "core/error.h"
#include "core/text.h"
#include "shard/operators/order.h"
#include "shard/operators/permutation.h"

enum {
    GLOBAL,
    FILES,
    INFILE,
    WINDOW,
};

typedef struct shuffle {
    int mode;
    bool reshuffle;
    int64_t window;
} shuffle;

typedef struct tasks {
    uint64_t key;
    int64_t count, shard_count;
    const int64_t *ends; /* of the shards in the input */
    int64_t *new_ends;   /* of the shards in their new order, in the modes that reorder shards */
} tasks;

static int64_t shard_start(const int64_t *ends, int64_t shard)
{
    return shard > 0 ? ends[shard - 1] : 0;
}

static fdl_status pre(const void *state, const fdl_pass *pass, void *list, fdl_error *error)
{
    const shuffle *self = state;
    tasks *made = list;
    *made = (tasks){self->reshuffle ? pass->key : pass->run_key, pass->count, pass->shard_count,
                    pass->shard_ends};
    if (self->mode == GLOBAL || self->mode == INFILE)
        return FDL_OK;
    made->new_ends = calloc((size_t)made->shard_count, sizeof *made->new_ends);
    if (!made->new_ends)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < made->shard_count; i++) {
        const int64_t shard = fdl_permute(made->key, made->shard_count, i);
        made->new_ends[i] =
            shard_start(made->new_ends, i) + made->ends[shard] - shard_start(made->ends, shard);
    }
    return FDL_OK;
}

static int64_t permute_within(uint64_t key, int64_t start, int64_t end, int64_t position)
{
    return start + fdl_permute(fdl_hash(~key, (uint64_t)start), end - start, position - start);
}

static int64_t execute(const void *state, const void *list, int64_t position)
{
    const shuffle *self = state;
    const tasks *order = list;
    if (self->mode == GLOBAL)
        return fdl_permute(order->key, order->count, position);
    if (self->mode == INFILE) {
        const int64_t shard = fdl_find_end(order->ends, order->shard_count, position);
        return permute_within(order->key, shard_start(order->ends, shard), order->ends[shard],
                              position);
    }
    if (self->mode == WINDOW) {
        const int64_t start = position - position % self->window;
        position = permute_within(order->key, start, FDL_MIN(start + self->window, order->count),
                                  position);
    }
    const int64_t place = fdl_find_end(order->new_ends, order->shard_count, position);
    const int64_t shard = fdl_permute(order->key, order->shard_count, place);
    return shard_start(order->ends, shard) + position - shard_start(order->new_ends, place);
}

static void execute_globally(const fdl_operator *op, const void *list, int64_t *positions,
                             int64_t count)
{
    const tasks *order = list;
    fdl_permute_many(order->key, order->count, positions, count, op->run->isa);
}

static void post(void *list)
{
    free(((tasks *)list)->new_ends);
}

static fdl_status open_shuffle(void *state, fdl_operator *op, fdl_error *error)
{
    const shuffle *self = state;
    FDL_TRY(fdl_order_require_no_units(op, error));
    op->as_selector->shuffles = true;
    op->as_selector->variation = self->reshuffle ? FDL_BY_PASS : FDL_BY_SEED;
    if (self->mode == GLOBAL) {
        op->as_selector->execute_many = execute_globally;
        return FDL_OK;
    }

    const fdl_pass input = fdl_operator_input(op);
    if (!input.shard_ends)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "this mode goes by shards, which an operator before it has mixed; put it "
                        "first, or use mode: global");
    if (self->mode == INFILE) {
        op->as_selector->shard_ends = input.shard_ends;
        op->as_selector->shard_count = input.shard_count;
    }
    uint32_t layout = 0; /* of the sources' shards, since the input's may differ between ranks */
    for (const fdl_operator *source = &op->run->operators[op->node.first]; source < op; source++) {
        if (source->as_source)
            layout = XXH32(source->as_selector->shard_ends,
                           (size_t)source->as_selector->shard_count * sizeof(int64_t), layout);
    }
    if (self->mode == FILES && input.shard_count == 1)
        op->report.counters[0] =
            (fdl_counter){"mode: files leaves the order as it is, for lack of shards", 1};
    fdl_text identity;
    fdl_text_set(&identity, "%s over %" PRId64 " shards (%08" PRIx32 ")", op->identity,
                 input.shard_count, layout);
    return fdl_operator_identify(op, identity.chars, error);
}

static unsigned shuffle_flags(const void *state)
{
    const shuffle *self = state;
    return (self->mode == FILES ? FDL_SHUFFLES_FILES : 0) |
           (self->mode == INFILE ? FDL_GOES_BEFORE_SHUFFLES : 0) |
           (self->reshuffle ? 0 : FDL_SAME_ORDER_EACH_PASS);
}

const fdl_descriptor fdl_shuffle_op = {
    .name = "shuffle",
    .help = "Puts records in a random order, without storing it.",
    .kind = FDL_SHARD_OPERATOR,
    .flags = FDL_RANDOM,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(shuffle, mode, CHOICE), .fallback = "global",
             .choices = (const char *const[]){"global", "files", "infile", "window", NULL},
             .help = "All records; whole shards; the records within each shard; or, for slow "
                     "storage, whole shards and then the records within each window."},
            {FDL_PARAM(shuffle, window, INT), .fallback = "16384", .min = 1, .max = 0x1p60,
             .help = "Records in a window."},
            {FDL_PARAM(shuffle, reshuffle, BOOL), .fallback = "true",
             .help = "Whether each epoch gets a new order."},
            {0},
        },
    .state_size = sizeof(shuffle),
    .flags_for = shuffle_flags,
    .open = open_shuffle,
    .list_size = sizeof(tasks),
    .pre = pre,
    .execute = execute,
    .post = post,
};
