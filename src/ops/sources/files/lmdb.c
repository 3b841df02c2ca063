/* The source `lmdb`, which reads an LMDB database's values as raw bytes or as Caffe's Datum. */
#include "formats/lmdb/lmdb.h"

#include "core/columns.h"
#include "core/error.h"
#include "core/text.h"
#include "formats/lmdb/datum.h"
#include "ops/sources/files/chunk.h"
#include "ops/sources/files/planes.h"

enum {
    VALUES_AUTO,
    VALUES_BYTES,
    VALUES_DATUM,
};

enum {
    BGR_AUTO,
    BGR_TRUE,
    BGR_FALSE,
};

enum {
    KEY,
    VALUE, /* or a Datum's image */
    LABEL,
};

typedef struct lmdb {
    fdl_file_source source;
    const char *database;
    int values, bgr;

    fdl_format format;
    fdl_column image;
} lmdb;

static fdl_column image_column(const fdl_tensor *image)
{
    return (fdl_column){
        "image", image->dtype, image->ndim, {FDL_VARIES, FDL_VARIES, image->shape[0]}};
}

static bool has_colour_planes(const fdl_tensor *image)
{
    return image->ndim > 0 && image->dtype == FDL_UINT8 && image->shape[0] == 3;
}

static fdl_status read_datum(const lmdb *self, fdl_read_context *context, fdl_string value,
                             fdl_error *error)
{
    fdl_datum datum;
    FDL_TRY(fdl_datum_parse(value, context->scratch, &datum, error));
    FDL_TRY(fdl_read_set_value(context, LABEL, &datum.label, sizeof datum.label, error));
    const fdl_tensor *stored = &datum.image;
    const fdl_column column = image_column(stored);
    if (column.dtype != self->image.dtype || column.shape[2] != self->image.shape[2])
        return fdl_fail(error, FDL_ERROR_DATA, "its image is %s, but the first record's is %s",
                        fdl_column_type_text(&column).text,
                        fdl_column_type_text(&self->image).text);
    fdl_tensor *image = &context->values[VALUE];
    *image =
        (fdl_tensor){stored->data, .shape = {stored->shape[1], stored->shape[2], stored->shape[0]}};
    if (stored->ndim == 0 || !fdl_read_needs_column(context, VALUE))
        return FDL_OK;
    image->data = fdl_arena_alloc(context->scratch, fdl_tensor_size(stored));
    if (!image->data)
        return fdl_fail_memory(error);
    fdl_planes_interleave(stored, self->bgr == BGR_TRUE && has_colour_planes(stored),
                          self->source.op->run->isa, image->data);
    return FDL_OK;
}

static fdl_extent find_key(const fdl_index *index, int64_t number)
{
    return ((const fdl_extent *)index->metadata.data)[number];
}

static fdl_status read_record(const void *state, fdl_read_context *context, fdl_error *error)
{
    const lmdb *self = state;
    fdl_string key, value;
    FDL_TRY(
        fdl_read_string(context, find_key(&context->file->index, context->number), &key, error));
    FDL_TRY(fdl_read_set_value(context, KEY, &key, sizeof key, error));
    if (context->only_column == KEY)
        return FDL_OK;
    FDL_TRY(fdl_read_string(context, context->extent, &value, error));
    return self->values == VALUES_DATUM
               ? read_datum(self, context, value, error)
               : fdl_read_set_value(context, VALUE, &value, sizeof value, error);
}

static fdl_status lend_keys(const lmdb *self, fdl_columns *chunk, const fdl_chunk_record *records,
                            fdl_error *error)
{
    const size_t count = (size_t)chunk->count;
    fdl_file_part *parts = fdl_columns_scratch(chunk, count * sizeof *parts);
    char **bytes = fdl_columns_scratch(chunk, count * sizeof *bytes);
    fdl_string *keys = fdl_columns_scratch(chunk, count * sizeof *keys);
    if (!parts || !bytes || !keys)
        return fdl_fail_memory(error);
    fdl_read_context context = {
        .files = &self->source.files, .scratch = chunk->arena, .sample = chunk->sample};
    for (size_t row = 0; row < count; row++) {
        const fdl_extent key = find_key(&records[row].file->index, records[row].number);
        parts[row] =
            (fdl_file_part){records[row].file - context.files->files, key.offset, key.size};
        keys[row].size = (size_t)key.size;
    }
    FDL_TRY(fdl_read_near_parts(&context, parts, chunk->count, bytes, error));
    for (size_t row = 0; row < count; row++)
        keys[row].data = bytes[row];
    fdl_columns_lend_strings(chunk, self->source.first_column + KEY, NULL, keys);
    return FDL_OK;
}

