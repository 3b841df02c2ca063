/* Taking neighbouring samples of a claim through a stage's first operators at once, as columns.
 *
 * Those samples are a row group. The ones that the operators must not see, such as empty slots or
 * the samples of another branch, get no row. Afterwards, the good rows of a group that has
 * been through the whole stage are stored in their batch column by column. Any other sample goes on
 * by itself, from the operator at which the group stopped.
 *
 * Wherever else an operator that has only `run_chunk` stands, it gets chunks of one row. */
#ifndef FDL_ENGINE_RUN_ROW_GROUP_H
#define FDL_ENGINE_RUN_ROW_GROUP_H

#include "engine/run/worker.h"

/* Neighbouring samples of a claim. */
typedef struct fdl_group_samples {
    int64_t count;
    /* They are items of the stage before, or else have these origins, or else are slots. */
    fdl_item *items;
    const fdl_origin *origins;
    fdl_origin first_slot;
    fdl_item *batch; /* that all of them go to, or NULL */
    int64_t first_row;
    bool timed;
} fdl_group_samples;

/* Sets up the worker's group for its stage. False when out of memory. */
bool fdl_row_group_init(fdl_worker *worker);

/* Whether a claim of this many samples should be worked on in groups. */
bool fdl_row_group_suits(fdl_row_group *group, int64_t samples);

/* How many of the `left` samples the next group should have, if the first goes to this batch row.
 */
int64_t fdl_row_group_next_size(const fdl_worker *worker, int64_t left, int64_t batch_row);

/* Runs the operators. False if the samples must be tried again in smaller groups, because some row
 * is bad and the operator did not say which. */
bool fdl_row_group_run(fdl_worker *worker, const fdl_group_samples *samples);

/* Stores rows in their batch column by column, from row `first` up to the next bad one. The item of
 * the first row then stands for all of them. Returns their number, which is 0 if the sample has to
 * go on by itself. */
int64_t fdl_row_group_store(fdl_worker *worker, const fdl_group_samples *samples, int64_t first);

/* Gives back the memory of a large group, after a claim. */
void fdl_row_group_trim(fdl_row_group *group);

/* The row of the group's sample with this number, or -1 if it has none. */
static inline int64_t fdl_row_group_row_of(const fdl_row_group *group, int64_t sample)
{
    return group->chunk.count == 0 ? -1 : group->rows ? group->rows[sample] : sample;
}

#endif
