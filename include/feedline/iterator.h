/* An iterator runs a pipeline and delivers its batches in order.
 *
 * Any thread may make any call on an iterator, except that closing it must overlap no other call
 * and must not come from one of its own callbacks. In a forked child, an inherited iterator only
 * gives errors and may be closed; inherited batches stay readable, and new iterators work. */
#ifndef FEEDLINE_ITERATOR_H
#define FEEDLINE_ITERATOR_H

#include "device.h"
#include "pipeline.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdl_iterator fdl_iterator;

/* What one step delivers: a batch, or a single sample if the pipeline has no `batch`. The library
 * never changes it, so any thread may use it, and it outlives its iterator. */
typedef struct fdl_batch fdl_batch;

#define FDL_INLINE (-1)

/* Zero is the default for every field. Workers, connectors, memory, fusion and tuning never change
 * what is delivered. */
typedef struct fdl_options {
    size_t size; /* sizeof(fdl_options) */
    uint64_t seed;
    int64_t epochs; /* one by default, or FDL_ENDLESS */
    /* Leaves out all that comes before this epoch, also after resuming; `epochs` counts those too.
     * That takes no time, unless a stream runs on from one epoch into the next, as under `mix` or
     * an endless `repeat`: what is left out of that is read. */
    int64_t first_epoch;
    bool epoch_ends; /* has fdl_iterator_next() give FDL_END_OF_EPOCH after each epoch */
    /* For each stage that does not pin its own; by default, the CPUs that the process may use.
     * FDL_INLINE starts no thread, whatever is pinned, and works inside fdl_iterator_next(). */
    int workers;
    int connector; /* finished chunks that may wait, for each stage that does not pin its own */
    /* The budget, in bytes, for samples that are being worked on or wait in connectors. By default
     * FEEDLINE_MEMORY, or else 1 GiB, or less where this rank has under 8 GiB of memory. */
    size_t memory;
    /* This process's number among `world` that share the data. With a world of 0, both come from
     * the launcher (ranks.h), if there is one. */
    int rank, world;
    bool no_fuse; /* gives each operator its own stage */
    /* A saved state to go on from: the path of one, or its text. `epochs` still counts from the
     * start of training. */
    const char *resume_file, *resume_state;
    bool new_weights; /* lets `mix` have other weights than in the saved state */
    /* Lets a tuner change whatever workers and connectors are not pinned, as FEEDLINE_AUTOTUNE=1
     * does. It starts from, and saves to, `autotune_file`; by default FEEDLINE_AUTOTUNE_FILE, or
     * none. */
    bool autotune;
    const char *autotune_file;
    const char *trace_file; /* to write for Perfetto; by default FEEDLINE_TRACE, or none */
    /* Where `cache` and `to_device` work: the device of that name (device.h), or the device and the
     * context of the trainer's queue. */
    const char *device;
    struct _cl_command_queue *queue;
    /* Images that the device makes stay there, and are not copied back. See fdl_batch_event(). */
    bool device_batches;
    /* How many processes share this host's CPUs and memory, and this one's number among them, which
     * chooses its GPU. They count all the job's processes here, even if `world` is smaller. With a
     * `local_world` of 0 it comes from the launcher, and so does a `local_rank` of 0. */
    int local_world, local_rank;
    /* The names of the columns that the caller reads, ending with NULL. By default, all. The others
     * are left out of batches, and a source need not read them. A padded column and its lengths
     * always come together. */
    const char *const *columns;
} fdl_options;

/* Checks and plans the pipeline, and opens its source. Work starts with the first
 * fdl_iterator_next(). `options` may be NULL. On failure, `*iterator` is NULL. */
FDL_API fdl_status fdl_iterator_open(const fdl_pipeline *pipeline, const fdl_options *options,
                                     fdl_iterator **iterator, fdl_error *error);

/* Stops the workers, waits for the samples that they are on, and frees everything. Takes NULL. */
FDL_API void fdl_iterator_close(fdl_iterator *iterator);

