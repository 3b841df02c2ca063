#include "ops/sources/tables/rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/sample.h"
#include "core/text.h"
#include "io/paths.h"

enum {
    MAX_BUFFER_SIZE = 128 << 10,
    MAX_SEQUENTIAL_GAP = 512,
};

/* A buffered part of a file. Each thread has its own, so that reading rows in order does not take
 * one system call for each row. The buffered part grows while the reads stay sequential. */
typedef struct fdl_read_buffer {
    const fdl_record_file *file;
    fdl_extent extent;
    int64_t last_end; /* the file offset at which the previous row ended */
    fdl_blob bytes;
} read_buffer;

static fdl_status refill_buffer(read_buffer *buffer, fdl_read_context *context, fdl_error *error)
{
    const fdl_extent row = context->extent;
    const int64_t gap = row.offset - buffer->last_end;
    const bool in_order = buffer->file && gap >= 0 && gap < MAX_SEQUENTIAL_GAP;
    const int64_t extra =
        in_order ? FDL_MIN(2 * buffer->extent.size + MAX_SEQUENTIAL_GAP, MAX_BUFFER_SIZE) : 0;
    buffer->file = NULL;
    buffer->extent =
        (fdl_extent){row.offset, FDL_MIN(row.size + extra, context->file->size - row.offset)};
    buffer->bytes.size = 0;
    if (!fdl_blob_extend(&buffer->bytes, (size_t)buffer->extent.size))
        return fdl_fail_memory(error);
    FDL_TRY(fdl_read_into(context, buffer->extent, buffer->bytes.data, error));
    buffer->file = context->file;
    return FDL_OK;
}

/* Returns the calling thread's buffer, or NULL when out of memory. Reads without a sample can share
 * `peek_buffer`, because only one thread opens the pipeline. */
static read_buffer *buffer_for(const fdl_row_source *self, const fdl_read_context *context)
{
    if (!context->sample)
        return self->peek_buffer;
    void **buffer = fdl_sample_local(context->sample);
    *buffer = *buffer ? *buffer : calloc(1, sizeof(read_buffer));
    return *buffer;
}

static fdl_status read_buffered(read_buffer *buffer, fdl_read_context *context, fdl_string *text,
                                fdl_error *error)
{
    const fdl_extent row = context->extent;
    if (context->bypass_cache)
        buffer->file = NULL;
    if (context->bypass_cache || row.size > MAX_BUFFER_SIZE)
        return fdl_read_string(context, row, text, error);
    if (!buffer->file || buffer->file != context->file || row.offset < buffer->extent.offset ||
        row.offset + row.size > buffer->extent.offset + buffer->extent.size)
        FDL_TRY(refill_buffer(buffer, context, error));
    buffer->last_end = row.offset + row.size;
    const char *start = buffer->bytes.data + (row.offset - buffer->extent.offset);
    *text =
        (fdl_string){fdl_arena_copy(context->scratch, start, (size_t)row.size), (size_t)row.size};
    return text->data ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status read_row(const void *state, fdl_read_context *context, fdl_error *error)
{
    const fdl_row_source *self = state;
    read_buffer *buffer = buffer_for(self, context);
    if (!buffer)
        return fdl_fail_memory(error);
    fdl_string row;
    FDL_TRY(read_buffered(buffer, context, &row, error));
    fdl_status status = fdl_encoding_decode(self->encoding, &row, context->scratch, error);
    if (status == FDL_OK)
        status = self->parse(self, row, context, error);
    if (status != FDL_ERROR_DATA)
        return status;
    return fdl_fail_within(error, status, "line %" PRId64 ": ",
                           fdl_index_line(&context->file->index, context->number));
}

void fdl_row_source_free_local(void *local)
{
    read_buffer *buffer = local;
    if (buffer)
        fdl_blob_free(&buffer->bytes);
    free(buffer);
}

static const char *describe_bad_rows(const fdl_operator *op)
{
    return ((const fdl_row_source *)op->state)->bad_rows_note;
}

/* A bad row causes an error only when it is read. But the scan has already counted the bad rows, so
 * the report can give their number and the first row's error. */
static fdl_status report_bad_rows(fdl_row_source *self, fdl_operator *op, fdl_error *error)
{
    const fdl_record_file *file = self->source.files.files;
    while (fdl_index_stats_view(&file->index).summary->bad_rows == 0)
        file++;
    const int64_t number = fdl_index_stats_view(&file->index).summary->first_bad;
    fdl_read_context context = {&self->source.files,
                                file,
                                number,
                                fdl_index_at(&file->index, number),
                                .only_column = -1,
                                .scratch = &self->source.peek_scratch};
    fdl_error cause = {""};
    const fdl_status status = read_row(self, &context, &cause);
    if (status != FDL_ERROR_DATA || self->stats.summary.valid_rows == 0)
        return fdl_fail(error, FDL_MAX(status, FDL_ERROR_DATA), "%s: %s", file->path,
                        cause.message);
    fdl_text sentence;
    fdl_text_set(&sentence, "Bad rows: %" PRId64 ", from %s, %s.", self->stats.summary.bad_rows,
                 file->path, cause.message);
    self->bad_rows_note = fdl_arena_text(&op->arena, sentence.chars);
    op->report.suggest = describe_bad_rows;
    return self->bad_rows_note ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status find_table_folder(const fdl_record_files *files, fdl_operator *op,
                                    fdl_error *error)
{
    const char *first = files->files[0].path;
    const size_t length = (size_t)(fdl_path_name(first) - first);
    for (const fdl_record_file *file = files->files; file < files->files + files->count; file++) {
        if (file->object || fdl_path_name(file->path) != file->path + length ||
            strncmp(file->path, first, length) != 0)
            return FDL_OK;
    }
    op->as_source->table_folder = length > 0 ? fdl_arena_copy(&op->arena, first, length) : ".";
    return op->as_source->table_folder ? FDL_OK : fdl_fail_memory(error);
}

fdl_status fdl_row_source_open(fdl_row_source *self, fdl_format format, fdl_row_parser parse,
                               fdl_operator *op, fdl_error *error)
{
    FDL_TRY(fdl_encoding_check(self->encoding, error));
    fdl_text name;
    fdl_text_set(&name, "%s in %s", format.index_name, self->encoding ? self->encoding : "");
    format.index_name = name.chars;
    format.is_text = true;
    self->parse = parse;
    self->peek_buffer = calloc(1, sizeof *self->peek_buffer);
    if (!self->peek_buffer)
        return fdl_fail_memory(error);
    FDL_TRY(fdl_file_source_open(&self->source, &format, read_row, op, error));
    FDL_TRY(find_table_folder(&self->source.files, op, error));

    for (int64_t i = 0; i < self->source.files.count; i++) {
        const fdl_record_file *file = &self->source.files.files[i];
        if (file->packing == FDL_UTF16 && !fdl_encoding_is_utf8(self->encoding))
            return fdl_fail(error, FDL_ERROR_USAGE, "%s is marked as UTF-16; leave `encoding` out",
                            file->path);
        if (file->index.count > 0)
            FDL_TRY(
                fdl_table_stats_merge(&self->stats, fdl_index_stats_view(&file->index), i, error));
    }
    return self->stats.summary.bad_rows > 0 ? report_bad_rows(self, op, error) : FDL_OK;
}

void fdl_row_source_close(void *source)
{
    fdl_row_source *self = source;
    fdl_row_source_free_local(self->peek_buffer);
    fdl_table_stats_free(&self->stats);
    fdl_file_source_close(source);
}
