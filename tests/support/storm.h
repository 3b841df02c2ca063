/* Random change requests, from threads that run beside an iterator. */
#ifndef FDL_TESTS_STORM_H
#define FDL_TESTS_STORM_H

#include <stdatomic.h>

#include "support/run.h"

enum {
    MAX_STORM_THREADS = 3,
};

/* The caller sets the first three, and zeroes the rest. */
typedef struct storm {
    fdl_iterator *iterator;
    int operator_count; /* requests go to the ids below it */
    int thread_count;
    atomic_uint seeds, accepted;
    atomic_bool over;
} storm;

/* Adds one request, which may be rightly refused. Any thread may call it. */
void change_at_random(storm *self);

/* Drains the iterator while the threads add requests and take reports. */
transcript drain_in_storm(storm *self);

#endif
