#include "ops/sources/tables/rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/columns.h"
#include "core/error.h"
#include "core/text.h"
#include "formats/text/utf8.h"
#include "io/paths.h"

enum {
    MAX_BUFFER_SIZE = 128 << 10,
    MAX_SEQUENTIAL_GAP = 512,
};

/* A buffered part of a file. It saves a system call for each row when an operator looks at all
 * rows while the pipeline opens. The buffered part grows while the reads stay sequential. */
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

/* Reads without a sample can share `peek_buffer`, because only one thread opens the pipeline. */
static fdl_status read_single(const fdl_row_source *self, fdl_read_context *context, char *bytes,
                              fdl_error *error)
{
    read_buffer *buffer = self->peek_buffer;
    const fdl_extent row = context->extent;
    if (!context->sample && context->bypass_cache)
        buffer->file = NULL;
    if (context->sample || context->bypass_cache || row.size > MAX_BUFFER_SIZE)
        return fdl_read_into(context, row, bytes, error);
    if (!buffer->file || buffer->file != context->file || row.offset < buffer->extent.offset ||
        row.offset + row.size > buffer->extent.offset + buffer->extent.size)
        FDL_TRY(refill_buffer(buffer, context, error));
    buffer->last_end = row.offset + row.size;
    memcpy(bytes, buffer->bytes.data + (row.offset - buffer->extent.offset), (size_t)row.size);
    return FDL_OK;
}

bool fdl_rows_needs(const fdl_rows *rows, int position)
{
    return rows->chunk
               ? fdl_columns_needs(rows->chunk, rows->source->source.first_column + position)
               : fdl_read_needs_column(rows->single, position);
}

/* Sets the shape of a single row's value, and returns the number of its elements. */
static size_t set_single_shape(fdl_rows *rows, int position, const int64_t *shape, fdl_dtype *dtype)
{
    const fdl_file_source *source = &rows->source->source;
    const fdl_column *column = fdl_operator_column(source->op, source->first_column + position);
    size_t count = 1;
    for (int i = 0; i < column->ndim; i++)
        count *=
            (size_t)(rows->single->values[position].shape[i] = shape ? shape[i] : column->shape[i]);
    *dtype = column->dtype;
    return count;
}

void *fdl_rows_write(fdl_rows *rows, int position, const int64_t *shapes)
{
    if (rows->chunk)
        return fdl_columns_write(rows->chunk, rows->source->source.first_column + position, shapes);
    fdl_dtype dtype = FDL_TEXT;
    const size_t count = set_single_shape(rows, position, shapes, &dtype);
    return rows->single->values[position].data =
               fdl_arena_zeroed(rows->scratch, count, fdl_dtype_size(dtype));
}

/* A single row's strings are copied, since each needs a zero byte. */
bool fdl_rows_lend_strings(fdl_rows *rows, int position, const int64_t *shapes,
                           const fdl_string *strings)
{
    if (rows->chunk) {
        fdl_columns_lend_strings(rows->chunk, rows->source->source.first_column + position, shapes,
                                 strings);
        return true;
    }
    fdl_string *copies = fdl_rows_write(rows, position, shapes);
    const size_t count = set_single_shape(rows, position, shapes, &(fdl_dtype){FDL_TEXT});
    for (size_t i = 0; copies && i < count; i++) {
        copies[i] = (fdl_string){fdl_arena_copy(rows->scratch, strings[i].data, strings[i].size),
                                 strings[i].size};
        if (!copies[i].data)
            return false;
    }
    return copies != NULL;
}

void fdl_rows_fail(fdl_rows *rows, int64_t row, const fdl_error *why)
{
    const fdl_chunk_record *record = &rows->records[rows->is_one_record ? 0 : row];
    const int64_t line =
        fdl_index_line(&record->file->index, record->number + (rows->is_one_record ? row : 0));
    if (rows->chunk)
        fdl_columns_fail(rows->chunk, row, "line %" PRId64 ": %s", line, why->message);
    else if (!rows->single_failure->message[0])
        fdl_error_set(rows->single_failure, "line %" PRId64 ": %s", line, why->message);
}

/* Returns whether all rows are UTF-8 as they are. They lie one after another, so one look at them
 * and at the line ends between them tells. */
static bool need_no_decoding(const fdl_rows *rows)
{
    const fdl_scan_settings *settings = &rows->source->scan;
    const fdl_chunk_record *first = rows->records, *last = first + rows->count - 1;
    const fdl_string all = {first->bytes, (size_t)(last->bytes - first->bytes) + last->size};
    return fdl_encoding_is_utf8(settings->encoding) ? fdl_is_utf8(all, settings->isa)
                                                    : fdl_is_ascii(all);
}

