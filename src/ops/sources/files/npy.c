/* The source `npy`, which reads each row of a NumPy file as one record. */
#include <string.h>
#include <unistr.h>

#include "core/base.h"
#include "core/columns.h"
#include "core/error.h"
#include "ops/sources/copy_rows.h"
#include "ops/sources/files/npy_copy.h"
#include "ops/sources/files/npy_rows.h"
#include "ops/sources/files/source.h"

typedef struct npy {
    fdl_file_source source;
    const char *column;

    fdl_npy_copy *copy; /* NULL unless the rows are in Fortran's order, and are not kept */
} npy;

static fdl_status scan_npy(const void *context, const fdl_file *file, fdl_index *index,
                           fdl_error *error)
{
    fdl_npy header;
    FDL_TRY(fdl_npy_read(file, &header, error));
    if (header.ndim == 0)
        return fdl_fail(error, FDL_ERROR_DATA, "it holds a single value, and no rows");
    index->count = header.shape[0];
    index->stride = ((int64_t)file->size - header.offset) / FDL_MAX(index->count, 1);
    index->first = (fdl_extent){header.offset, index->stride};
    if (index->count > 0 && (index->stride == 0 || index->stride > FDL_MAX_FOREIGN_RECORD_SIZE))
        return fdl_fail(error, FDL_ERROR_DATA, "its rows are %s",
                        index->stride == 0 ? "empty" : "larger than 1 GiB, the limit");
    return fdl_blob_append(&index->metadata, &header, sizeof header, error);
}

static const fdl_format format = {
    .endings = (const char *const[]){".npy", NULL},
    .scan = scan_npy,
};

static fdl_status decode_string(const fdl_npy *header, char *stored, fdl_arena *scratch,
                                fdl_string *string, fdl_error *error)
{
    size_t size = (size_t)header->element_size;
    while (size > 0 && stored[size - 1] == '\0')
        size--;
    size = header->dtype == FDL_TEXT ? FDL_ROUND_UP(size, 4) : size;
    char *text = fdl_arena_copy(scratch, stored, size);
    if (!text)
        return fdl_fail_memory(error);
    *string = (fdl_string){text, size};
    if (header->dtype == FDL_BYTES)
        return FDL_OK;
    /* UTF-8 is never longer than UTF-32, so u32_to_u8() fits in `text` and does not allocate. */
    if (!u32_to_u8((const uint32_t *)stored, size / 4, (uint8_t *)text, &string->size))
        return fdl_fail(error, FDL_ERROR_DATA, "its text is not Unicode");
    text[string->size] = '\0';
    return FDL_OK;
}

/* Reads one row. The files may differ in byte order, shape and the size of their strings. */
static fdl_status read_row(const void *state, fdl_read_context *context, fdl_error *error)
{
    const npy *self = state;
    const fdl_record_files *files = context->files;
    const fdl_npy *header = fdl_npy_header_of(context->file);
    const int64_t count = context->extent.size / header->element_size;
    const int64_t record =
        files->ends[context->file - files->files] - context->file->index.count + context->number;
    char *row = fdl_arena_alloc(context->scratch, (size_t)context->extent.size);
    if (!row)
        return fdl_fail_memory(error);
    FDL_TRY(fdl_npy_copy_read(self->copy, context, &record, 1, row, error));
    memcpy(context->values->shape, header->shape + 1, sizeof context->values->shape);
    context->values->data = row;
    if (!fdl_dtype_is_string(header->dtype))
        return FDL_OK;

    fdl_string *strings = fdl_arena_zeroed(context->scratch, (size_t)count, sizeof *strings);
    if (!strings)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < count; i++)
        FDL_TRY(decode_string(header, row + i * header->element_size, context->scratch, &strings[i],
                              error));
    context->values->data = strings;
    return FDL_OK;
}

static fdl_status load_rows(const void *state, fdl_read_context *context, int64_t first,
                            int64_t count, char *rows)
{
    const int64_t row_size = ((const npy *)state)->source.kept.layout.row_size;
    return fdl_npy_read_range(context, first, count, rows + first * row_size, NULL);
}

static fdl_status run_npy(void *state, fdl_sample *sample, fdl_error *error)
{
    fdl_file_source *source = state;
    const int64_t record = sample->ticket.record;
    const char *rows = fdl_kept_rows_get(&source->kept, &record, 1);
    if (!rows)
        return fdl_file_source_run(source, sample, error);
    fdl_sample_lend(sample, source->first_column, rows + record * source->kept.layout.row_size,
                    NULL);
    return FDL_OK;
}

