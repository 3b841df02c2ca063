/* What `mix` and users' joins share. Such a join numbers the outputs of all its passes in one
 * sequence, and picks an input for each output. An input starts a new pass whenever it runs out,
 * and goes on from one of the join's passes to the next. */
#ifndef FDL_OPS_COMBINE_INTERLEAVE_H
#define FDL_OPS_COMBINE_INTERLEAVE_H

#include "ops/combine/join.h"
#include "shard/operators/mixture.h"

/* The first member of such a join's state. */
typedef struct fdl_interleaving {
    int64_t inputs, count; /* the parameters */
    /* The join sets this. `cache` has the join's `cache_size`, and belongs to the
     * calling thread. */
    fdl_status (*pick)(const fdl_operator *op, int64_t output, void *cache, fdl_mixed *picked,
                       fdl_error *error);

    int source_column;
    void *stream_cache; /* with random access, each thread's resolver has a cache instead */
} fdl_interleaving;

#define FDL_INTERLEAVE_COUNT_PARAM                                                             \
    FDL_PARAM(fdl_interleaving, count, INT),                                                   \
        .min = 1, .max = 0x1p62,                                                               \
        .help = "Samples in an epoch. By default, as many as the inputs have together, or no " \
                "end if that is unknown."

/* Declares the join's columns and length. The join has random access if its inputs have it, and if
 * `pick` gives turns. Set the join's `cache_size` first. */
fdl_status fdl_interleave_open(fdl_interleaving *self, fdl_operator *op, bool gives_turns,
                               fdl_error *error);

/* The join's `run`. It also writes the column `source`. */
fdl_status fdl_interleave_run(void *state, fdl_sample *sample, fdl_error *error);

static inline int64_t fdl_interleave_output(const fdl_operator *op, int64_t pass, int64_t position)
{
    return op->length == FDL_ENDLESS ? position : fdl_multiply_add(pass, op->length, position);
}

/* The key for the join's draws. It is not known until the join has been opened. */
static inline uint64_t fdl_interleave_key(const fdl_operator *op)
{
    return fdl_hash(op->random_key.seed, op->random_key.stream);
}

#endif
