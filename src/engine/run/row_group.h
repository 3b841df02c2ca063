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

#include "engine/run/chunk.h"
#include "engine/run/worker.h"

/* Sets up the worker's group for its stage. False when out of memory. */
bool fdl_row_group_init(fdl_worker *worker);

/* Whether the stage needs no limit on its claims for results that vary in size. Its operators are
 * built in, and each group ends with a batch or within 256 rows, where the claim can stop. */
bool fdl_row_group_limits_itself(const fdl_plan *plan, const fdl_stage_plan *stage);

/* Whether a claim of this many samples should be worked on in groups. */
bool fdl_row_group_is_worthwhile(fdl_row_group *group, int64_t samples);

/* Makes the claim's next group, which starts at its sample `first`, and runs the operators on that
 * group. Returns the number of samples in it. If the stage makes batches, the first sample goes to
 * row `batch_row` of `batch`. */
int64_t fdl_row_group_run(fdl_worker *worker, const fdl_claim *claim, int64_t first,
                          fdl_item *batch, int64_t batch_row);

/* Whether each sample of the group has a row, and has been through the whole stage. */
static inline bool fdl_row_group_is_stored_by_columns(const fdl_worker *worker)
{
    const fdl_row_group *group = &worker->group;
    return group->stores_columns && group->columns.count == group->count &&
           group->next_run == worker->stage->end_run && group->status == FDL_OK;
}

/* Stores rows in their batch column by column, from row `first` up to the next bad one or the end
 * of the batch. The item of the first row then stands for all of them. Returns their number, which
 * is 0 if the sample has to go on by itself. */
int64_t fdl_row_group_store(fdl_worker *worker, const fdl_claim *claim, int64_t first);

/* The same for a stage that `unpacks`, which has no group. It stores the claim's samples from
 * `first` on, up to one that is not live or the end of the batch, from row `batch_row` of `batch`
 * on. */
int64_t fdl_row_group_store_packed(fdl_worker *worker, const fdl_claim *claim, int64_t first,
                                   fdl_item *batch, int64_t batch_row);

/* Gives back the memory of a large group, after a claim. */
void fdl_row_group_trim(fdl_row_group *group);

/* The row of the group's sample with this number, or -1 if it has none. */
static inline int64_t fdl_row_group_row_of(const fdl_row_group *group, int64_t sample)
{
    return group->columns.count == 0 ? -1
           : group->row_of_sample    ? group->row_of_sample[sample]
                                     : sample;
}

#endif
