/* The source `tfrecord`, which turns each feature of a tf.train.Example into a column. */
#include "formats/tfrecord/tfrecord.h"

#include <inttypes.h>
#include <string.h>

#include "core/columns.h"
#include "core/error.h"
#include "core/suggest.h"
#include "formats/tfrecord/example.h"
#include "formats/tfrecord/features.h"
#include "ops/sources/files/chunk.h"

typedef struct tfrecord {
    fdl_file_source source;
    fdl_list features, lists, singles;
    bool raw;

    fdl_format format;
    fdl_features scanned;
    const fdl_feature_stats **column_features; /* the feature that each column reads */
} tfrecord;

/* Parses records, and finds the features that the columns read. */
typedef struct matcher {
    const tfrecord *source;
    fdl_arena *scratch;
    const bool *needed; /* by column */
    bool needs_all;
    fdl_example example;
    const fdl_feature **by_kind; /* the record's feature for each that the scan found, or NULL */
} matcher;

static fdl_status add_offset_to_error(int64_t offset, fdl_status status, fdl_error *error)
{
    if (status == FDL_OK)
        return FDL_OK;
    return fdl_fail_within(error, status, "the record at byte %" PRId64 ": ", offset);
}

static fdl_status check_feature(const fdl_feature_stats *expected, const fdl_feature *feature,
                                fdl_error *error)
{
    if (feature->count > 0 && feature->dtype != expected->dtype)
        return fdl_fail(error, FDL_ERROR_DATA, "its feature '%s' is %s, but the column is %s",
                        expected->name.data, fdl_dtype_name(feature->dtype),
                        fdl_dtype_name(expected->dtype));
    if (expected->length != FDL_VARIES && feature->count != expected->length)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "its feature '%s' has %" PRId64 " values, but the column has %" PRId64
                        "; if that is as it should be, name it in `lists`",
                        expected->name.data, feature->count, expected->length);
    return FDL_OK;
}

/* Sets `features[i * stride]` for each column i that is needed. A missing feature is empty. */
static fdl_status match_features(matcher *self, fdl_string payload, fdl_feature *features,
                                 int64_t stride, fdl_error *error)
{
    const tfrecord *source = self->source;
    const fdl_features *scanned = &source->scanned;
    const size_t size = (size_t)scanned->count * sizeof(fdl_feature *);
    if (!self->by_kind && !(self->by_kind = fdl_arena_alloc(self->scratch, size)))
        return fdl_fail_memory(error);
    const fdl_status status = fdl_example_parse(payload, self->scratch, &self->example, error);
    if (status == FDL_ERROR_DATA)
        fdl_error_append(error, "; `raw: true` gives such records as bytes");
    FDL_TRY(status);

    const fdl_feature *unknown = NULL;
    memset(self->by_kind, 0, size);
    for (int64_t i = 0; i < self->example.count; i++) {
        const fdl_feature *feature = &self->example.features[i];
        const fdl_feature_stats *kind = fdl_features_find(scanned, feature->name);
        if (kind)
            self->by_kind[kind - scanned->kinds] = feature;
        else if (!unknown)
            unknown = feature;
    }
    for (int i = 0; i < source->source.column_count; i++) {
        if (!self->needed[i])
            continue;
        const fdl_feature *found = self->by_kind[source->column_features[i] - scanned->kinds];
        features[i * stride] = found ? *found : (fdl_feature){0};
        FDL_TRY(check_feature(source->column_features[i], &features[i * stride], error));
    }
    /* The scan parses only some records, so it can miss a feature. If the user asked for all
     * features, such a feature is an error and is not silently dropped. */
    if (unknown && self->needs_all && source->features.count == 0)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "its feature '%.*s' was not met at open, and has no column; name those "
                        "to read in `features`",
                        (int)unknown->name.size, unknown->name.data);
    return FDL_OK;
}

/* A string stays in the record's bytes. Its zero byte overwrites the next field's tag, so all
 * lists are read first. */
