/* What a run delivered, step by step, with the state after each. */
#ifndef FDL_TESTS_HISTORY_H
#define FDL_TESTS_HISTORY_H

#include "support/run.h"

/* What these columns held. Without `id` it is `index`; any other that is missing is -1. */
typedef struct seen {
    int64_t id, source, valid;
    double draw;
} seen;

typedef struct step {
    int64_t epoch, number, size, combined;
    int64_t first; /* of its samples in the history's */
    uint64_t digest;
    char *state;
} step;

typedef struct history {
    int64_t length; /* that the iterator announced */
    int64_t step_count, sample_count;
    step *steps;
    seen *samples;
    char *first_state; /* NULL if it did not open */
    fdl_status status; /* FDL_OK if it stopped at `max_steps` */
    fdl_error error;
} history;

/* The history lives until forget_histories(), which every test that makes one ends with. */
const history *history_of(const fdl_pipeline *pipeline, fdl_options options, int64_t max_steps);
void forget_histories(void);

/* The whole run of a text for test_pipeline(), which must succeed. */
const history *run_text(fdl_options options, const char *format, ...) FDL_PRINTF(2, 3);

/* The ids, such as "0 1|2 3|/4 5|", where a slash ends an epoch. Valid until the next call. */
const char *spell(const history *run);

/* `got` has the steps of `wanted` from `start` on, and ends as it does. */
void assert_same_steps(const history *got, const history *wanted, int64_t start, const char *name);

/* Saves before the first step and after each, and from each of those states checks all that
 * follows. Each resumed run is itself saved and resumed once. Then it begins at each epoch.
 * Returns the whole run, which may itself end in an error. */
const history *assert_resumes(const fdl_pipeline *pipeline, fdl_options options, int64_t max_steps,
                              const char *name);

#endif
