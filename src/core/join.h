/* What an operator with several inputs declares. */
#ifndef FDL_CORE_JOIN_H
#define FDL_CORE_JOIN_H

#include "core/selector.h"

/* What an operator adds to a saved state. */
typedef struct fdl_saved_fields {
    int64_t *words;
    int count;
    /* `next` is the first of its outputs that is still to come, or NULL if no such one divides
     * those that were delivered from the rest. */
    fdl_status (*restore)(fdl_operator *op, const int64_t *saved, const fdl_route *next,
                          bool new_weights, fdl_error *error);
} fdl_saved_fields;

typedef struct fdl_join {
    /* By input, and by the position of the join's own column: the input's column id, or -1. */
    int **columns;
    fdl_saved_fields saved_fields; /* its count is 0 if the join saves nothing */
} fdl_join;

#endif