static void end_strings(const tfrecord *self, const bool *needed, const fdl_tensor *values)
{
    for (int i = 0; i < self->source.column_count; i++) {
        if (!needed[i] || self->column_features[i]->dtype != FDL_BYTES)
            continue;
        const fdl_string *strings = values[i].data;
        for (int64_t n = 0; n < values[i].shape[0]; n++)
            ((char *)strings[n].data)[strings[n].size] = '\0';
    }
}

static fdl_status read_values(const tfrecord *self, fdl_read_context *context, fdl_error *error)
{
    char *bytes = NULL;
    fdl_string payload;
    FDL_TRY(fdl_read_bytes(context, context->extent, &bytes, error));
    FDL_TRY(fdl_tfrecord_unframe(bytes, (size_t)context->extent.size, &payload, error));
    if (self->raw) {
        bytes[payload.data + payload.size - bytes] = '\0';
        return fdl_read_set_value(context, 0, &payload, sizeof payload, error);
    }
    const int count = self->source.column_count;
    bool *needed = fdl_arena_alloc(context->scratch, (size_t)count * sizeof *needed);
    fdl_feature *features = fdl_arena_alloc(context->scratch, (size_t)count * sizeof *features);
    if (!needed || !features)
        return fdl_fail_memory(error);
    for (int i = 0; i < count; i++)
        needed[i] = fdl_read_needs_column(context, i);
    matcher state = {self, context->scratch, needed, fdl_read_needs_all_columns(context)};
    FDL_TRY(match_features(&state, payload, features, 1, error));
    for (int i = 0; i < count; i++) {
        if (!needed[i])
            continue;
        fdl_tensor *value = &context->values[i];
        const size_t size = (size_t)features[i].count * fdl_dtype_size(features[i].dtype);
        if (!(value->data = fdl_arena_alloc(context->scratch, size)))
            return fdl_fail_memory(error);
        value->shape[0] = features[i].count;
        fdl_feature_read(&features[i], value->data);
    }
    end_strings(self, needed, context->values);
    return FDL_OK;
}

static fdl_status read_record(const void *state, fdl_read_context *context, fdl_error *error)
{
    return add_offset_to_error(context->extent.offset, read_values(state, context, error), error);
}

/* `features` has the column's feature in each row, and `lengths` has room for a number for each. */
static fdl_status write_column(const tfrecord *self, fdl_columns *chunk, int position,
                               const fdl_feature *features, int64_t *lengths, fdl_error *error)
{
    const fdl_feature_stats *kind = self->column_features[position];
    const int column = self->source.first_column + position;
    const size_t element_size = fdl_dtype_size(kind->dtype);
    const int64_t *shapes = kind->length == FDL_VARIES ? lengths : NULL;
    size_t total = 0;
    for (int64_t row = 0; row < chunk->count; row++) {
        lengths[row] = shapes ? features[row].count : kind->length;
        total += (size_t)lengths[row];
    }
    void *elements = kind->dtype == FDL_BYTES ? fdl_columns_scratch(chunk, total * element_size)
                                              : fdl_columns_write(chunk, column, shapes);
    if (!elements)
        return fdl_fail_memory(error);
    char *to = elements;
    for (int64_t row = 0; row < chunk->count; to += (size_t)lengths[row++] * element_size) {
        fdl_feature_read(&features[row], to);
        for (int64_t i = features[row].count; kind->dtype == FDL_BYTES && i < lengths[row]; i++)
            ((fdl_string *)to)[i] = (fdl_string){"", 0}; /* of a bad row */
    }
    if (kind->dtype == FDL_BYTES)
        fdl_columns_lend_strings(chunk, column, shapes, elements);
    return FDL_OK;
}

