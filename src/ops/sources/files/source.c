#include "ops/sources/files/source.h"

#include <inttypes.h>
#include <string.h>

#include "core/data_hash.h"
#include "core/error.h"
#include "core/sample.h"
#include "io/paths.h"
#include "ops/sources/files/parts.h"

enum {
    MAX_READ_AHEAD = 1 << 20,
};

static void prefetch_from_disk(void *state, int64_t record)
{
    fdl_file_source *self = state;
    if (!fdl_kept_rows_are_loaded(&self->kept) &&
        fdl_prefetch_gate_admits(&self->prefetch_gate, record))
        fdl_record_files_prefetch(&self->files, record);
}

/* Gives each record an array of fdl_ready_part. Errors are left to the reads of single records. */
static void read_ahead(void *source, const int64_t *records, int count, fdl_arena *arena,
                       void **data)
{
    fdl_file_source *self = source;
    if (fdl_kept_rows_are_loaded(&self->kept))
        return;
    const size_t most = (size_t)count * FDL_MAX_READY_PARTS;
    fdl_ready_part *ready = fdl_arena_alloc(arena, most * sizeof *ready);
    fdl_file_part *parts = fdl_arena_alloc(arena, most * sizeof *parts);
    char **bytes = fdl_arena_alloc(arena, most * sizeof *bytes);
    if (!ready || !parts || !bytes)
        return;
    const int each = self->find_other_part ? 2 : 1;
    int64_t part_count = 0, size = 0;
    for (int i = 0; i < count && size < MAX_READ_AHEAD; i++) {
        int64_t number = 0;
        const fdl_record_file *file = fdl_record_files_locate(&self->files, records[i], &number);
        fdl_ready_part *own = &ready[part_count];
        if (self->find_other_part)
            own[0].extent = self->find_other_part(&file->index, number);
        own[each - 1].extent = fdl_index_at(&file->index, number);
        if (FDL_MAX(own[0].extent.size, own[each - 1].extent.size) > FDL_MAX_GATHERED_SIZE)
            continue;
        data[i] = own;
        for (const fdl_ready_part *part = own; part < own + each; part++) {
            parts[part_count++] =
                (fdl_file_part){file - self->files.files, part->extent.offset, part->extent.size};
            size += part->extent.size;
        }
    }
    fdl_read_context context = {&self->files, .scratch = arena, .gate = &self->prefetch_gate};
    if (fdl_read_near_parts(&context, parts, part_count, bytes, NULL) != FDL_OK) {
        memset(data, 0, (size_t)count * sizeof *data);
        return;
    }
    for (int64_t i = 0; i < part_count; i++)
        ready[i].bytes = bytes[i];
}

static void add_fingerprint(const fdl_record_file *file, fdl_operator *op)
{
    const fdl_index *index = &file->index;
    const int64_t summary[] = {file->size, (int64_t)file->head_hash, index->count,
                               index->first.size, index->stride};
    fdl_operator_fingerprint(op, summary, sizeof summary);
    fdl_operator_fingerprint(op, index->extents.data, index->extents.size);
    fdl_operator_fingerprint(op, index->metadata.data, index->metadata.size);
}

static fdl_status hash_data(const fdl_operator *op, uint64_t *hash, fdl_error *error)
{
    return fdl_record_files_hash(&((const fdl_file_source *)op->state)->files, hash, error);
}

static void interrupt(void *state)
{
    fdl_file_source *self = state;
    fdl_file_stream_interrupt(self->stream);
    fdl_client_stop(self->files.client);
}

static int64_t seek(void *state, int64_t pass, int64_t *slot, bool *pause)
{
    return fdl_file_stream_seek(((fdl_file_source *)state)->stream, pass, slot, pause);
}

static fdl_status peek_tensor(void *state, int64_t record, int column, fdl_tensor *value,
                              fdl_error *error);

static const fdl_source_functions stream_functions = {
    .hash_data = hash_data, .seek = seek, .interrupt = interrupt};
static const fdl_source_functions indexed_functions = {
    .hash_data = hash_data,
    .prefetch_from_disk = prefetch_from_disk,
    .read_ahead = read_ahead,
    .peek_tensor = peek_tensor,
    .interrupt = interrupt,
};

unsigned fdl_file_source_flags(const void *source)
{
    const fdl_file_source *self = source;
    return self->stream_choice == FDL_STREAM_NEVER ? 0 : FDL_MAY_STREAM_FILES;
}

static bool has_pattern(const fdl_list *given)
{
    bool found = false;
    for (int i = 0; !found && i < given->count; i++)
        found = fdl_path_is_pattern(given->texts[i]);
    return found;
}