/* Waits for the next batch, which the caller releases. Epochs follow one another with no call in
 * between; FDL_END comes after the last. An error comes at the step where its sample was due.
 * Once the run has ended, failed or been cancelled, every call says so again. `*batch` is NULL
 * unless the status is FDL_OK. */
FDL_API fdl_status fdl_iterator_next(fdl_iterator *iterator, fdl_batch **batch, fdl_error *error);

/* The same, but gives FDL_TIMEOUT after `seconds`, and loses nothing. An inline iterator first
 * finishes the chunk that it is on. */
FDL_API fdl_status fdl_iterator_next_within(fdl_iterator *iterator, double seconds,
                                            fdl_batch **batch, fdl_error *error);

/* Ends the run: waiting and later calls give FDL_CANCELLED. Not for signal handlers. */
FDL_API void fdl_iterator_cancel(fdl_iterator *iterator);

/* Steps in a whole epoch, which are the same on every rank; or FDL_VARIES or FDL_ENDLESS. Without
 * `batch`, skipped samples shorten it. */
FDL_API int64_t fdl_iterator_length(const fdl_iterator *iterator);

/* The delivered column of this name, with its class names, or NULL. Valid until closing. */
FDL_API const fdl_column *fdl_iterator_column(const fdl_iterator *iterator, const char *name);

/* The state from which a new iterator goes on with the step after `last`, one of this iterator's
 * batches; if that is NULL, after the last one delivered. The caller frees the text with free(). */
FDL_API fdl_status fdl_iterator_state(fdl_iterator *iterator, const fdl_batch *last, char **state,
                                      fdl_error *error);

/* Writes that state to a file, which holds its old content or the new one, also after a crash.
 * Where several ranks each have their own state, ".rank" and its number are added to `path`, here
 * and in `resume_file`. */
FDL_API fdl_status fdl_iterator_save(fdl_iterator *iterator, const fdl_batch *last,
                                     const char *path, fdl_error *error);

/* The column of this name, or NULL. Its data is 64-byte aligned, and the caller may write to it.
 * Like all that a batch gives, it is valid until the last release. */
FDL_API const fdl_tensor *fdl_batch_column(const fdl_batch *batch, const char *name);

/* For a column that is FDL_OPENCL, the event after which its cl_mem holds it; else NULL. That
 * buffer is reused once the batch is released, and what was then on the options' `queue` is done.
 * Any other work on it must have ended by the release. */
FDL_API struct _cl_event *fdl_batch_event(const fdl_batch *batch, const char *name);

/* Waits for all of those events. */
FDL_API fdl_status fdl_batch_wait(const fdl_batch *batch, fdl_error *error);

FDL_API int fdl_batch_column_count(const fdl_batch *batch);

/* `position` is from 0 to below the column count. */
FDL_API const char *fdl_batch_column_name(const fdl_batch *batch, int position);

/* How many samples it holds. Skipped samples make it shorter, even empty. */
FDL_API int64_t fdl_batch_size(const fdl_batch *batch);

/* How many samples all ranks together were dealt for this step, by which to weight a loss. On
 * several ranks, that includes any that were skipped, and is FDL_VARIES where a rank cannot know:
 * after `bucket`, and in batches of a pass whose length is not known. */
FDL_API int64_t fdl_batch_combined_size(const fdl_batch *batch);

/* Both count from 0; the step counts within the epoch. */
FDL_API int64_t fdl_batch_epoch(const fdl_batch *batch);
FDL_API int64_t fdl_batch_step(const fdl_batch *batch);

/* Adds a reference, and returns `batch`. */
FDL_API fdl_batch *fdl_batch_retain(fdl_batch *batch);

/* Drops a reference; the last one lets the memory be reused. Takes NULL. */
FDL_API void fdl_batch_release(fdl_batch *batch);

/* Reads a size such as "512M" or "1.5G", in powers of 1024. Safe from any thread. */
FDL_API fdl_status fdl_parse_size(const char *text, size_t *size, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
