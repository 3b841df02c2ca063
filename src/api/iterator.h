/* The parts of an iterator. */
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

/* Fails if the iterator is NULL, or if this process inherited it through a fork. */
fdl_status fdl_iterator_check(const fdl_iterator *iterator, fdl_error *error);

#endif
