/* An iterator runs a pipeline and delivers its batches in order.
 *
 * Threads. Any thread may make any call on an iterator. The exception is fdl_iterator_close(): it
 * must not overlap another call, and must not be called from one of the iterator's own callbacks.
 *
 * Forking. In a forked child, an inherited iterator only returns errors, and may be closed.
 * Inherited batches stay readable, and the child may open new iterators. */
#ifndef FEEDLINE_ITERATOR_H
#define FEEDLINE_ITERATOR_H

#include "device.h"
#include "pipeline.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdl_iterator fdl_iterator;

/* What one step delivers: a batch, or a single sample if the pipeline has no `batch` operator. The
 * library never changes a delivered batch, so any thread may use it. A batch stays valid after its
 * iterator is closed. */
typedef struct fdl_batch fdl_batch;

/* A value for the option `workers`. The iterator starts no threads, even for stages that pin their
 * workers, and does all its work inside fdl_iterator_next(). */
#define FDL_INLINE (-1)

/* Zero is the default for every field. Workers, connectors, memory, fusion and tuning never change
 * what is delivered.
 *
 * A stage is a group of operators that run together on the same worker threads. Its connector is
 * the queue in which its finished chunks of samples wait for the next stage. A setting is pinned if
 * the pipeline itself gives it for a stage. */
typedef struct fdl_options {
    size_t size; /* sizeof(fdl_options) */
    uint64_t seed;
    int64_t epochs; /* how many epochs to run: 1 by default, or FDL_ENDLESS */
    /* Skips everything before this epoch, also when resuming. `epochs` includes the skipped epochs.
     * Skipping normally takes no time. But if a stream continues from one epoch into the next, as
     * it does under `mix` or an endless `repeat`, the skipped samples have to be read. */
    int64_t first_epoch;
    /* Makes fdl_iterator_next() return FDL_END_OF_EPOCH after each epoch. With FDL_ENDLESS, the
     * second epoch is then begun only when it is asked for. Later epochs are begun ahead. */
    bool epoch_ends;
    /* The number of workers for each stage that does not pin its own, or FDL_INLINE. By default a
     * stage starts as many as it needs, up to the number of CPUs that the process may use. */
    int workers;
    /* The connector's capacity in chunks, for each stage that does not pin its own. */
    int connector;
    /* The memory budget, in bytes, for samples that are being processed or are waiting in
     * connectors. The default is FEEDLINE_MEMORY if that is set. Otherwise it is 1 GiB, or less if
     * this rank has under 8 GiB of memory. */
    size_t memory;
    /* `world` processes share the data, and `rank` is this process's number among them. If `world`
     * is 0, both come from the launcher (see ranks.h), if there is one. */
    int rank, world;
    bool no_fuse; /* gives each operator its own stage */
    /* A saved state to resume from, as either the path of a file or the state's text. `epochs`
     * still counts from the start of training. */
    const char *resume_file, *resume_state;
    bool new_weights; /* lets the weights of `mix` differ from those in the saved state */
    /* Lets the tuner change the workers and connectors that are not pinned, as FEEDLINE_AUTOTUNE=1
     * does. The tuner loads its first settings from `autotune_file`, and saves its results there.
     * The default file is FEEDLINE_AUTOTUNE_FILE, or none. */
    bool autotune;
    const char *autotune_file;
    /* Where to write a trace for Perfetto. The default is FEEDLINE_TRACE, or no trace. */
    const char *trace_file;
    /* The device that `cache` and `to_device` use. Give either a device's name (see device.h) or
     * the trainer's OpenCL queue, whose device and context are then used. */
    const char *device;
    struct _cl_command_queue *queue;
    /* Leaves the images that the device produces on the device, instead of copying them to the
     * host. See fdl_batch_event(). */
    bool device_batches;
    /* `local_world` processes share this host's CPUs and memory. `local_rank` is this process's
     * number among them, and selects its GPU. Count all of the job's processes on this host, even
     * if `world` is smaller. If `local_world` is 0, it comes from the launcher, and so does
     * `local_rank` if that is also 0. */
    int local_world, local_rank;
    /* A NULL-terminated list of the columns that the caller reads. The default is all columns.
     * Other columns are left out of batches, and sources may skip reading them. A padded column and
     * its column of lengths are always delivered together. So are the columns that a batcher such
     * as `bucket` reads itself. */
    const char *const *columns;
    /* "cuda" or "cuda:N" (see device.h). Every column of numbers is then delivered in that GPU's
     * memory, as FDL_CUDA. This implies `device_batches`. The device "auto" then means that very
     * GPU, and "host" means that the CPU does the work. See fdl_batch_use_on_stream(). */
    const char *deliver_to;
    /* With `deliver_to`, the types of the columns that stay on the host if the CPU makes them, for
     * a caller that has to convert them. Each type is a bit, such as `1U << FDL_INT64`. */
    uint32_t host_dtypes;
    /* The budget, in bytes, for the device's work memory: uploads, and images that are being made.
     * Caches and finished batches do not count. A batch that needs more is made in parts, and only
     * a single image that needs more exceeds it. The default is 1 GiB, or an eighth of the device's
     * memory if that is less. */
    size_t device_memory;
} fdl_options;

