/* The records that were skipped or replaced. Each is listed once, so that the list stays the same
 * size through any number of epochs. A zeroed list is empty. */
#ifndef FDL_ENGINE_STATS_BAD_SAMPLES_H
#define FDL_ENGINE_STATS_BAD_SAMPLES_H

#include <feedline/report.h>

#include "engine/plan/plan.h"
#include "engine/run/item.h"

typedef struct fdl_bad_entry {
    fdl_bad_sample sample;
    int source;
    struct fdl_bad_entry *older;
} fdl_bad_entry;

typedef struct fdl_bad_samples {
    int64_t skipped, replaced;
    int64_t count;
    fdl_bad_entry *newest;
    void *by_record; /* a tsearch() tree of the entries */
    fdl_arena arena;
} fdl_bad_samples;

/* False when out of memory. */
bool fdl_bad_samples_add(fdl_bad_samples *list, const fdl_fault *fault, const fdl_plan *plan);

void fdl_bad_samples_free(fdl_bad_samples *list);

#endif
