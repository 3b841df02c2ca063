/* Writing a dataset of shards, which the source `shards` reads.
 *
 * Nothing shows at the dataset's path until the commit, and then all of it does, whenever the
 * process is killed or the disk fills. One thread uses a writer at a time. */
#ifndef FEEDLINE_WRITER_H
#define FEEDLINE_WRITER_H

#include <stdbool.h>

#include "tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdl_writer fdl_writer;

/* Zero is the default for every field. */
typedef struct fdl_writer_options {
    size_t size;       /* sizeof(fdl_writer_options) */
    size_t shard_size; /* bytes of records in a shard, which has at least one; 256 MiB by default */
    bool replace;      /* a dataset at the path may be replaced; anything else there never is */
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

#ifdef __cplusplus
}
#endif
#endif
