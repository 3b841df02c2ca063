/* The public writer. It writes records into a series of shards, and then publishes the shards
 * together with their manifest. */
#include "api/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/sized.h"
#include "core/error.h"
#include "core/fork.h"
#include "io/paths.h"
#include "ops/image/seek_index.h"
#include "shard/format/shard_writer.h"
#include "shard/format/staging.h"

enum {
    DEFAULT_SHARD_SIZE = 256 << 20,
};

struct fdl_writer {
    unsigned fork_depth;
    fdl_arena arena;
    const char *path; /* as given, for messages */
    size_t shard_size;
    fdl_staging staging;
    fdl_manifest manifest; /* its last shard is the one that `current` is writing */
    int64_t shard_capacity;
    fdl_shard_writer current;
    int64_t records;

    bool wants_seek_indexes;
    fdl_decoder *decoder;
    fdl_arena scratch; /* for one record */

    fdl_status failure; /* after a failure, every call returns this status and `cause` */
    fdl_error cause;
};

static fdl_status prepare(fdl_writer *self, const char *path, const fdl_column *columns,
                          int column_count, const fdl_writer_options *given, fdl_error *error)
{
    fdl_writer_options options = {0};
    if (given)
        FDL_TRY(fdl_read_sized(&options, sizeof options, given, "fdl_writer_options", error));
    self->shard_size = options.shard_size ? options.shard_size : DEFAULT_SHARD_SIZE;
    self->wants_seek_indexes = !options.no_seek_index;
    self->path = fdl_arena_text(&self->arena, path);
    if (!self->path)
        return fdl_fail_memory(error);
    FDL_TRY(fdl_layout_make(&self->manifest.layout, columns, column_count, &self->arena, error));
    FDL_TRY(fdl_manifest_check_names(&self->manifest.layout, error));
    return fdl_staging_open(&self->staging, path, options.replace, error);
}

static void free_writer(fdl_writer *self)
{
    fdl_shard_writer_free(&self->current);
    fdl_staging_close(&self->staging);
    fdl_decoder_free(self->decoder);
    fdl_arena_free(&self->scratch);
    free(self->manifest.shards);
    fdl_arena_free(&self->arena);
    free(self);
}