/* `gunzip --keep` leaves a.csv beside a.csv.gz. The two names are adjacent in a sorted listing. */
static fdl_status refuse_compressed_copies(const fdl_names *paths, fdl_error *error)
{
    for (int64_t i = 1; i < paths->count; i++) {
        const char *plain = fdl_names_at(paths, i - 1), *next = fdl_names_at(paths, i);
        const size_t length = strlen(plain);
        if (strncmp(plain, next, length) == 0 && fdl_path_is_compressor_ending(next + length))
            return fdl_fail(
                error, FDL_ERROR_USAGE,
                "`path` takes in both %s and its compressed copy %s, so each record would "
                "come twice; use a pattern that matches only one of them, or list the files",
                plain, fdl_path_name(next));
    }
    return FDL_OK;
}

static fdl_status find_files(fdl_file_source *self, const fdl_format *format, fdl_error *error)
{
    fdl_names *paths = &self->files.paths;
    FDL_TRY(fdl_paths_expand(&self->path, format->endings, paths, error));
    const bool by_pattern = has_pattern(&self->path);
    if (format->choose_files)
        FDL_TRY(format->choose_files(paths, by_pattern, error));
    if (by_pattern || fdl_paths_single_folder(&self->path))
        FDL_TRY(refuse_compressed_copies(paths, error));
    return self->all_splits ? FDL_OK : fdl_held_out_check(&self->path, paths, error);
}

static fdl_status open_files(fdl_file_source *self, const fdl_format *format, fdl_operator *op,
                             fdl_error *error)
{
    fdl_record_files *files = &self->files;
    FDL_TRY(find_files(self, format, error));
    if (self->stream_choice == FDL_STREAM_ALWAYS ||
        (self->stream_choice == FDL_STREAM_IF_REMOTE && files->paths.count > 1 &&
         fdl_paths_have_url(&files->paths) && op->as_source->stream.allowed)) {
        op->as_source->functions = &stream_functions;
        return fdl_file_stream_open(&files->paths, format, op, files, &self->stream, error);
    }
    op->as_source->functions = &indexed_functions;
    if (fdl_paths_have_url(&files->paths)) {
        op->flags |= FDL_WAITS;
        fdl_log(op->run->log, FDL_LOG_INFO,
                "%s: random access needs an index of all %" PRId64
                " files, so those without one are downloaded first",
                op->name, files->paths.count);
    }
    const fdl_scanners scanners = {op->run->opening_threads, op->run->rank, op->run->world};
    files->hash_budget = fdl_data_hash_budget(op->run);
    files->shared_client = op->run->shared_client;
    FDL_TRY(fdl_record_files_open(files, format, scanners, error));
    op->as_source->min_workers = files->client ? FDL_DOWNLOADERS : 0;
    return FDL_OK;
}