/* Checks and plans the pipeline, and opens its source. Work starts with the first
 * fdl_iterator_next(). `options` may be NULL. On failure, `*iterator` is NULL. */
FDL_API fdl_status fdl_iterator_open(const fdl_pipeline *pipeline, const fdl_options *options,
                                     fdl_iterator **iterator, fdl_error *error);

/* Stops the workers, waits for them to finish their current samples, and frees everything. Accepts
 * NULL. */
FDL_API void fdl_iterator_close(fdl_iterator *iterator);

/* Waits for the next batch, which the caller must release. `*batch` is NULL unless the status is
 * FDL_OK.
 *
 * Each epoch follows the previous one without any extra call. FDL_END is returned after the last
 * epoch. A sample's error is returned at the step that would have delivered the sample. Once the
 * run has ended, failed or been cancelled, every further call returns the same status. */
FDL_API fdl_status fdl_iterator_next(fdl_iterator *iterator, fdl_batch **batch, fdl_error *error);

/* Like fdl_iterator_next(), but returns FDL_TIMEOUT after `seconds`. A timeout loses no data. An
 * inline iterator finishes its current chunk before it times out. */
FDL_API fdl_status fdl_iterator_next_within(fdl_iterator *iterator, double seconds,
                                            fdl_batch **batch, fdl_error *error);

/* Ends the run. Calls that are waiting for a batch, and later ones, return FDL_CANCELLED. Do not
 * call this from a signal handler. */
FDL_API void fdl_iterator_cancel(fdl_iterator *iterator);

/* Returns the number of steps in a whole epoch, which is the same on every rank, or FDL_VARIES or
 * FDL_ENDLESS. If the pipeline has no `batch`, each skipped sample makes the epoch a step
 * shorter. */
FDL_API int64_t fdl_iterator_length(const fdl_iterator *iterator);

/* Returns the description of the delivered column with this name, including its class names, or
 * NULL. The result is valid until the iterator is closed. */
FDL_API const fdl_column *fdl_iterator_column(const fdl_iterator *iterator, const char *name);

/* Returns CUDA's number for the GPU that `deliver_to` has selected, or -1 without that option. */
FDL_API int fdl_iterator_cuda_device(const fdl_iterator *iterator);

/* Returns a state as text, which the caller frees with free(). An iterator that resumes from the
 * state starts with the step after `last`. `last` is a batch from this iterator, or NULL for the
 * latest batch delivered. */
FDL_API fdl_status fdl_iterator_state(fdl_iterator *iterator, const fdl_batch *last, char **state,
                                      fdl_error *error);

/* Like fdl_iterator_state(), but writes the state to a file. The file is replaced atomically: even
 * after a crash, it holds either the old state or the new one. If each rank has a different state,
 * ".rank" and the rank's number are appended to `path`. The option `resume_file` appends the same
 * suffix. */