static fdl_status parse_chunk(const void *state, fdl_columns *chunk,
                              const fdl_chunk_record *records, fdl_error *error)
{
    const tfrecord *self = state;
    const int count = self->source.column_count;
    const int64_t rows = chunk->count;
    bool *needed = fdl_columns_scratch(chunk, (size_t)count * sizeof *needed);
    fdl_feature *features = fdl_columns_scratch(chunk, (size_t)(count * rows) * sizeof *features);
    fdl_string *payloads = fdl_columns_scratch(chunk, (size_t)rows * sizeof *payloads);
    int64_t *lengths = fdl_columns_scratch(chunk, (size_t)rows * sizeof *lengths);
    if (!needed || !features || !payloads || !lengths)
        return fdl_fail_memory(error);
    for (int i = 0; i < count; i++)
        needed[i] = fdl_columns_needs(chunk, self->source.first_column + i);
    matcher matching = {self, chunk->arena, needed,
                        !self->source.op->planned.skips_columns ||
                            chunk->sample->needs_all_columns};
    for (int64_t row = 0; row < rows; row++) {
        const fdl_chunk_record *record = &records[row];
        fdl_status status =
            fdl_tfrecord_unframe(record->bytes, record->size, &payloads[row], error);
        if (status == FDL_OK && !self->raw)
            status = match_features(&matching, payloads[row], features + row, rows, error);
        if (status != FDL_ERROR_DATA) {
            FDL_TRY(status);
            continue;
        }
        add_offset_to_error(fdl_index_at(&record->file->index, record->number).offset, status,
                            error);
        fdl_columns_fail(chunk, row, "%s", error->message);
        payloads[row] = (fdl_string){"", 0};
        for (int i = 0; i < count; i++)
            features[i * rows + row] = (fdl_feature){0};
    }
    for (int i = 0; i < count; i++) {
        if (needed[i] && self->raw)
            fdl_columns_lend_strings(chunk, self->source.first_column, NULL, payloads);
        else if (needed[i])
            FDL_TRY(write_column(self, chunk, i, features + i * rows, lengths, error));
    }
    return FDL_OK;
}

static fdl_status run_tfrecord_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    return fdl_file_source_parse_chunk(state, chunk, parse_chunk, error);
}

/* Called if the scan could parse no record. Reads the first record, so that its error gives the
 * cause. */
static fdl_status report_first_record_error(tfrecord *self, fdl_error *error)
{
    fdl_read_context context = fdl_file_source_locate(&self->source, 0, &self->source.peek_scratch);
    context.errors_are_fatal = true;
    const fdl_status status = read_record(self, &context, error);
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", context.file->path);
}

static fdl_status merge_features(tfrecord *self, fdl_error *error)
{
    const fdl_record_files *files = &self->source.files;
    fdl_features *scanned = &self->scanned;
    for (int64_t i = 0; i < files->count; i++)
        FDL_TRY(fdl_features_add(scanned, &files->files[i].index, error));
    for (int i = 0; i < scanned->count; i++) {
        fdl_feature_stats *stats = &scanned->kinds[i];
        stats->length =
            stats->records == scanned->records && stats->typed ? stats->length : FDL_VARIES;
    }
    fdl_features_sort(scanned);
    return scanned->records > 0 ? FDL_OK : report_first_record_error(self, error);
}

static fdl_status require_feature(const tfrecord *self, const char *name, fdl_feature_stats **stats,
                                  fdl_error *error)
{
    const fdl_features *scanned = &self->scanned;
    if ((*stats = fdl_features_find(scanned, (fdl_string){name, strlen(name)})))
        return FDL_OK;
    fdl_suggestion suggestion = {name};
    for (int i = 0; i < scanned->count; i++)
        fdl_suggestion_offer(&suggestion, scanned->kinds[i].name.data);
    fdl_error_set(error, "the records have no feature '%s'", name);
    if (self->source.stream || scanned->records < self->source.files.records)
        fdl_error_append(error, ", to go by %" PRId64 " of them", scanned->records);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_USAGE;
}

