/* What an expander declares. An expander is an operator that turns each sample into any number of
 * outputs. Its `run` writes the columns of one output, calls fdl_sample_emit(), and repeats.
 *
 * An expander keeps nothing between samples. So its `run` works on many threads, and a resumed run
 * gets a sample's remaining outputs by calling `run` for that sample again. The engine's side is in
 * engine/run/expansion.h. */
#ifndef FDL_CORE_EXPANDER_H
#define FDL_CORE_EXPANDER_H

#include <feedline/operator.h>

/* One sample's outputs are all in memory at once. This limit stops a function that never ends. */
#define FDL_MAX_OUTPUTS 10000000

typedef struct fdl_expander {
    int64_t count;       /* the outputs of every sample, or 0 if their number varies */
    bool splits_batches; /* its input is batches, and its outputs are their rows */
    /* The rows are sure to be the samples that were batched, in their order. So each output gets
     * its sample's ticket back. */
    bool restores_rows;
    /* The operator that made the batches, if every batch arrives too. The length is then known. */
    const fdl_operator *undone_batcher;
} fdl_expander;

/* Receives the outputs of the sample that an expander is working on. The engine embeds this. */
typedef struct fdl_emitter {
    fdl_status (*emit)(struct fdl_emitter *emitter, fdl_error *error);
} fdl_emitter;

#endif