fdl_status fdl_file_source_open(fdl_file_source *source, const fdl_format *format,
                                fdl_record_reader read, fdl_operator *op, fdl_error *error)
{
    fdl_record_files *files = &source->files;
    FDL_TRY(open_files(source, format, op, error));
    if (files->records == 0)
        return fdl_fail(error, FDL_ERROR_DATA, "%s has no %s%s", files->files[0].path,
                        format->records ? format->records : "records",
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
    if (source->stream)
        return FDL_OK;
    fdl_prefetch_gate_init(&source->prefetch_gate, &op->as_source->prefetch_distance,
                           files->size / files->records);
    /* A read that may wait for a server is left to its own sample, which reports any failure. */
    if (!files->client && !files->exceed_cache &&
        files->size / files->records <= FDL_MAX_GATHERED_SIZE)
        op->as_source->read_ahead_size = (int)FDL_MAX(files->size / files->records, 1);
    if (files->exceed_cache)
        op->report.advice =
            "its files do not all fit in the disk cache as plain files; raise "
            "FEEDLINE_CACHE_SIZE, use shuffle: {mode: window}, or pack them into shards";
    return fdl_operator_set_shards(op, counts, shard_count, error);
}

fdl_status fdl_file_source_declare(fdl_file_source *source, const fdl_column *column,
                                   fdl_operator *op, fdl_error *error)
{
    const int before = op->schema.count;
    FDL_TRY(fdl_operator_declare(op, column, NULL, error));
    if (op->schema.count == before)
        return fdl_fail(error, FDL_ERROR_USAGE, "two columns would be named '%s'", column->name);
    source->column_count++;
    return FDL_OK;
}

fdl_status fdl_file_source_find(fdl_file_source *source, int64_t record, fdl_read_context *context,
                                fdl_error *error)
{
    if (source->stream) {
        FDL_TRY(fdl_file_stream_current(source->stream, &context->files, error));
        context->file = context->files->files;
        context->number = record % FDL_RECORDS_PER_FILE;
    } else {
        context->files = &source->files;
        context->gate = &source->prefetch_gate;
        context->file = fdl_record_files_locate(&source->files, record, &context->number);
    }
    context->extent = fdl_index_at(&context->file->index, context->number);
    return FDL_OK;
}

fdl_read_context fdl_file_source_locate(const fdl_file_source *source, int64_t record,
                                        fdl_arena *scratch)
{
    fdl_read_context context = {&source->files, .only_column = -1, .scratch = scratch};
    context.file = fdl_record_files_locate(&source->files, record, &context.number);
    context.extent = fdl_index_at(&context.file->index, context.number);
    return context;
}

/* If a remote record looks damaged, the damage may be in the cached copy. So the record is read
 * again from the server. If that succeeds, the cached copy is deleted. */
static fdl_status read_record(const fdl_file_source *self, fdl_read_context *context,
                              fdl_error *error)
{
    const fdl_status status = self->read(self, context, error);
    if (status != FDL_ERROR_DATA || !fdl_record_file_has_ranges(context->file))
        return status;
    context->bypass_cache = true;
    context->timed = false;
    FDL_TRY(self->read(self, context, error));
    fdl_record_file_drop_copy(context->file);
    return FDL_OK;
}

/* Only the reads from the file are timed. Otherwise, slow parsing would look like a slow disk. */
static fdl_status read_sample(fdl_file_source *self, fdl_sample *sample, fdl_tensor *values,
                              fdl_error *error)
{
    const int64_t record = sample->ticket.record;
    fdl_read_context context = {.only_column = -1, .scratch = &sample->scratch};
    FDL_TRY(fdl_file_source_find(self, record, &context, error));
    context.sample = sample;
    context.values = values;
    context.skips_columns = self->op->planned.skips_columns && !sample->needs_all_columns;
    context.first_column = self->first_column;
    context.ready = fdl_sample_take_ready(sample);
    context.ready_count = !context.ready ? 0 : self->find_other_part ? 2 : 1;
    context.timed = context.gate && fdl_prefetch_gate_before(context.gate, record) != 0;
    FDL_TRY(read_record(self, &context, error));
    fdl_read_report_time(&context);
    return FDL_OK;
}

fdl_status fdl_file_source_read(void *source, fdl_sample *sample, fdl_error *error)
{
    return read_sample(source, sample, NULL, error);
}

fdl_status fdl_file_source_run(void *source, fdl_sample *sample, fdl_error *error)
{
    fdl_file_source *self = source;
    fdl_tensor *values =
        fdl_arena_alloc(&sample->scratch, (size_t)self->column_count * sizeof *values);
    if (!values)
        return fdl_fail_memory(error);
    const fdl_field *fields = &sample->op->schema.fields[self->first_column];
    for (int i = 0; i < self->column_count; i++)
        memcpy(values[i].shape, fields[i].column.shape, sizeof fields[i].column.shape);
    FDL_TRY(read_sample(self, sample, values, error));
    const bool skips_columns = self->op->planned.skips_columns;
    for (int i = 0; i < self->column_count; i++) {
        if (!skips_columns || fdl_sample_needs(sample, self->first_column + i))
            fdl_sample_lend(sample, self->first_column + i, values[i].data,
                            fields[i].column.ndim > 0 ? values[i].shape : NULL);
    }
    return FDL_OK;
}

const char *fdl_file_source_name(const void *source, int64_t record)
{
    const fdl_file_source *self = source;
    if (self->stream)
        return fdl_file_stream_name(self->stream, record);
    return fdl_record_files_locate(&self->files, record, &(int64_t){0})->path;
}

static fdl_status peek_tensor(void *state, int64_t record, int column, fdl_tensor *value,
                              fdl_error *error)
{
    fdl_file_source *source = state;
    fdl_arena_reset(&source->peek_scratch);
    fdl_read_context context = fdl_file_source_locate(source, record, &source->peek_scratch);
    context.errors_are_fatal = true;
    context.only_column = column - source->first_column;
    context.values =
        fdl_arena_zeroed(&source->peek_scratch, (size_t)source->column_count, sizeof *value);
    if (!context.values)
        return fdl_fail_memory(error);
    const fdl_column *type = fdl_operator_column(source->op, column);
    fdl_tensor *result = &context.values[context.only_column];
    memcpy(result->shape, type->shape, sizeof type->shape);
    const fdl_status status = read_record(source, &context, error);
    if (status != FDL_OK) {
        fdl_fail_within(error, status, "%s: record %" PRId64 ": ", context.file->path, record);
        return status;
    }
    *value = *result;
    value->dtype = type->dtype;
    value->ndim = type->ndim;
    return FDL_OK;
}

fdl_status fdl_file_source_peek(void *source, int64_t record, int column, void *value,
                                fdl_error *error)
{
    fdl_tensor found;
    FDL_TRY(peek_tensor(source, record, column, &found, error));
    memcpy(value, found.data, fdl_dtype_size(found.dtype));
    return FDL_OK;
}

void fdl_file_source_close(void *source)
{
    fdl_file_source *self = source;
    fdl_kept_rows_close(&self->kept);
    fdl_arena_free(&self->peek_scratch);
    fdl_record_files_close(&self->files);
    fdl_file_stream_free(self->stream);
}
