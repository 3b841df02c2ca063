#include "io/records/tfrecord.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/suggest.h"
#include "io/records/example.h"
#include "ops/files/source.h"

enum {
    MOST_FEATURES = 1024,
    SURVEYED_RECORDS = 10000,
    SURVEYED_BYTES = 32 << 20,
};

/* What the records have of one feature. */
typedef struct kind {
    const char *name;
    fdl_dtype dtype;
    bool typed;     /* some record had an element */
    int64_t length; /* or FDL_VARIES */
    int64_t records;
} kind;

typedef struct tfrecord {
    fdl_file_source source;
    fdl_list features, lists;
    bool raw;

    kind *kinds; /* by column */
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

static fdl_status take_feature(const kind *wanted, const fdl_feature *found, fdl_tensor *value,
                               fdl_error *error)
{
    const int64_t count = found ? found->count : 0;
    if (count > 0 && found->dtype != wanted->dtype)
        return fdl_fail(error, FDL_ERROR_DATA, "its feature '%s' is %s, but the column is %s",
                        wanted->name, fdl_dtype_name(found->dtype), fdl_dtype_name(wanted->dtype));
    if (wanted->length != FDL_VARIES && count != wanted->length)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "its feature '%s' has %" PRId64
                        " values, but the first records have %" PRId64
                        "; if that is as it should be, name it in `lists`",
                        wanted->name, count, wanted->length);
    value->data = count > 0 ? found->elements : NULL;
    value->shape[0] = count;
    return FDL_OK;
}

static fdl_status read_values(const tfrecord *self, fdl_reading *reading, fdl_error *error)
{
    fdl_string payload;
    FDL_TRY(read_payload(reading, &payload, error));
    if (self->raw)
        return fdl_reading_set(reading, 0, &payload, sizeof payload, error);
    fdl_example example;
    FDL_TRY(fdl_example_parse(payload, reading->scratch, &example, error));
    for (int i = 0; i < self->source.column_count; i++) {
        const kind *wanted = &self->kinds[i];
        if (fdl_reading_needs(reading, i))
            FDL_TRY(take_feature(wanted, fdl_example_find(&example, wanted->name),
                                 &reading->values[i], error));
    }
    return FDL_OK;
}

static fdl_status read_record(const void *state, fdl_reading *reading, fdl_error *error)
{
    return blame_offset(reading, read_values(state, reading, error), error);
}

/* The features of the first records, which decide the columns. */
typedef struct survey {
    kind *kinds;
    int count;
    int64_t records; /* that were sound */
    fdl_arena *arena;
} survey;

static kind *find_kind(const survey *met, const char *name)
{
    for (int i = 0; i < met->count; i++) {
        if (strcmp(met->kinds[i].name, name) == 0)
            return &met->kinds[i];
    }
    return NULL;
}

