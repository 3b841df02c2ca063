/* Writing a dataset of shards, which the source `shards` reads.
 *
 * Nothing shows at the dataset's path until the commit, and then all of it does, whenever the
 * process is killed or the disk fills. One thread uses a writer at a time. */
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
    size_t size;       /* sizeof(fdl_writer_options) */
    size_t shard_size; /* bytes of records in a shard, which has at least one; 256 MiB by default */
    bool replace;      /* a dataset at the path may be replaced; anything else there never is */
    bool no_seek_index; /* JPEGs are stored sooner, and their crops are decoded slower */
} fdl_writer_options;

/* `path` is a new or empty folder in one that exists. The columns are copied; none may be named
 * "index", which every source adds. `options` may be NULL. On failure, `*writer` is NULL. */
FDL_API fdl_status fdl_writer_open(const char *path, const fdl_column *columns, int column_count,
                                   const fdl_writer_options *options, fdl_writer **writer,
                                   fdl_error *error);

/* Copies one record, of under 2 GiB: a host tensor for each column, in their order. Strings need no
 * zero byte after them. After a failure, every add and the commit fail in the same way, so a
 * dataset never lacks a record, and the caller may check only the commit. */
FDL_API fdl_status fdl_writer_add(fdl_writer *writer, const fdl_tensor *values, fdl_error *error);

/* Waits until the dataset is on the disk, and puts it in place. It needs at least one record. */
FDL_API fdl_status fdl_writer_commit(fdl_writer *writer, fdl_error *error);

/* Frees the writer, and removes what it wrote unless that was committed. Takes NULL. */
FDL_API void fdl_writer_close(fdl_writer *writer);

/* Zero is the default for every field. Both callbacks run on the thread that packs. */
typedef struct fdl_pack_options {
    size_t size; /* sizeof(fdl_pack_options) */
    /* For one epoch, from its start. Unless it gives a world, that is 1 under any launcher. */
    const fdl_options *run;
    size_t shard_size; /* these three are as in fdl_writer_options */
    bool replace, no_seek_index;
    /* Called once the pipeline is open, just before the commit, and at least every 50 ms between,
     * unless this thread is waiting for the disk or doing an inline run's work. `total` counts
     * records that may yet be skipped, or is FDL_VARIES. Any status but FDL_OK ends the packing,
     * and is what fdl_pack() returns. */
    fdl_status (*progress)(void *context, int64_t done, int64_t total, fdl_error *error);
    void *context;
    /* Lends the run's report, which lists the skipped samples: ten times a second, and a `last`
     * time when a run that has begun ends, however it does. */
    void (*report)(void *context, const fdl_report *report, bool last);
} fdl_pack_options;

/* Stores one epoch of a pipeline as a dataset at `path`, and makes any missing folders above that.
 * Each sample becomes a record, also in batches, with every column but "index". After a failure,
 * `path` is as it was. `options` may be NULL. */
FDL_API fdl_status fdl_pack(const fdl_pipeline *pipeline, const char *path,
                            const fdl_pack_options *options, fdl_error *error);

#ifdef __cplusplus
}
#endif
#endif
