/* The source `npy`, which reads each row of a NumPy file as one record. */
#include "formats/npy.h"

#include <string.h>
#include <unistr.h>

#include "core/base.h"
#include "core/error.h"
#include "ops/sources/files/source.h"

typedef struct npy {
    fdl_file_source source;
    const char *column;
} npy;

static const fdl_npy *header_of(const fdl_record_file *file)
{
    return (const fdl_npy *)file->index.metadata.data;
}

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

/* In Fortran order, the elements of a row are not contiguous, so each needs a separate read. */
static fdl_status gather_row(const fdl_npy *header, fdl_read_context *context, char **row,
                             fdl_error *error)
{
    const int64_t size = header->element_size;
    *row = fdl_arena_alloc(context->scratch, (size_t)context->extent.size);
    if (!*row)
        return fdl_fail_memory(error);
    for (int64_t element = 0; element < context->extent.size / size; element++) {
        int64_t position = 0, rest = element;
        for (int i = header->ndim - 1; i > 0; i--) {
            position = position * header->shape[i] + rest % header->shape[i];
            rest /= header->shape[i];
        }
        position = position * header->shape[0] + context->number;
        FDL_TRY(fdl_read_into(context, (fdl_extent){header->offset + position * size, size},
                              *row + element * size, error));
    }
    return FDL_OK;
}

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

static fdl_status read_row(const void *state, fdl_read_context *context, fdl_error *error)
{
    const fdl_npy *header = header_of(context->file);
    const int64_t count = context->extent.size / header->element_size;
    char *row = NULL;
    FDL_TRY(header->fortran_order ? gather_row(header, context, &row, error)
                                  : fdl_read_bytes(context, context->extent, &row, error));
    fdl_npy_swap(header, row, (size_t)context->extent.size);
    memcpy(context->values->shape, header->shape + 1, sizeof context->values->shape);
    context->values->data = row;
    for (int64_t i = 0; header->dtype == FDL_BOOL && i < count; i++)
        row[i] = (char)(row[i] != 0);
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

static fdl_status open_npy(void *state, fdl_operator *op, fdl_error *error)
{
    npy *self = state;
    FDL_TRY(fdl_file_source_open(&self->source, &format, read_row, op, error));
    const fdl_record_files *files = &self->source.files;
    const fdl_npy *first = header_of(files->files);
    fdl_column column = {self->column, first->dtype, first->ndim - 1};
    memcpy(column.shape, first->shape + 1, sizeof column.shape);
    for (const fdl_record_file *file = files->files; file < files->files + files->count; file++) {
        const fdl_npy *header = header_of(file);
        if (header->dtype != first->dtype || header->ndim != first->ndim)
            return fdl_fail(error, FDL_ERROR_DATA, "the rows of %s are %s, but those of %s are %s",
                            file->path,
                            fdl_type_text(header->dtype, header->ndim - 1, header->shape + 1).text,
                            files->files->path,
                            fdl_type_text(first->dtype, column.ndim, first->shape + 1).text);
        for (int i = 0; i < column.ndim; i++)
            column.shape[i] =
                column.shape[i] == header->shape[i + 1] ? column.shape[i] : FDL_VARIES;
        if (header->fortran_order)
            op->report.advice =
                "its rows are scattered in Fortran's order; save numpy.ascontiguousarray()";
    }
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
            {FDL_ALL_SPLITS_PARAM(fdl_file_source)},
            {0},
        },
    .state_size = sizeof(npy),
    .open = open_npy,
    .close = fdl_file_source_close,
    FDL_FILE_SOURCE,
};
