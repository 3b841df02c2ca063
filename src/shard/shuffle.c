#include "core/operator.h"
#include "shard/permutation.h"

typedef struct shuffle {
    bool reshuffle;
} shuffle;

static void pre(const fdl_operator *op, int64_t pass, void *tasks)
{
    const shuffle *self = op->state;
    fdl_random random = fdl_random_at(op->random_key, self->reshuffle ? pass : 0, 0);
    fdl_permutation_init(tasks, op->length, &random);
}

static int64_t execute(const void *tasks, int64_t position)
{
    return fdl_permutation_at(tasks, position);
}

static fdl_status open_shuffle(void *state, fdl_operator *op, fdl_error *error)
{
    static const fdl_selection selection = {sizeof(fdl_permutation), pre, execute};
    op->selection = &selection;
    return FDL_OK;
}

const fdl_descriptor fdl_shuffle_op = {
    .name = "shuffle",
    .help = "Puts all records in a random order, in constant memory.",
    .kind = FDL_SHARD_OPERATOR,
    .flags = FDL_RANDOM,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(shuffle, reshuffle, BOOL), .fallback = "true",
             .help = "Whether each epoch gets a new order."},
            {0},
        },
    .state_size = sizeof(shuffle),
    .open = open_shuffle,
};
