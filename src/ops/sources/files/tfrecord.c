/* The source `tfrecord`, which turns each feature of a tf.train.Example into a column. */
#include "formats/tfrecord/tfrecord.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/suggest.h"
#include "formats/tfrecord/example.h"
#include "formats/tfrecord/features.h"
#include "ops/sources/files/source.h"

typedef struct tfrecord {
    fdl_file_source source;
    fdl_list features, lists, singles;
    bool raw;

    fdl_format format;
    fdl_features scanned;
    const fdl_feature_stats **column_features; /* the feature that each column reads */
} tfrecord;

static fdl_status add_offset_to_error(const fdl_read_context *context, fdl_status status,
                                      fdl_error *error)
{
    if (status == FDL_OK)
        return FDL_OK;
    return fdl_fail_within(error, status, "the record at byte %" PRId64 ": ",
                           context->extent.offset);
}

static fdl_status read_payload(fdl_read_context *context, fdl_string *payload, fdl_error *error)
{
    char *bytes = NULL;
    FDL_TRY(fdl_read_bytes(context, context->extent, &bytes, error));
    return fdl_tfrecord_unframe(bytes, (size_t)context->extent.size, payload, error);
}

static fdl_status read_example(fdl_read_context *context, fdl_example *example, fdl_error *error)
{
    fdl_string payload;
    FDL_TRY(read_payload(context, &payload, error));
    const fdl_status status = fdl_example_parse(payload, context->scratch, example, error);
    if (status == FDL_ERROR_DATA)
        fdl_error_append(error, "; `raw: true` gives such records as bytes");
    return status;
}

static fdl_status set_feature_value(const fdl_feature_stats *expected, const fdl_feature *feature,
                                    fdl_tensor *value, fdl_error *error)
{
    const int64_t count = feature ? feature->count : 0;
    if (count > 0 && feature->dtype != expected->dtype)
        return fdl_fail(error, FDL_ERROR_DATA, "its feature '%s' is %s, but the column is %s",
                        expected->name, fdl_dtype_name(feature->dtype),
                        fdl_dtype_name(expected->dtype));
    if (expected->length != FDL_VARIES && count != expected->length)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "its feature '%s' has %" PRId64 " values, but the column has %" PRId64
                        "; if that is as it should be, name it in `lists`",
                        expected->name, count, expected->length);
    value->data = count > 0 ? feature->elements : NULL;
    value->shape[0] = count;
    return FDL_OK;
}

/* The scan parses only some records, so it can miss a feature. If the user asked for all features,
 * such a feature is an error and is not silently dropped. */
static fdl_status check_all_known(const tfrecord *self, const fdl_example *example,
                                  fdl_error *error)
{
    for (int64_t i = 0; i < example->count; i++) {
        if (!fdl_features_find(&self->scanned, example->features[i].name))
            return fdl_fail(error, FDL_ERROR_DATA,
                            "its feature '%s' was not met at open, and has no column; name those "
                            "to read in `features`",
                            example->features[i].name);
    }
    return FDL_OK;
}

static fdl_status read_values(const tfrecord *self, fdl_read_context *context, fdl_error *error)
{
    if (self->raw) {
        fdl_string payload;
        FDL_TRY(read_payload(context, &payload, error));
        return fdl_read_set_value(context, 0, &payload, sizeof payload, error);
    }
    fdl_example example;
    FDL_TRY(read_example(context, &example, error));
    int64_t matched = 0;
    for (int i = 0; i < self->source.column_count; i++) {
        if (!fdl_read_needs_column(context, i))
            continue;
        const fdl_feature *feature = fdl_example_find(&example, self->column_features[i]->name);
        FDL_TRY(set_feature_value(self->column_features[i], feature, &context->values[i], error));
        matched += feature != NULL;
    }
    const bool wants_all = self->features.count == 0 && fdl_read_needs_all_columns(context);
    return wants_all && matched < example.count ? check_all_known(self, &example, error) : FDL_OK;
}

static fdl_status read_record(const void *state, fdl_read_context *context, fdl_error *error)
{
    return add_offset_to_error(context, read_values(state, context, error), error);
}

static int compare_feature_names(const void *a, const void *b)
{
    return strcmp(((const fdl_feature_stats *)a)->name, ((const fdl_feature_stats *)b)->name);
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
    if (scanned->count > 0)
        qsort(scanned->kinds, (size_t)scanned->count, sizeof *scanned->kinds,
              compare_feature_names);
    return scanned->records > 0 ? FDL_OK : report_first_record_error(self, error);
}

static fdl_status require_feature(const tfrecord *self, const char *name, fdl_feature_stats **stats,
                                  fdl_error *error)
{
    const fdl_features *scanned = &self->scanned;
    if ((*stats = fdl_features_find(scanned, name)))
        return FDL_OK;
    fdl_suggestion suggestion = {name};
    for (int i = 0; i < scanned->count; i++)
        fdl_suggestion_offer(&suggestion, scanned->kinds[i].name);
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
        FDL_TRY(declare_column(self, self->scanned.kinds[i].name, self->scanned.kinds[i].name, op,
                               error));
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
    .close = fdl_file_source_close,
    FDL_FILE_SOURCE,
};
