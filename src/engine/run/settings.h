/* What an execution tree (tree.h) is made with. */
#ifndef FDL_ENGINE_RUN_SETTINGS_H
#define FDL_ENGINE_RUN_SETTINGS_H

#include "engine/stats/trace.h"

typedef struct fdl_tree fdl_tree;

typedef struct fdl_tree_settings {
    int64_t epochs; /* or FDL_ENDLESS */
    int64_t first_epoch;
    bool epoch_ends;
    int workers;          /* or FDL_INLINE */
    bool default_workers; /* the user has not chosen their number */
    int connector;        /* 0 to go by the worker count */
    int cores;            /* that this rank may use */
    size_t memory;
    size_t free_scratch; /* bytes of scratch memory that do not count against `memory` */
    fdl_trace *trace;    /* may be NULL */
} fdl_tree_settings;

#endif
