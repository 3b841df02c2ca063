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
    MAX_STRETCH = 128 << 10,
    NEAR = 512,
};

/* Part of a file, which saves one thread a read for each row while it takes them in order. */
typedef struct fdl_stretch {
    const fdl_record_file *file;
    fdl_extent extent;
    int64_t last_end; /* of the last row that was taken */
    fdl_blob bytes;
} stretch;

static fdl_status move_stretch(stretch *held, fdl_reading *reading, fdl_error *error)
{
    const fdl_extent row = reading->extent;
    const int64_t gap = row.offset - held->last_end;
    const bool in_order = held->file && gap >= 0 && gap < NEAR;
    const int64_t more = in_order ? FDL_MIN(2 * held->extent.size + NEAR, MAX_STRETCH) : 0;
    held->file = NULL;
    held->extent =
        (fdl_extent){row.offset, FDL_MIN(row.size + more, reading->file->size - row.offset)};
    held->bytes.size = 0;
    if (!fdl_blob_extend(&held->bytes, (size_t)held->extent.size))
        return fdl_fail_memory(error);
    FDL_TRY(fdl_reading_read(reading, held->extent, held->bytes.data, error));
    held->file = reading->file;
    return FDL_OK;
}

/* The thread's own, or NULL when out of memory. Only one thread opens the pipeline. */
static stretch *stretch_for(const fdl_row_source *self, const fdl_reading *reading)
{
    if (!reading->sample)
        return self->peeked;
    void **held = fdl_sample_local(reading->sample);
    *held = *held ? *held : calloc(1, sizeof(stretch));
    return *held;
}

static fdl_status fetch(stretch *held, fdl_reading *reading, fdl_string *text, fdl_error *error)
{
    const fdl_extent row = reading->extent;
    if (reading->afresh)
        held->file = NULL;
    if (reading->afresh || row.size > MAX_STRETCH)
        return fdl_reading_fetch_string(reading, row, text, error);
    if (!held->file || held->file != reading->file || row.offset < held->extent.offset ||
        row.offset + row.size > held->extent.offset + held->extent.size)
        FDL_TRY(move_stretch(held, reading, error));
    held->last_end = row.offset + row.size;
    const char *start = held->bytes.data + (row.offset - held->extent.offset);
    *text =
        (fdl_string){fdl_arena_copy(reading->scratch, start, (size_t)row.size), (size_t)row.size};
    return text->data ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status read_row(const void *state, fdl_reading *reading, fdl_error *error)
{
    const fdl_row_source *self = state;
    stretch *held = stretch_for(self, reading);
    if (!held)
        return fdl_fail_memory(error);
    fdl_string row;
    FDL_TRY(fetch(held, reading, &row, error));
    fdl_status status = fdl_encoding_decode(self->encoding, &row, reading->scratch, error);
    if (status == FDL_OK)
        status = self->parse(self, row, reading, error);
    if (status != FDL_ERROR_DATA)
        return status;
    return fdl_fail_within(error, status, "line %" PRId64 ": ",
                           fdl_index_line(&reading->file->index, reading->number));
}

void fdl_row_source_free_local(void *local)
{
    stretch *held = local;
    if (held)
        fdl_blob_free(&held->bytes);
    free(held);
}

static const char *describe_bad_rows(const fdl_operator *op)
{
    return ((const fdl_row_source *)op->state)->bad_rows;
}

/* Each is an error when it is read. The scan has met them all, so the report can count them. */
static fdl_status tell_of_bad_rows(fdl_row_source *self, fdl_operator *op, fdl_error *error)
{
    const fdl_record_file *file = self->source.files.files;
    while (fdl_index_stats_view(&file->index).summary->bad_rows == 0)
        file++;
    const int64_t number = fdl_index_stats_view(&file->index).summary->first_bad;
    fdl_reading reading = {&self->source.files,
                           file,
                           number,
                           fdl_index_at(&file->index, number),
                           .only = -1,
                           .scratch = &self->source.peeked};
    fdl_error cause = {""};
    const fdl_status status = read_row(self, &reading, &cause);
    if (status != FDL_ERROR_DATA || self->survey.summary.valid_rows == 0)
        return fdl_fail(error, FDL_MAX(status, FDL_ERROR_DATA), "%s: %s", file->path,
                        cause.message);
    fdl_text sentence;
    fdl_text_set(&sentence, "Bad rows: %" PRId64 ", from %s, %s.", self->survey.summary.bad_rows,
                 file->path, cause.message);
    self->bad_rows = fdl_arena_text(&op->arena, sentence.chars);
    op->report.suggest = describe_bad_rows;
    return self->bad_rows ? FDL_OK : fdl_fail_memory(error);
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
    self->peeked = calloc(1, sizeof *self->peeked);
    if (!self->peeked)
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
                fdl_table_stats_merge(&self->survey, fdl_index_stats_view(&file->index), i, error));
    }
    return self->survey.summary.bad_rows > 0 ? tell_of_bad_rows(self, op, error) : FDL_OK;
}

void fdl_row_source_close(void *source)
{
    fdl_row_source *self = source;
    fdl_row_source_free_local(self->peeked);
    fdl_table_stats_free(&self->survey);
    fdl_file_source_close(source);
}