static fdl_status set_lengths(const tfrecord *self, const fdl_list *names, int64_t length,
                              fdl_error *error)
{
    for (int i = 0; i < names->count; i++) {
        fdl_feature_stats *stats = NULL;
        FDL_TRY(require_feature(self, names->texts[i], &stats, error));
        stats->length = length;
    }
    return FDL_OK;
}

static fdl_status declare_column(tfrecord *self, const char *name, const char *feature,
                                 fdl_operator *op, fdl_error *error)
{
    fdl_feature_stats *stats = NULL;
    FDL_TRY(require_feature(self, feature, &stats, error));
    if (strcmp(name, "index") == 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the column 'index' is taken; name the feature's otherwise, as in "
                        "features: {my_index: index}");
    self->column_features[self->source.column_count] = stats;
    const fdl_column column = {name, stats->dtype, stats->length != 1, {stats->length}};
    return fdl_file_source_declare(&self->source, &column, op, error);
}

static fdl_status open_tfrecord(void *state, fdl_operator *op, fdl_error *error)
{
    tfrecord *self = state;
    if (self->raw && self->features.count + self->lists.count + self->singles.count > 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "raw records have no features, lists or singles");
    self->format = self->raw ? fdl_tfrecord_format : fdl_features_format();
    FDL_TRY(fdl_file_source_open(&self->source, &self->format, read_record, op, error));
    if (self->raw)
        return fdl_file_source_declare(&self->source, &(fdl_column){"record", FDL_BYTES}, op,
                                       error);

    self->scanned.arena = &op->arena;
    self->column_features =
        fdl_arena_zeroed(&op->arena, FDL_MAX_FEATURES, sizeof(fdl_feature_stats *));
    if (!self->column_features)
        return fdl_fail_memory(error);
    FDL_TRY(merge_features(self, error));
    FDL_TRY(set_lengths(self, &self->lists, FDL_VARIES, error));
    FDL_TRY(set_lengths(self, &self->singles, 1, error));
    for (int i = 0; i < self->features.count; i++)
        FDL_TRY(declare_column(self, self->features.names[i], self->features.texts[i], op, error));
    for (int i = 0; self->features.count == 0 && i < self->scanned.count; i++)
        FDL_TRY(declare_column(self, self->scanned.kinds[i].name.data,
                               self->scanned.kinds[i].name.data, op, error));
    return FDL_OK;
}

const fdl_descriptor fdl_tfrecord_op = {
    .name = "tfrecord",
    .help = "Reads TFRecord files of `tf.train.Example`, plain or compressed, and checks each "
            "record's checksums. Columns: the features and `index`. The records decide "
            "whether a feature is one value, a fixed list or a list that varies.",
    .params =
        (const fdl_param[]){
            {FDL_FILES_PARAM, .help = "The files or their URLs, or their folder."},
            {FDL_PARAM(tfrecord, features, TEXT), .max_count = FDL_MAX_FEATURES, .named = true,
             .names_optional = true,
             .help = "The features to read, as a list or as `{image: image/encoded}`. By default, "
                     "all."},
            {FDL_PARAM(tfrecord, lists, TEXT), .max_count = FDL_MAX_FEATURES,
             .help = "Features that are lists that vary, whatever the records suggest."},
            {FDL_PARAM(tfrecord, singles, TEXT), .max_count = FDL_MAX_FEATURES,
             .help = "Features that are one value. A record with none or several is then a bad "
                     "sample."},
            {FDL_PARAM(tfrecord, raw, BOOL), .fallback = "false",
             .help = "Whether to give each record unparsed, as the column `record`."},
            {FDL_STREAM_PARAM},
            {FDL_ALL_SPLITS_PARAM(fdl_file_source)},
            {0},
        },
    .state_size = sizeof(tfrecord),
    .open = open_tfrecord,
    .run_chunk = run_tfrecord_chunk,
    .close = fdl_file_source_close,
    FDL_FILE_SOURCE,
};
