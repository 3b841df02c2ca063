/* What an iterator consists of. */
#ifndef FDL_API_ITERATOR_H
#define FDL_API_ITERATOR_H

#include "autotune/tuner.h"

struct fdl_iterator {
    unsigned fork_depth;
    fdl_plan plan;
    fdl_trace *trace; /* may be NULL */
    fdl_tree *tree;
    fdl_modifier *modifier;
    fdl_tuner *tuner; /* may be NULL */
};

/* Refuses NULL, and one that a forked child has inherited. */
fdl_status fdl_iterator_check(const fdl_iterator *iterator, fdl_error *error);

#endif
