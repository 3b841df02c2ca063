#include "ops/files/source.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/sample.h"

static void announce_record(void *state, int64_t record)
{
    fdl_file_source *self = state;
    if (fdl_readahead_admits(&self->readahead, record))
        fdl_record_files_announce(&self->files, record);
}

static void add_fingerprint(const fdl_record_file *file, fdl_operator *op)
{
    const fdl_index *index = &file->index;
    const int64_t facts[] = {file->size, (int64_t)file->head_hash, index->count, index->first.size,
                             index->stride};
    fdl_operator_fingerprint(op, facts, sizeof facts);
    fdl_operator_fingerprint(op, index->extents.data, index->extents.size);
    fdl_operator_fingerprint(op, index->notes.data, index->notes.size);
}

fdl_status fdl_file_source_open(fdl_file_source *source, const fdl_format *format,
                                fdl_record_reader read, fdl_operator *op, fdl_error *error)
{
    fdl_record_files *files = &source->files;
    const fdl_scanners scanners = {op->run->opening_threads, op->run->rank, op->run->world};
    FDL_TRY(fdl_record_files_open(files, &source->path, format, scanners, error));
    if (files->records == 0)
        return fdl_fail(error, FDL_ERROR_DATA, "%s has no records%s", files->files[0].path,
                        files->count > 1 ? ", nor have the other files" : "");
    int64_t *counts = fdl_arena_zeroed(&op->arena, (size_t)files->count, sizeof *counts);
    if (!counts)
        return fdl_fail_memory(error);
    int64_t shard_count = 0;
    for (const fdl_record_file *file = files->files; file < files->files + files->count; file++) {
        add_fingerprint(file, op);
        if (file->index.count > 0)
            counts[shard_count++] = file->index.count;
    }
    source->op = op;
    source->read = read;
    source->first_column = op->schema.id_count;
    fdl_readahead_init(&source->readahead, &op->readahead.distance, files->size / files->records);
    op->readahead.hint = announce_record;
    if (files->outgrow_cache)
        op->advice = "its files do not all fit in the disk cache unpacked; raise "
                     "FEEDLINE_CACHE_SIZE, use shuffle: {mode: window}, or pack them into shards";
    return fdl_operator_set_shards(op, counts, shard_count, error);
}

fdl_status fdl_file_source_declare(fdl_file_source *source, const fdl_column *column,
                                   fdl_operator *op, fdl_error *error)
{
    if (fdl_schema_find(&op->schema, column->name) >= 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "two columns would be named '%s'", column->name);
    source->column_count++;
    return fdl_operator_declare(op, column, NULL, error);
}

fdl_reading fdl_file_source_locate(const fdl_file_source *source, int64_t record,
                                   fdl_arena *scratch)
{
    fdl_reading reading = {&source->files, .only = -1, .scratch = scratch};
    reading.file = fdl_record_files_locate(&source->files, record, &reading.number);
    reading.extent = fdl_index_at(&reading.file->index, reading.number);
    return reading;
}

fdl_status fdl_file_source_run(void *source, fdl_sample *sample, fdl_error *error)
{
    fdl_file_source *self = source;
    const int64_t record = sample->ticket.record;
    fdl_reading reading = fdl_file_source_locate(self, record, &sample->scratch);
    reading.stopped = sample->stopped;
    reading.values =
        fdl_arena_alloc(&sample->scratch, (size_t)self->column_count * sizeof(fdl_tensor));
    if (!reading.values)
        return fdl_fail_memory(error);
    const fdl_field *fields = &sample->op->schema.fields[self->first_column];
    for (int i = 0; i < self->column_count; i++)
        memcpy(reading.values[i].shape, fields[i].column.shape, sizeof fields[i].column.shape);

    const int64_t before = fdl_readahead_before(&self->readahead, record);
    FDL_TRY(self->read(self, &reading, error));
    fdl_readahead_after(&self->readahead, before, reading.size_read);
    for (int i = 0; i < self->column_count; i++)
        fdl_sample_lend(sample, self->first_column + i, reading.values[i].data,
                        reading.values[i].shape);
    return FDL_OK;
}

const char *fdl_file_source_name(const void *source, int64_t record)
{
    const fdl_file_source *self = source;
    return fdl_record_files_locate(&self->files, record, &(int64_t){0})->path;
}

fdl_status fdl_file_source_peek(void *source, int64_t record, int column, void *value,
                                fdl_error *error)
{
    fdl_file_source *self = source;
    fdl_arena_reset(&self->peeked);
    fdl_reading reading = fdl_file_source_locate(self, record, &self->peeked);
    reading.only = column - self->first_column;
    reading.values =
        fdl_arena_zeroed(&self->peeked, (size_t)self->column_count, sizeof(fdl_tensor));
    if (!reading.values)
        return fdl_fail_memory(error);
    const fdl_status status = self->read(self, &reading, error);
    if (status != FDL_OK)
        return fdl_fail_within(error, status, "%s: record %" PRId64 ": ", reading.file->path,
                               record);
    memcpy(value, reading.values[reading.only].data,
           fdl_dtype_size(fdl_operator_column(self->op, column)->dtype));
    return FDL_OK;
}

void fdl_file_source_close(void *source)
{
    fdl_file_source *self = source;
    fdl_arena_free(&self->peeked);
    fdl_record_files_close(&self->files);
}

fdl_status fdl_reading_fetch(fdl_reading *reading, fdl_extent extent, char **bytes,
                             fdl_error *error)
{
    if (extent.size > FDL_LARGEST_RECORD)
        return fdl_fail(error, FDL_ERROR_DATA, "it has %" PRId64 " bytes; the limit is 1 GiB",
                        extent.size);
    *bytes = fdl_arena_alloc(reading->scratch, (size_t)extent.size + 1);
    if (!*bytes)
        return fdl_fail_memory(error);
    (*bytes)[extent.size] = '\0';
    reading->size_read += (size_t)extent.size;
    return fdl_record_files_read(reading->files, reading->file, extent, *bytes, reading->stopped,
                                 error);
}

fdl_status fdl_reading_set(fdl_reading *reading, int position, const void *elements, size_t size,
                           fdl_error *error)
{
    reading->values[position].data =
        fdl_arena_copy(reading->scratch, size > 0 ? elements : "", size);
    return reading->values[position].data ? FDL_OK : fdl_fail_memory(error);
}