static fdl_status decode_each(fdl_rows *rows, fdl_string *texts, fdl_error *error)
{
    const fdl_scan_settings *settings = &rows->source->scan;
    for (int64_t row = 0; row < rows->count; row++) {
        const fdl_status status = fdl_is_ascii(texts[row])
                                      ? FDL_OK
                                      : fdl_encoding_decode(settings->encoding, settings->isa,
                                                            &texts[row], rows->scratch, error);
        if (status == FDL_ERROR_SYSTEM)
            return status;
        if (status != FDL_OK) {
            fdl_rows_fail(rows, row, error);
            texts[row] = (fdl_string){0};
        }
    }
    return FDL_OK;
}

static fdl_status decode_and_parse(fdl_rows *rows, fdl_error *error)
{
    const int64_t count = rows->count;
    fdl_string *texts = fdl_arena_alloc(rows->scratch, (size_t)count * sizeof *texts);
    if (!texts)
        return fdl_fail_memory(error);
    const fdl_chunk_record *record = rows->records;
    for (int64_t row = 0; row < count; row++, record++) {
        texts[row] = (fdl_string){record->bytes, record->size};
        char *end = record->bytes + record->size;
        if (end[0] != '\n' && (end[0] != '\r' || end[1] != '\n'))
            *end = '\n';
    }
    if (!need_no_decoding(rows))
        FDL_TRY(decode_each(rows, texts, error));
    rows->texts = texts;
    return rows->source->parse(rows->source, rows, error);
}

static fdl_status parse_chunk(const void *state, fdl_columns *chunk,
                              const fdl_chunk_record *records, fdl_error *error)
{
    fdl_rows rows = {chunk->count, .records = records, .scratch = chunk->arena, .source = state,
                     .chunk = chunk};
    return decode_and_parse(&rows, error);
}

fdl_status fdl_row_source_run_chunk(void *source, fdl_columns *chunk, fdl_error *error)
{
    fdl_row_source *self = source;
    fdl_chunk_record all;
    const fdl_status status = fdl_file_source_read_regular_rows(&self->source, chunk, &all, error);
    if (status == FDL_END)
        return fdl_file_source_parse_chunk(&self->source, chunk, parse_chunk, error);
    FDL_TRY(status);
    all.bytes[all.size] = '\n';
    fdl_rows rows = {chunk->count,          .records = &all,
                     .is_one_record = true, .scratch = chunk->arena,
                     .source = self,        .chunk = chunk};
    return self->parse(self, &rows, error);
}

static fdl_status read_row(const void *state, fdl_read_context *context, fdl_error *error)
{
    FDL_TRY(fdl_read_check_size(context->extent, error));
    const size_t size = (size_t)context->extent.size;
    const fdl_chunk_record record = {context->file, context->number,
                                     fdl_arena_zeroed(context->scratch, 1, size + FDL_TEXT_PADDING),
                                     size};
    if (!record.bytes)
        return fdl_fail_memory(error);
    FDL_TRY(read_single(state, context, record.bytes, error));
    fdl_error failure;
    failure.message[0] = '\0';
    fdl_rows rows = {1,
                     .records = &record,
                     .scratch = context->scratch,
                     .source = state,
                     .single = context,
                     .single_failure = &failure};
    FDL_TRY(decode_and_parse(&rows, error));
    return failure.message[0] ? fdl_fail(error, FDL_ERROR_DATA, "%s", failure.message) : FDL_OK;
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

fdl_status fdl_row_source_open(fdl_row_source *self, fdl_format format, fdl_rows_parser parse,
                               fdl_operator *op, fdl_error *error)
{
    FDL_TRY(fdl_encoding_check(self->scan.encoding, error));
    fdl_text name;
    fdl_text_set(&name, "%s in %s", format.index_name,
                 self->scan.encoding ? self->scan.encoding : "");
    format.index_name = name.chars;
    format.is_text = true;
    self->parse = parse;
    self->scan.isa = op->run->isa;
    self->scan.threads = op->run->opening_threads;
    self->peek_buffer = calloc(1, sizeof *self->peek_buffer);
    if (!self->peek_buffer)
        return fdl_fail_memory(error);
    FDL_TRY(fdl_file_source_open(&self->source, &format, read_row, op, error));
    FDL_TRY(find_table_folder(&self->source.files, op, error));

    for (int64_t i = 0; i < self->source.files.count; i++) {
        const fdl_record_file *file = &self->source.files.files[i];
        if (file->packing == FDL_UTF16 && !fdl_encoding_is_utf8(self->scan.encoding))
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
    if (self->peek_buffer)
        fdl_blob_free(&self->peek_buffer->bytes);
    free(self->peek_buffer);
    fdl_table_stats_free(&self->stats);
    fdl_file_source_close(source);
}
