/* What an operator with several inputs declares. */
#ifndef FDL_CORE_JOIN_H
#define FDL_CORE_JOIN_H

#include "core/selector.h"

/* The numbers that an operator adds to a saved state. */
typedef struct fdl_saved_fields {
    int64_t *words;
    int count;
    /* `next` is the operator's first output that has not been delivered. It is NULL if the outputs
     * are not delivered in order, so that no one position divides those delivered from the rest. */
    fdl_status (*restore)(fdl_operator *op, const int64_t *saved, const fdl_lookup *next,
                          bool new_weights, fdl_error *error);
} fdl_saved_fields;

/* How much of one input a join reads. */
typedef struct fdl_input_use {
    bool never_read;
    double passes; /* over the input in each of the join's passes; 0 if that is not reported */
} fdl_input_use;

/* Sets the lookup's input, and its pass and position in that input. `cache` has the join's
 * `cache_size` bytes, belongs to the calling thread, and is zeroed at first. */
typedef fdl_status (*fdl_join_map_fn)(const fdl_operator *op, fdl_lookup *lookup, void *cache,
                                      fdl_error *error);

typedef struct fdl_join {
    /* `columns[input][position]` is the id of that input's column which becomes the join's column
     * at that position, or -1. */
    int **columns;
    fdl_input_use *input_uses;     /* one for each input */
    fdl_saved_fields saved_fields; /* its count is 0 if the join saves nothing */
    bool pairs_must_match;         /* the samples that it pairs are meant to belong together */

    fdl_join_map_fn map; /* NULL for a stream */
    size_t cache_size;

    struct fdl_interleaving
        *interleaving; /* NULL unless it interleaves its inputs, as `mix` does */
} fdl_join;

#endif