static fdl_status note_feature(survey *met, const fdl_feature *feature, fdl_error *error)
{
    kind *own = find_kind(met, feature->name);
    if (!own && met->count == MOST_FEATURES)
        return fdl_fail(error, FDL_ERROR_USAGE, "there are more than %d features, the limit",
                        MOST_FEATURES);
    if (!own) {
        own = &met->kinds[met->count++];
        *own = (kind){fdl_arena_text(met->arena, feature->name), feature->dtype,
                      .length = feature->count};
    }
    if (!own->typed && (feature->count > 0 || feature->dtype != FDL_BYTES))
        own->dtype = feature->dtype;
    own->typed |= feature->count > 0;
    own->length = own->length == feature->count ? own->length : FDL_VARIES;
    own->records++;
    return own->name ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status survey_record(const void *state, fdl_reading *reading, fdl_error *error)
{
    survey *met = (survey *)state;
    fdl_string payload;
    fdl_example example;
    FDL_TRY(read_payload(reading, &payload, error));
    const fdl_status status = fdl_example_parse(payload, reading->scratch, &example, error);
    if (status == FDL_ERROR_DATA)
        fdl_error_append(error, "; `raw: true` gives such records as bytes");
    FDL_TRY(status);
    met->records++;
    for (int64_t i = 0; i < example.count; i++)
        FDL_TRY(note_feature(met, &example.features[i], error));
    return FDL_OK;
}

/* A bad record is left for its turn, unless all are bad. */
static fdl_status take_survey(tfrecord *self, survey *met, fdl_error *error)
{
    fdl_arena *scratch = &self->source.peeked;
    const fdl_record_file *file = fdl_file_source_locate(&self->source, 0, NULL).file;
    for (int64_t i = 0, size = 0;
         i < FDL_MIN(file->index.count, SURVEYED_RECORDS) && size < SURVEYED_BYTES; i++) {
        fdl_arena_reset(scratch);
        fdl_reading reading = fdl_file_source_locate(&self->source, i, scratch);
        reading.decides = true;
        fdl_error cause;
        const fdl_status status =
            blame_offset(&reading, fdl_reading_run(&reading, survey_record, met, &cause), &cause);
        if (status != FDL_OK && (i == 0 || status != FDL_ERROR_DATA))
            fdl_fail(error, status, "%s: %s", file->path, cause.message);
        if (status != FDL_OK && status != FDL_ERROR_DATA)
            return status;
        size += status == FDL_OK ? reading.extent.size : 0;
    }
    for (kind *own = met->kinds; own < met->kinds + met->count; own++)
        own->length = own->records == met->records && own->typed ? own->length : FDL_VARIES;
    return met->records > 0 ? FDL_OK : FDL_ERROR_DATA;
}

static fdl_status require_kind(const survey *met, const char *name, kind **found, fdl_error *error)
{
    if ((*found = find_kind(met, name)))
        return FDL_OK;
    fdl_suggestion suggestion = {name};
    for (int i = 0; i < met->count; i++)
        fdl_suggestion_offer(&suggestion, met->kinds[i].name);
    fdl_error_set(error, "the first records have no feature '%s'", name);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_USAGE;
}

static fdl_status declare(tfrecord *self, const char *name, const kind *own, fdl_operator *op,
                          fdl_error *error)
{
    if (strcmp(name, "index") == 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the column 'index' is taken; name the feature's otherwise, as in "
                        "features: {my_index: index}");
    self->kinds[self->source.column_count] = *own;
    const fdl_column column = {name, own->dtype, own->length != 1, {own->length}};
    return fdl_file_source_declare(&self->source, &column, op, error);
}

static int compare_kinds(const void *a, const void *b)
{
    return strcmp(((const kind *)a)->name, ((const kind *)b)->name);
}

static fdl_status open_tfrecord(void *state, fdl_operator *op, fdl_error *error)
{
    tfrecord *self = state;
    if (self->raw && self->features.count + self->lists.count > 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "raw records have no features or lists");
    FDL_TRY(fdl_file_source_open(&self->source, &fdl_tfrecord_format, read_record, op, error));
    if (self->raw)
        return fdl_file_source_declare(&self->source, &(fdl_column){"record", FDL_BYTES}, op,
                                       error);

    survey met = {fdl_arena_zeroed(&op->arena, MOST_FEATURES, sizeof(kind)), .arena = &op->arena};
    self->kinds = fdl_arena_zeroed(&op->arena, MOST_FEATURES, sizeof(kind));
    if (!met.kinds || !self->kinds)
        return fdl_fail_memory(error);
    FDL_TRY(take_survey(self, &met, error));
    qsort(met.kinds, (size_t)met.count, sizeof(kind), compare_kinds);
    kind *own = NULL;
    for (int i = 0; i < self->lists.count; i++) {
        FDL_TRY(require_kind(&met, self->lists.texts[i], &own, error));
        own->length = FDL_VARIES;
    }
    for (int i = 0; i < self->features.count; i++) {
        FDL_TRY(require_kind(&met, self->features.texts[i], &own, error));
        FDL_TRY(declare(self, self->features.names[i], own, op, error));
    }
    for (int i = 0; self->features.count == 0 && i < met.count; i++)
        FDL_TRY(declare(self, met.kinds[i].name, &met.kinds[i], op, error));
    return FDL_OK;
}

const fdl_descriptor fdl_tfrecord_op = {
    .name = "tfrecord",
    .help = "Reads TFRecord files of `tf.train.Example`, plain or compressed, and checks each "
            "record's checksums. Columns: the features and `index`. The first records decide "
            "whether a feature is one value, a fixed list or a list that varies.",
    .params =
        (const fdl_param[]){
            {FDL_FILES_PARAM, .help = "The files or their URLs, or their folder."},
            {FDL_PARAM(tfrecord, features, TEXT), .max_count = MOST_FEATURES, .named = true,
             .names_optional = true,
             .help = "The features to read, as a list or as `{image: image/encoded}`. By default, "
                     "all that the first records have."},
            {FDL_PARAM(tfrecord, lists, TEXT), .max_count = MOST_FEATURES,
             .help = "Features whose length varies, though not in the first records."},
            {FDL_PARAM(tfrecord, raw, BOOL), .fallback = "false",
             .help = "Whether to give each record unparsed, as the column `record`."},
            {FDL_STREAM_PARAM},
            {0},
        },
    .state_size = sizeof(tfrecord),
    .open = open_tfrecord,
    .close = fdl_file_source_close,
    FDL_FILE_SOURCE,
};
