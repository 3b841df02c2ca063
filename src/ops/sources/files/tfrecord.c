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
    fdl_features found;
    const fdl_feature_stats **kinds; /* by column */
} tfrecord;

static fdl_status blame_offset(const fdl_reading *reading, fdl_status status, fdl_error *error)
{
    if (status == FDL_OK)
        return FDL_OK;
    return fdl_fail_within(error, status, "the record at byte %" PRId64 ": ",
                           reading->extent.offset);
}

static fdl_status read_payload(fdl_reading *reading, fdl_string *payload, fdl_error *error)
{
    char *bytes = NULL;
    FDL_TRY(fdl_reading_fetch(reading, reading->extent, &bytes, error));
    return fdl_tfrecord_unframe(bytes, (size_t)reading->extent.size, payload, error);
}

static fdl_status read_example(fdl_reading *reading, fdl_example *example, fdl_error *error)
{
    fdl_string payload;
    FDL_TRY(read_payload(reading, &payload, error));
    const fdl_status status = fdl_example_parse(payload, reading->scratch, example, error);
    if (status == FDL_ERROR_DATA)
        fdl_error_append(error, "; `raw: true` gives such records as bytes");
    return status;
}

static fdl_status take_feature(const fdl_feature_stats *wanted, const fdl_feature *found,
                               fdl_tensor *value, fdl_error *error)
{
    const int64_t count = found ? found->count : 0;
    if (count > 0 && found->dtype != wanted->dtype)
        return fdl_fail(error, FDL_ERROR_DATA, "its feature '%s' is %s, but the column is %s",
                        wanted->name, fdl_dtype_name(found->dtype), fdl_dtype_name(wanted->dtype));
    if (wanted->length != FDL_VARIES && count != wanted->length)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "its feature '%s' has %" PRId64 " values, but the column has %" PRId64
                        "; if that is as it should be, name it in `lists`",
                        wanted->name, count, wanted->length);
    value->data = count > 0 ? found->elements : NULL;
    value->shape[0] = count;
    return FDL_OK;
}

/* Whoever asks for all features must not lose one that the scan has missed. */
static fdl_status check_all_known(const tfrecord *self, const fdl_example *example,
                                  fdl_error *error)
{
    for (int64_t i = 0; i < example->count; i++) {
        if (!fdl_features_find(&self->found, example->features[i].name))
            return fdl_fail(error, FDL_ERROR_DATA,
                            "its feature '%s' was not met at open, and has no column; name those "
                            "to read in `features`",
                            example->features[i].name);
    }
    return FDL_OK;
}

static fdl_status read_values(const tfrecord *self, fdl_reading *reading, fdl_error *error)
{
    if (self->raw) {
        fdl_string payload;
        FDL_TRY(read_payload(reading, &payload, error));
        return fdl_reading_set(reading, 0, &payload, sizeof payload, error);
    }
    fdl_example example;
    FDL_TRY(read_example(reading, &example, error));
    int64_t taken = 0;
    for (int i = 0; i < self->source.column_count; i++) {
        if (!fdl_reading_needs(reading, i))
            continue;
        const fdl_feature *feature = fdl_example_find(&example, self->kinds[i]->name);
        FDL_TRY(take_feature(self->kinds[i], feature, &reading->values[i], error));
        taken += feature != NULL;
    }
    const bool wants_all = self->features.count == 0 && fdl_reading_needs_all(reading);
    return wants_all && taken < example.count ? check_all_known(self, &example, error) : FDL_OK;
}

static fdl_status read_record(const void *state, fdl_reading *reading, fdl_error *error)
{
    return blame_offset(reading, read_values(state, reading, error), error);
}

static int compare_kinds(const void *a, const void *b)
{
    return strcmp(((const fdl_feature_stats *)a)->name, ((const fdl_feature_stats *)b)->name);
}

/* Where no record is sound, the first says why. */
static fdl_status blame_first(tfrecord *self, fdl_error *error)
{
    fdl_reading reading = fdl_file_source_locate(&self->source, 0, &self->source.peeked);
    reading.decides = true;
    const fdl_status status = read_record(self, &reading, error);
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", reading.file->path);
}

static fdl_status gather_features(tfrecord *self, fdl_error *error)
{
    const fdl_record_files *files = &self->source.files;
    fdl_features *found = &self->found;
    for (int64_t i = 0; i < files->count; i++)
        FDL_TRY(fdl_features_add(found, &files->files[i].index, error));
    for (int i = 0; i < found->count; i++) {
        fdl_feature_stats *own = &found->kinds[i];
        own->length = own->records == found->records && own->typed ? own->length : FDL_VARIES;
    }
    if (found->count > 0)
        qsort(found->kinds, (size_t)found->count, sizeof *found->kinds, compare_kinds);
    return found->records > 0 ? FDL_OK : blame_first(self, error);
}

static fdl_status require_kind(const tfrecord *self, const char *name, fdl_feature_stats **kind,
                               fdl_error *error)
{
    const fdl_features *found = &self->found;
    if ((*kind = fdl_features_find(found, name)))
        return FDL_OK;
    fdl_suggestion suggestion = {name};
    for (int i = 0; i < found->count; i++)
        fdl_suggestion_offer(&suggestion, found->kinds[i].name);
    fdl_error_set(error, "the records have no feature '%s'", name);
    if (self->source.stream || found->records < self->source.files.records)
        fdl_error_append(error, ", to go by %" PRId64 " of them", found->records);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_USAGE;
}

static fdl_status set_lengths(const tfrecord *self, const fdl_list *names, int64_t length,
                              fdl_error *error)
{
    for (int i = 0; i < names->count; i++) {
        fdl_feature_stats *own = NULL;
        FDL_TRY(require_kind(self, names->texts[i], &own, error));
        own->length = length;
    }
    return FDL_OK;
}

static fdl_status declare(tfrecord *self, const char *name, const char *feature, fdl_operator *op,
                          fdl_error *error)
{
    fdl_feature_stats *own = NULL;
    FDL_TRY(require_kind(self, feature, &own, error));
    if (strcmp(name, "index") == 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the column 'index' is taken; name the feature's otherwise, as in "
                        "features: {my_index: index}");
    self->kinds[self->source.column_count] = own;
    const fdl_column column = {name, own->dtype, own->length != 1, {own->length}};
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

    self->found.arena = &op->arena;
    self->kinds = fdl_arena_zeroed(&op->arena, FDL_MAX_FEATURES, sizeof(fdl_feature_stats *));
    if (!self->kinds)
        return fdl_fail_memory(error);
    FDL_TRY(gather_features(self, error));
    FDL_TRY(set_lengths(self, &self->lists, FDL_VARIES, error));
    FDL_TRY(set_lengths(self, &self->singles, 1, error));
    for (int i = 0; i < self->features.count; i++)
        FDL_TRY(declare(self, self->features.names[i], self->features.texts[i], op, error));
    for (int i = 0; self->features.count == 0 && i < self->found.count; i++)
        FDL_TRY(declare(self, self->found.kinds[i].name, self->found.kinds[i].name, op, error));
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
