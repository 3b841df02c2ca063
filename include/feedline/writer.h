/* Writes a dataset of shards, which the source `shards` reads.
 *
 * Writing is atomic, even if the process is killed or the disk fills. Nothing appears at the
 * dataset's path before the commit, and the whole dataset appears with it. Only one thread may use
 * a writer at a time. */
#ifndef FEEDLINE_WRITER_H
#define FEEDLINE_WRITER_H

#include <stdbool.h>

#include "report.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdl_writer fdl_writer;

/* Zero is the default for every field. */
typedef struct fdl_writer_options {
    size_t size; /* sizeof(fdl_writer_options) */
    /* The size of the records in one shard, in bytes. The default is 256 MiB. A shard always has at
     * least one record. */
    size_t shard_size;
    /* Allows replacing a dataset at the path. Anything else at the path is never replaced. */
    bool replace;
    /* Stores JPEGs without a seek index. Writing is faster, but decoding a crop is slower. */
    bool no_seek_index;
} fdl_writer_options;

/* `path` must be a new or empty folder, and its parent must exist. The columns are copied. No
 * column may be named "index", because every source adds that column. `options` may be NULL. On
 * failure, `*writer` is NULL. */
FDL_API fdl_status fdl_writer_open(const char *path, const fdl_column *columns, int column_count,
                                   const fdl_writer_options *options, fdl_writer **writer,
                                   fdl_error *error);

/* Adds a copy of one record, which must be under 2 GiB. `values` has one host tensor for each
 * column, in the columns' order. Strings need not be followed by a zero byte.
 *
 * After a failure, every later add and the commit fail in the same way. So a dataset never lacks a
 * record, and it is enough to check the commit's status. */
FDL_API fdl_status fdl_writer_add(fdl_writer *writer, const fdl_tensor *values, fdl_error *error);

/* Waits until the dataset is on the disk, and then moves it to its path. The dataset must have at
 * least one record. */
FDL_API fdl_status fdl_writer_commit(fdl_writer *writer, fdl_error *error);

/* Frees the writer. If the dataset was not committed, removes what was written. Accepts NULL. */
FDL_API void fdl_writer_close(fdl_writer *writer);

/* Zero is the default for every field. Both callbacks run on the thread that calls fdl_pack(). */
typedef struct fdl_pack_options {
    size_t size; /* sizeof(fdl_pack_options) */
    /* The options for running the pipeline. They must ask for one epoch, from its start. If their
     * `world` is 0, the launcher is ignored and the world is 1. */
    const fdl_options *run;
    size_t shard_size; /* this and the next two fields are as in fdl_writer_options */
    bool replace, no_seek_index;
    /* Called after the pipeline opens, just before the commit, and at least every 50 ms in between.
     * The interval is longer while the calling thread waits for the disk or does the work of an
     * inline run. `total` is the number of records, including any that will be skipped, or
     * FDL_VARIES. Any status other than FDL_OK stops the packing, and fdl_pack() returns that
     * status. */
    fdl_status (*progress)(void *context, int64_t done, int64_t total, fdl_error *error);
    void *context;
    /* Receives the run's report, which lists the skipped samples and is valid only during the call.
     * It is called ten times a second. Once the run has started, it is also called with `last` set
     * when the run ends, whether or not the run succeeds. */
    void (*report)(void *context, const fdl_report *report, bool last);
} fdl_pack_options;

/* Stores one epoch of a pipeline as a dataset at `path`, and creates any missing parent folders.
 * Each sample becomes one record, even if the pipeline makes batches. A record has every column
 * except "index". A failure leaves `path` unchanged. `options` may be NULL. */
FDL_API fdl_status fdl_pack(const fdl_pipeline *pipeline, const char *path,
                            const fdl_pack_options *options, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