static fdl_status run_npy_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    npy *self = state;
    const int column = self->source.first_column;
    if (!fdl_columns_needs(chunk, column))
        return FDL_OK;
    const char *rows = fdl_kept_rows_get(&self->source.kept, chunk->indices, chunk->count);
    if (rows) {
        fdl_write_rows(chunk, column, rows, (size_t)self->source.kept.layout.row_size);
        return FDL_OK;
    }
    char *to = fdl_columns_write(chunk, column, NULL);
    if (!to)
        return chunk->sample->failure;
    fdl_read_context context = {&self->source.files, .scratch = chunk->arena,
                                .sample = chunk->sample, .gate = &self->source.prefetch_gate};
    return fdl_npy_copy_read(self->copy, &context, chunk->indices, chunk->count, to, error);
}

/* Whether the rows of all files are numbers that are stored in the same way. */
static bool is_one_array(const fdl_record_files *files, const fdl_column *column)
{
    const fdl_npy *first = fdl_npy_header_of(files->files);
    for (const fdl_record_file *file = files->files; file < files->files + files->count; file++) {
        const fdl_npy *header = fdl_npy_header_of(file);
        if (header->fortran_order != first->fortran_order ||
            header->big_endian != first->big_endian)
            return false;
    }
    return !fdl_dtype_is_string(column->dtype) && fdl_column_varying(column) == 0;
}

/* Rows that may have to come from a server are read one by one. */
static fdl_status choose_reads(npy *self, const fdl_column *column, fdl_operator *op,
                               fdl_error *error)
{
    const fdl_record_files *files = &self->source.files;
    const fdl_record_file *first = fdl_record_files_locate(files, 0, &(int64_t){0});
    const fdl_npy *header = fdl_npy_header_of(first);
    const bool is_array = is_one_array(files, column) && !files->client && !files->exceed_cache;
    const fdl_row_layout layout = {load_rows, is_array ? first->index.stride : 0,
                                   header->fortran_order ? header->element_size : 0};
    FDL_TRY(fdl_kept_rows_open(&self->source.kept, files, layout, op, error));
    if (!is_array)
        op->chunks.run = NULL;
    else if (header->fortran_order && !self->source.kept.memory)
        FDL_TRY(fdl_npy_copy_open(&self->copy, files, error));
    for (const fdl_record_file *file = files->files; file < files->files + files->count; file++) {
        if (!fdl_npy_header_of(file)->fortran_order)
            continue;
        op->as_source->read_ahead_size = 0;
        if (!self->source.kept.memory && !self->copy)
            op->report.advice =
                "its rows are scattered in Fortran's order; save numpy.ascontiguousarray()";
    }
    return FDL_OK;
}

static void close_npy(void *state)
{
    npy *self = state;
    fdl_npy_copy_close(self->copy);
    fdl_file_source_close(&self->source);
}

static fdl_status open_npy(void *state, fdl_operator *op, fdl_error *error)
{
    npy *self = state;
    FDL_TRY(fdl_file_source_open(&self->source, &format, read_row, op, error));
    const fdl_record_files *files = &self->source.files;
    const fdl_npy *first = fdl_npy_header_of(files->files);
    fdl_column column = {self->column, first->dtype, first->ndim - 1};
    memcpy(column.shape, first->shape + 1, sizeof column.shape);
    for (const fdl_record_file *file = files->files; file < files->files + files->count; file++) {
        const fdl_npy *header = fdl_npy_header_of(file);
        if (header->dtype != first->dtype || header->ndim != first->ndim)
            return fdl_fail(error, FDL_ERROR_DATA, "the rows of %s are %s, but those of %s are %s",
                            file->path,
                            fdl_type_text(header->dtype, header->ndim - 1, header->shape + 1).text,
                            files->files->path,
                            fdl_type_text(first->dtype, column.ndim, first->shape + 1).text);
        for (int i = 0; i < column.ndim; i++)
            column.shape[i] =
                column.shape[i] == header->shape[i + 1] ? column.shape[i] : FDL_VARIES;
    }
    FDL_TRY(choose_reads(self, &column, op, error));
    return fdl_file_source_declare(&self->source, &column, op, error);
}

const fdl_descriptor fdl_npy_op = {
    .name = "npy",
    .help = "Reads the rows of NumPy's `.npy` files of numbers or strings, from the disk. Columns: "
            "the row and `index`. `zip` joins it with another, such as the labels.",
    .params =
        (const fdl_param[]){
            {FDL_FILES_PARAM, .help = "The files, or their folder."},
            {FDL_PARAM(npy, column, TEXT), .fallback = "data", .help = "The name of the column."},
            {FDL_KEEP_RECORDS_PARAM("Shuffled rows of numbers",
                                    "; in Fortran's order, a 16th of this rank's memory")},
            {FDL_ALL_SPLITS_PARAM(fdl_file_source)},
            {0},
        },
    .state_size = sizeof(npy),
    .open = open_npy,
    .run = run_npy,
    .run_chunk = run_npy_chunk,
    .close = close_npy,
    FDL_FILE_CHUNK_SOURCE,
};