FDL_API fdl_status fdl_iterator_save(fdl_iterator *iterator, const fdl_batch *last,
                                     const char *path, fdl_error *error);

/* Returns the column with this name, or NULL. Its data is 64-byte aligned, and the caller may write
 * to it. Like everything that a batch returns, it is valid until the batch's last reference is
 * released. */
FDL_API const fdl_tensor *fdl_batch_column(const fdl_batch *batch, const char *name);

/* For a column on the device (FDL_OPENCL), returns the event that completes when the column's
 * cl_mem has been filled. Returns NULL for any other column.
 *
 * The library reuses the cl_mem after the batch is released and the commands that were on the
 * options' `queue` at that time have finished. Any other work on the cl_mem must finish before the
 * batch is released. */
FDL_API struct _cl_event *fdl_batch_event(const fdl_batch *batch, const char *name);

/* Waits for the events of all the batch's columns. */
FDL_API fdl_status fdl_batch_wait(const fdl_batch *batch, fdl_error *error);

/* An FDL_CUDA column is complete when it is delivered, and its batch may be released as soon as the
 * work on it is queued. The library reuses the memory only after all work that was then queued in
 * the GPU's primary context, on any stream. That is the context of CUDA's runtime and of the
 * frameworks. The current context of the thread that calls fdl_iterator_next() counts too.
 *
 * This call gives the same order to a stream of any other context. `stream` is a CUstream or a
 * cudaStream_t, and must exist until the batch is released. It is always right to call this for
 * each stream that reads the batch. */
FDL_API fdl_status fdl_batch_use_on_stream(const fdl_batch *batch, void *stream, fdl_error *error);

/* Returns CUDA's number for the GPU that holds the batch's FDL_CUDA columns, or -1 if it has none.
 */
FDL_API int fdl_batch_cuda_device(const fdl_batch *batch);

FDL_API int fdl_batch_column_count(const fdl_batch *batch);

/* `position` must be at least 0 and less than the column count. */
FDL_API const char *fdl_batch_column_name(const fdl_batch *batch, int position);

/* Returns the number of samples in the batch. Skipped samples make a batch smaller, and can leave
 * it empty. */
FDL_API int64_t fdl_batch_size(const fdl_batch *batch);

/* Returns the number of samples that were assigned to all ranks together for this step. Use it to
 * weight a loss. With several ranks, the number includes skipped samples. It is then FDL_VARIES
 * where a rank cannot know it: after `bucket`, and for batches of a pass of unknown length. */
FDL_API int64_t fdl_batch_combined_size(const fdl_batch *batch);

/* Both count from 0. The step restarts at 0 in each epoch. */
FDL_API int64_t fdl_batch_epoch(const fdl_batch *batch);
FDL_API int64_t fdl_batch_step(const fdl_batch *batch);

/* Adds a reference, and returns `batch`. */
FDL_API fdl_batch *fdl_batch_retain(fdl_batch *batch);

/* Drops a reference. After the last reference is dropped, the memory may be reused. Accepts
 * NULL. */
FDL_API void fdl_batch_release(fdl_batch *batch);

/* The memory of one column. A reference to it keeps the column's data valid after the batch is
 * released, without the batch's other columns. Columns may share a storage if they are small
 * or are copies of each other. */
typedef struct fdl_storage fdl_storage;

/* Returns the storage of the column with this name, or NULL. This adds no reference. */
FDL_API fdl_storage *fdl_batch_storage(const fdl_batch *batch, const char *name);

/* These work like fdl_batch_retain() and fdl_batch_release(). */
FDL_API fdl_storage *fdl_storage_retain(fdl_storage *storage);
FDL_API void fdl_storage_release(fdl_storage *storage);

/* Parses a size such as "512M" or "1.5G", in powers of 1024. Safe from any thread. */
FDL_API fdl_status fdl_parse_size(const char *text, size_t *size, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