static fdl_status lend_records(const void *state, fdl_columns *chunk,
                               const fdl_chunk_record *records, fdl_error *error)
{
    const lmdb *self = state;
    fdl_string *values = fdl_columns_scratch(chunk, (size_t)chunk->count * sizeof *values);
    if (!values)
        return fdl_fail_memory(error);
    for (int64_t row = 0; row < chunk->count; row++)
        values[row] = (fdl_string){records[row].bytes, records[row].size};
    fdl_columns_lend_strings(chunk, self->source.first_column + VALUE, NULL, values);
    return fdl_columns_needs(chunk, self->source.first_column + KEY)
               ? lend_keys(self, chunk, records, error)
               : FDL_OK;
}

/* For values that are raw bytes, in local files. */
static fdl_status run_lmdb_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    return fdl_file_source_parse_chunk(state, chunk, lend_records, error);
}

/* Decides from the first record whether the values are Datums, and what type their images have.
 * Other data is not mistaken for a Datum, because a Datum's dimensions must match the size of its
 * data. */
static fdl_status inspect_first_record(lmdb *self, fdl_error *error)
{
    fdl_read_context context = fdl_file_source_locate(&self->source, 0, &self->source.peek_scratch);
    context.errors_are_fatal = true;
    fdl_string value;
    fdl_datum datum;
    fdl_status status = fdl_read_string(&context, context.extent, &value, error);
    if (status == FDL_OK)
        status = fdl_datum_parse(value, context.scratch, &datum, error);
    if (status == FDL_ERROR_DATA && self->values == VALUES_AUTO) {
        self->values = VALUES_BYTES;
        return FDL_OK;
    }
    if (status != FDL_OK)
        return fdl_fail_within(error, status, "%s: the first record: ", context.file->path);
    if (self->bgr == BGR_AUTO && has_colour_planes(&datum.image))
        return fdl_fail(
            error, FDL_ERROR_USAGE,
            "%s does not say in which order its three colour planes are; give `bgr: true` "
            "if Caffe's convert_imageset wrote it, or `bgr: false` for RGB, as in Caffe's CIFAR "
            "example",
            context.file->path);
    self->values = VALUES_DATUM;
    self->image = image_column(&datum.image);
    return FDL_OK;
}

static fdl_status open_lmdb(void *state, fdl_operator *op, fdl_error *error)
{
    lmdb *self = state;
    static const char *const endings[] = {"data.mdb", NULL};
    fdl_text name;
    fdl_text_set(&name, "lmdb 1 %s", self->database ? self->database : "");
    self->format = (fdl_format){fdl_arena_text(&op->arena, name.chars), endings,
                                .scan = fdl_lmdb_scan, .context = self->database};
    if (!self->format.index_name)
        return fdl_fail_memory(error);
    fdl_file_source *source = &self->source;
    self->source.find_other_part = find_key;
    FDL_TRY(fdl_file_source_open(source, &self->format, read_record, op, error));
    if (self->values != VALUES_BYTES)
        FDL_TRY(inspect_first_record(self, error));
    if (self->values != VALUES_BYTES || source->files.client)
        op->chunks.run = NULL;
    FDL_TRY(fdl_file_source_declare(source, &(fdl_column){"key", FDL_BYTES}, op, error));
    if (self->values == VALUES_BYTES)
        return fdl_file_source_declare(source, &(fdl_column){"value", FDL_BYTES}, op, error);
    FDL_TRY(fdl_file_source_declare(source, &self->image, op, error));
    return fdl_file_source_declare(source, &(fdl_column){"label", FDL_INT64}, op, error);
}

const fdl_descriptor fdl_lmdb_op = {
    .name = "lmdb",
    .help = "Reads any LMDB database in the order of its keys, with no lock. Columns: `key`, "
            "`index`, and `value` or, from Caffe's Datum, `image` and `label`.",
    .params =
        (const fdl_param[]){
            {FDL_FILES_PARAM, .help = "The databases' folders or files."},
            {FDL_PARAM(lmdb, database, TEXT), .help = "A named database within each file."},
            {FDL_PARAM(lmdb, values, CHOICE), .fallback = "auto",
             .choices = (const char *const[]){"auto", "bytes", "datum", NULL},
             .help = "What the values are. `auto` goes by the first."},
            {FDL_PARAM(lmdb, bgr, CHOICE), .fallback = "auto",
             .choices = (const char *const[]){"auto", "true", "false", NULL},
             .help = "Whether a Datum's three planes of bytes are blue, green and red, as Caffe's "
                     "convert_imageset stores them. They come out as RGB. `auto` takes only Datums "
                     "that have no such planes."},
            {FDL_ALL_SPLITS_PARAM(fdl_file_source)},
            {0},
        },
    .state_size = sizeof(lmdb),
    .open = open_lmdb,
    .run_chunk = run_lmdb_chunk,
    .close = fdl_file_source_close,
    FDL_FILE_SOURCE,
};
