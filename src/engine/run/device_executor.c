/* The executor of a stage whose batches have columns that a device makes.
 *
 * Each row of such a column holds an image program. Workers move the rows into their batch as on
 * the thread executor. The worker that commits a batch's last rows submits one render job for each
 * of these columns. While the batch is in flight, that job is the buffer of the column's value.
 * Completing replaces each render job with its result, and then collates the other columns. */
#include "core/error.h"
#include "device/image/render.h"
#include "engine/run/collate.h"
#include "engine/run/stage.h"
#include "engine/stats/stopwatch.h"

enum {
    PROGRAM_BYTES = 384, /* about the size of an image program with a few steps */
};

static bool is_rendered(const fdl_worker *worker, int column)
{
    return fdl_schema_at(&worker->stage->rows, column)->rendering != NULL;
}

static bool needs_rendering(const fdl_item *batch)
{
    return batch->row_count > 0 && batch->outcome == FDL_LIVE;
}

static fdl_status submit_column(fdl_item *batch, int column, int64_t live_rows,
                                const fdl_worker *worker, fdl_error *error)
{
    const fdl_stage_plan *stage = worker->stage;
    fdl_value *value = &batch->values[column];
    fdl_value_drop(value);
    FDL_TRY(fdl_collate_find_shape(batch, column, live_rows, worker->plan, stage, error));
    fdl_render_job *render = value->buffer = fdl_render_job_new(
        fdl_schema_at(&stage->rows, column)->rendering, &value->tensor, worker->sample.pool);
    if (!render)
        return fdl_fail_memory(error);
    const int position = fdl_collate_position_in_row(&stage->rows, column);
    for (int64_t r = 0; r < batch->row_count; r++) {
        const fdl_item *row = fdl_item_at(batch->rows, worker->gathered_count, r);
        if (row->outcome == FDL_LIVE)
            fdl_render_job_add(render, &row->values[position]);
    }
    return fdl_render_submit(render, error);
}

static void submit_batch(fdl_item *batch, const fdl_worker *worker)
{
    const int64_t live_rows = fdl_collate_count_samples(batch, worker->plan, worker->stage);
    for (int i = 0; i < worker->stage->rows.count && batch->outcome == FDL_LIVE; i++) {
        fdl_error error;
        const fdl_status status =
            is_rendered(worker, i) ? submit_column(batch, i, live_rows, worker, &error) : FDL_OK;
        if (status != FDL_OK)
            fdl_collate_fail(batch, worker->stage, status, &error);
    }
}

/* It is too late to put another record in the row's place. */
static void fail_row(fdl_item *row, const fdl_operator *decoder, const fdl_worker *worker,
                     fdl_error error)
{
    const fdl_on_error action = decoder->common.on_error;
    if (action == FDL_ON_ERROR_REPLACE)
        fdl_error_append(&error, ", and a sample that a device finds bad cannot be replaced");
    fdl_worker_add_fault(worker, row, decoder, &row->ticket, FDL_ERROR_DATA,
                         action == FDL_ON_ERROR_SKIP ? action : FDL_ON_ERROR_FAIL, &error);
}

/* FDL_ERROR_DATA means that the device found damaged rows, which are now skipped or have failed. */
static fdl_status complete_column(fdl_item *batch, int column, const fdl_worker *worker,
                                  fdl_error *error)
{
    fdl_render_job *render = batch->values[column].buffer;
    batch->values[column].buffer = NULL;
    const fdl_status status = fdl_render_complete(render, &batch->values[column], error);
    bool has_failed_rows = false;
    for (int64_t r = 0, live = 0; status == FDL_ERROR_DATA && r < batch->row_count; r++) {
        fdl_item *row = fdl_item_at(batch->rows, worker->gathered_count, r);
        const fdl_operator *decoder =
            row->outcome == FDL_LIVE ? fdl_render_failed_operator(render, live++) : NULL;
        if (decoder)
            fail_row(row, decoder, worker, *error);
        has_failed_rows |= decoder != NULL;
    }
    fdl_buffer_release(render);
    /* Making the batch again from the same rows would fail again, without end. */
    return status == FDL_ERROR_DATA && !has_failed_rows ? FDL_ERROR_SYSTEM : status;
}

/* Damage is rare, so the worker itself waits while a batch is made again without its bad rows. */
static void complete_batch(fdl_item *batch, const fdl_worker *worker)
{
    for (int i = 0; i < worker->stage->rows.count && batch->outcome == FDL_LIVE;) {
        fdl_error error;
        const fdl_status status =
            is_rendered(worker, i) ? complete_column(batch, i, worker, &error) : FDL_OK;
        i = status == FDL_OK ? i + 1 : 0;
        if (status == FDL_ERROR_DATA)
            submit_batch(batch, worker);
        else if (status != FDL_OK)
            fdl_collate_fail(batch, worker->stage, status, &error);
    }
    if (batch->outcome != FDL_LIVE)
        fdl_item_drop_values(batch);
}

/* A step may sleep on the device, so the stopwatch tells sleeping from working. */
static void for_each_batch(fdl_job *job, const fdl_worker *worker,
                           void (*step)(fdl_item *batch, const fdl_worker *worker))
{
    if (!job->chunk)
        return;
    const fdl_stopwatch start = fdl_stopwatch_start();
    for (int64_t i = 0; i < job->chunk->count; i++) {
        if (fdl_chunk_item(job->chunk, i)->row_count > 0)
            step(fdl_chunk_item(job->chunk, i), worker);
    }
    fdl_activity time = fdl_stopwatch_stop(&start, 0);
    time.longest = time.busy; /* the input's connector has to bridge this long */
    fdl_stage_trace_work(job->stage, start.now, &time);
    fdl_activity_add(&job->activity, &time);
}

/* Other cores wrote the image programs. Fetching them all at once overlaps the cache misses. */
static void prefetch_inputs(const fdl_claim *claim)
{
    for (int64_t r = 0; claim->from && r < claim->count; r++) {
        const fdl_item *row = fdl_claim_input(claim, r);
        for (int i = 0; i < row->value_count; i++) {
            if (row->values[i].buffer)
                fdl_buffer_prefetch(row->values[i].buffer, PROGRAM_BYTES);
        }
    }
}

static void submit(fdl_job *job, fdl_worker *worker)
{
    prefetch_inputs(&job->claim);
    fdl_thread_executor.submit(job, worker);
    for_each_batch(job, worker, submit_batch);
}

static bool wait_for_device(const fdl_job *job, const fdl_worker *worker, int64_t deadline)
{
    for (int64_t b = 0; job->chunk && b < job->chunk->count; b++) {
        const fdl_item *batch = fdl_chunk_item(job->chunk, b);
        for (int i = 0; needs_rendering(batch) && i < worker->stage->rows.count; i++) {
            if (is_rendered(worker, i) && !fdl_render_wait(batch->values[i].buffer, deadline))
                return false;
        }
    }
    return true;
}

static void complete(fdl_job *job, fdl_worker *worker)
{
    for_each_batch(job, worker, complete_batch);
    fdl_thread_executor.complete(job, worker);
}

const fdl_executor fdl_device_executor = {
    .useful_workers = FDL_CONCURRENT_RENDER_JOBS,
    .max_chunks = FDL_CONCURRENT_RENDER_JOBS + 1, /* one more batch collects its rows meanwhile */
    .submit = submit,
    .wait = wait_for_device,
    .complete = complete,
};