fdl_status fdl_writer_open(const char *path, const fdl_column *columns, int column_count,
                           const fdl_writer_options *options, fdl_writer **writer, fdl_error *error)
{
    *writer = NULL;
    if (!path || column_count < 0 || (column_count > 0 && !columns))
        return fdl_fail(error, FDL_ERROR_USAGE, "a writer needs a path and its columns");
    FDL_TRY(fdl_path_require_local(path, error));
    fdl_writer *self = calloc(1, sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    self->fork_depth = fdl_fork_depth();
    const fdl_status status = prepare(self, path, columns, column_count, options, error);
    if (status != FDL_OK) {
        free_writer(self);
        return fdl_fail_within(error, status, "%s: ", path);
    }
    *writer = self;
    return FDL_OK;
}

static fdl_shard *last_shard(const fdl_writer *self)
{
    return &self->manifest.shards[self->manifest.shard_count - 1];
}

static fdl_status prefix_shard_name(const fdl_writer *self, fdl_status status, fdl_error *error)
{
    return status == FDL_OK ? FDL_OK
                            : fdl_fail_within(error, status, "%s: ", last_shard(self)->info.file);
}

static fdl_status begin_shard(fdl_writer *self, fdl_error *error)
{
    fdl_manifest *manifest = &self->manifest;
    if (manifest->shard_count == self->shard_capacity) {
        const int64_t capacity = 2 * self->shard_capacity + 16;
        fdl_shard *shards = reallocarray(manifest->shards, (size_t)capacity, sizeof *shards);
        if (!shards)
            return fdl_fail_memory(error);
        manifest->shards = shards;
        self->shard_capacity = capacity;
    }
    char text[PATH_MAX + NAME_MAX];
    snprintf(text, sizeof text, "%s/" FDL_SHARD_PREFIX "%05" PRId64 FDL_SHARD_SUFFIX,
             self->staging.folder, manifest->shard_count);
    const char *path = fdl_arena_text(&self->arena, text);
    if (!path)
        return fdl_fail_memory(error);
    manifest->shards[manifest->shard_count++] = (fdl_shard){{strrchr(path, '/') + 1}, path};
    return prefix_shard_name(
        self, fdl_shard_writer_begin(&self->current, &manifest->layout, path, error), error);
}

static fdl_status finish_shard(fdl_writer *self, fdl_error *error)
{
    return prefix_shard_name(self, fdl_shard_writer_finish(&self->current, last_shard(self), error),
                             error);
}

static fdl_status find_seek_indexes(fdl_writer *self, const fdl_tensor *values, bool has_sidecars,
                                    fdl_tensor *indexes, fdl_error *error)
{
    const fdl_layout *layout = &self->manifest.layout;
    fdl_arena_reset(&self->scratch);
    fdl_string *strings = fdl_arena_alloc(&self->scratch, (size_t)layout->count * sizeof *strings);
    *indexes = (fdl_tensor){strings, FDL_BYTES, .ndim = 1};
    if (!strings)
        return fdl_fail_memory(error);
    for (int i = 0, count = 0; self->wants_seek_indexes && i < layout->count; i++) {
        if (!fdl_column_holds_files(&layout->columns[i].column))
            continue;
        const fdl_string *file = values[i].data;
        fdl_bytes index = has_sidecars ? fdl_file_part(&values[i], FDL_SEEK_INDEX) : (fdl_bytes){0};
        if (!has_sidecars)
            FDL_TRY(fdl_seek_index_for(&self->decoder,
                                       (fdl_bytes){(const uint8_t *)file->data, file->size},
                                       &self->scratch, &index, error));
        strings[count++] = (fdl_string){(const char *)index.data, index.size};
        indexes->shape[0] = index.size > 0 ? count : indexes->shape[0];
    }
    return FDL_OK;
}

static fdl_status add(fdl_writer *self, const fdl_tensor *values, bool has_sidecars,
                      fdl_error *error)
{
    size_t sizes[FDL_PART_COUNT];
    const fdl_status measured = fdl_record_measure(&self->manifest.layout, values, sizes, error);
    if (measured != FDL_OK)
        return fdl_fail_within(error, measured, "record %" PRId64 ": ", self->records);
    fdl_tensor indexes;
    FDL_TRY(find_seek_indexes(self, values, has_sidecars, &indexes, error));
    if (sizes[FDL_PART_TEXT] + sizes[FDL_PART_PAYLOAD] + fdl_seek_indexes_size(&indexes) >
        FDL_MAX_RECORD_SIZE)
        indexes.shape[0] = 0;
    sizes[FDL_PART_PAYLOAD] += fdl_seek_indexes_size(&indexes);
    self->manifest.indexed |= indexes.shape[0] > 0;
    if (self->records > 0 && !fdl_shard_writer_fits(&self->current, sizes, self->shard_size))
        FDL_TRY(finish_shard(self, error));
    if (!self->current.lmdb)
        FDL_TRY(begin_shard(self, error));
    self->records++;
    return prefix_shard_name(
        self, fdl_shard_writer_add(&self->current, values, &indexes, sizes, error), error);
}

static fdl_status commit(fdl_writer *self, fdl_error *error)
{
    if (self->records == 0)
        return fdl_fail(error, FDL_ERROR_DATA, "there are no records to write");
    FDL_TRY(finish_shard(self, error));
    FDL_TRY(fdl_manifest_write(&self->manifest, self->staging.folder, error));
    return fdl_staging_publish(&self->staging, error);
}

static fdl_status check_usable(const fdl_writer *writer, fdl_error *error)
{
    if (!writer || writer->fork_depth != fdl_fork_depth()) {
        fdl_fail(error, FDL_ERROR_USAGE, "the writer is not open in this process");
        return FDL_ERROR_USAGE;
    }
    if (writer->failure != FDL_OK)
        return fdl_fail(error, writer->failure, "%s: %s", writer->path, writer->cause.message);
    if (!writer->staging.held)
        return fdl_fail(error, FDL_ERROR_USAGE, "%s: it is already committed", writer->path);
    return FDL_OK;
}

static fdl_status add_or_fail(fdl_writer *writer, const fdl_tensor *values, bool has_sidecars,
                              fdl_error *error)
{
    FDL_TRY(check_usable(writer, error));
    writer->failure = add(writer, values, has_sidecars, &writer->cause);
    return writer->failure == FDL_OK ? FDL_OK : check_usable(writer, error);
}

fdl_status fdl_writer_add(fdl_writer *writer, const fdl_tensor *values, fdl_error *error)
{
    return add_or_fail(writer, values, false, error);
}

fdl_status fdl_writer_add_indexed(fdl_writer *writer, const fdl_tensor *values, fdl_error *error)
{
    return add_or_fail(writer, values, true, error);
}

fdl_status fdl_writer_commit(fdl_writer *writer, fdl_error *error)
{
    FDL_TRY(check_usable(writer, error));
    writer->failure = commit(writer, &writer->cause);
    return writer->failure == FDL_OK ? FDL_OK : check_usable(writer, error);
}

void fdl_writer_close(fdl_writer *writer)
{
    /* A forked child must not remove what its parent is writing. */
    if (writer && writer->fork_depth == fdl_fork_depth())
        free_writer(writer);
}
