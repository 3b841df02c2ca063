#include <string.h>
#include <strings.h>

#include "core/base.h"
#include "core/error.h"
#include "core/number.h"
#include "core/text.h"
#include "formats/tar.h"
#include "ops/sources/files/source.h"

#define IMAGE_FIELDS "jpg;jpeg;png;webp;bmp;gif;tif;tiff;ppm;pgm"

enum {
    MAX_FIELDS = 256,
};

typedef struct webdataset {
    fdl_file_source source;
    fdl_list fields;

    bool wants_all; /* no `fields` were given */
    fdl_dtype dtypes[MAX_FIELDS];
} webdataset;

static const char *next_field(const char *field)
{
    return field + strlen(field) + 1;
}

/* Where `word` stands among those that semicolons divide, or -1. Each may have a dot before it. */
static int place_among(const char *words, const char *word)
{
    for (int place = 0; *words; place++) {
        words += *words == '.';
        const size_t length = strcspn(words, ";");
        if (strncasecmp(words, word, length) == 0 && word[length] == '\0')
            return place;
        words += length + (words[length] == ';');
    }
    return -1;
}

/* A semicolon at the end lets nothing stand in for the fields before it. */
static bool is_optional(const char *wanted)
{
    return wanted[0] && strchr(wanted, '\0')[-1] == ';';
}

/* The member with the earliest of the wanted fields, or NULL. */
static const fdl_extent *find_member(const fdl_tar_sample *sample, const char *wanted)
{
    const fdl_extent *found = NULL;
    const char *field = sample->fields;
    for (int64_t i = 0, best = INT64_MAX; i < sample->count; i++, field = next_field(field)) {
        const int place = place_among(wanted, field);
        if (place >= 0 && place < best) {
            best = place;
            found = &sample->members[i];
        }
    }
    return found;
}

static void append_fields(const fdl_tar_sample *sample, fdl_error *error)
{
    const char *field = sample->fields;
    for (int64_t i = 0; i < sample->count; i++, field = next_field(field))
        fdl_error_append(error, "%s%s", i > 0 ? ", " : "", field);
}

static fdl_status fail_missing(const fdl_tar_sample *sample, const char *wanted, fdl_status status,
                               fdl_error *error)
{
    fdl_error_set(error, "'%s' has no field '%s', only ", sample->key, wanted);
    append_fields(sample, error);
    if (status == FDL_ERROR_DATA)
        fdl_error_append(error, "; in `fields`, '%s;' lets it be empty", wanted);
    return status;
}

/* As WebDataset decodes them, by how the first of the fields ends. */
static fdl_dtype dtype_of(const char *wanted)
{
    const char *end = wanted + strcspn(wanted, ";"), *start = end;
    while (start > wanted && start[-1] != '.')
        start--;
    char ending[16] = {0};
    memcpy(ending, start, FDL_MIN((size_t)(end - start), sizeof ending - 1));
    if (place_among("cls;cls2;class;count;index;inx;id", ending) >= 0)
        return is_optional(wanted) ? FDL_TEXT : FDL_INT64;
    return place_among("txt;text;transcript;json;jsn", ending) >= 0 ? FDL_TEXT : FDL_BYTES;
}

static fdl_status set_number(fdl_reading *reading, int position, fdl_string content,
                             fdl_error *error)
{
    char *text = (char *)content.data; /* it lies in the scratch memory */
    const bool whole = strlen(text) == content.size;
    while (content.size > 0 && strchr(" \t\r\n", text[content.size - 1]))
        text[--content.size] = '\0';
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    int64_t number = 0;
    if (!whole || !fdl_parse_int(text + strspn(text, " \t\r\n"), &number))
        return fdl_fail(
            error, FDL_ERROR_DATA,
            "it is not a whole number; in `fields`, a semicolon after its name reads it as text");
    return fdl_reading_set(reading, position, &number, sizeof number, error);
}

static fdl_status read_member(const webdataset *self, fdl_reading *reading, int position,
                              const fdl_extent *member, fdl_error *error)
{
    fdl_string content = {""};
    if (member)
        FDL_TRY(fdl_reading_fetch_string(reading, *member, &content, error));
    return self->dtypes[position] == FDL_INT64
               ? set_number(reading, position, content, error)
               : fdl_reading_set(reading, position, &content, sizeof content, error);
}

/* A stream's later files may have fields that its first has not. */
static fdl_status fail_unknown(const fdl_tar_sample *sample, fdl_error *error)
{
    fdl_error_set(error, "'%s' has more fields than the first file's samples; give `fields`, from ",
                  sample->key);
    append_fields(sample, error);
    return FDL_ERROR_DATA;
}

static fdl_status read_sample(const void *state, fdl_reading *reading, fdl_error *error)
{
    const webdataset *self = state;
    const fdl_tar_sample sample = fdl_tar_sample_at(&reading->file->index, reading->number);
    int64_t taken = 0;
    for (int i = 0; i < self->fields.count; i++) {
        if (!fdl_reading_needs(reading, i))
            continue;
        const char *wanted = self->fields.texts[i];
        const fdl_extent *member = find_member(&sample, wanted);
        if (!member && !is_optional(wanted))
            return fail_missing(&sample, wanted, FDL_ERROR_DATA, error);
        const fdl_status status = read_member(self, reading, i, member, error);
        if (status != FDL_OK)
            return fdl_fail_within(error, status, "%s.%s: ", sample.key, wanted);
        taken += member != NULL;
    }
    if (self->wants_all && fdl_reading_needs_all(reading) && taken < sample.count)
        return fail_unknown(&sample, error);
    return fdl_reading_set(reading, self->fields.count,
                           &(fdl_string){sample.key, strlen(sample.key)}, sizeof(fdl_string),
                           error);
}

static fdl_tar_sample sample_at(const webdataset *self, int64_t record)
{
    const fdl_reading place = fdl_file_source_locate(&self->source, record, NULL);
    return fdl_tar_sample_at(&place.file->index, place.number);
}

typedef struct tally {
    const char *fields[MAX_FIELDS];
    int64_t samples[MAX_FIELDS];
    int count;
    bool several_images; /* in some sample */
} tally;

static bool is_image(const char *field)
{
    return place_among(IMAGE_FIELDS, field) >= 0;
}

static fdl_status fail_choosing(const char *cause, const char *field, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the samples have %s. A field is all that follows the first dot of a file's "
                    "name, such as '%s'; give `fields`",
                    cause, field);
}

static fdl_status count_fields(const fdl_tar_sample *sample, tally *met, fdl_error *error)
{
    const char *field = sample->fields;
    for (int64_t i = 0, images = 0; i < sample->count; i++, field = next_field(field)) {
        int at = 0;
        while (at < met->count && strcmp(met->fields[at], field) != 0)
            at++;
        if (at == MAX_FIELDS)
            return fail_choosing("too many different fields", field, error);
        met->count = FDL_MAX(met->count, at + 1);
        met->fields[at] = field;
        met->samples[at]++;
        images += sample->count > 1 && is_image(field);
        met->several_images |= images > 1;
    }
    return FDL_OK;
}

/* Images of several formats, one to a sample, are one field. It goes by the commonest's name. */
static fdl_status join_images(tally *met, fdl_arena *arena, fdl_error *error)
{
    int most = -1;
    for (int i = 0; i < met->count; i++) {
        if (is_image(met->fields[i]) && (most < 0 || met->samples[i] > met->samples[most]))
            most = i;
    }
    if (most < 0 || met->several_images)
        return FDL_OK;
    fdl_text joined;
    fdl_text_set(&joined, "%s", met->fields[most]);
    for (int i = 0; i < met->count; i++) {
        if (i == most || !is_image(met->fields[i]))
            continue;
        fdl_text_append(&joined, ";%s", met->fields[i]);
        met->samples[most] += met->samples[i];
        met->samples[i] = 0;
    }
    met->fields[most] = fdl_arena_text(arena, joined.chars);
    return met->fields[most] ? FDL_OK : fdl_fail_memory(error);
}

/* A sample must have the fields that most have, and may lack the rest. */
static fdl_status choose_fields(webdataset *self, fdl_arena *arena, fdl_error *error)
{
    const int64_t records = self->source.files.records;
    tally met = {0};
    for (int64_t record = 0; record < records; record++) {
        const fdl_tar_sample sample = sample_at(self, record);
        FDL_TRY(count_fields(&sample, &met, error));
    }
    FDL_TRY(join_images(&met, arena, error));
    const char **chosen = fdl_arena_zeroed(arena, MAX_FIELDS, sizeof *chosen);
    if (!chosen)
        return fdl_fail_memory(error);
    self->fields = (fdl_list){.texts = chosen, .names = chosen};
    bool any_common = false;
    for (int i = 0; i < met.count; i++) {
        if (met.samples[i] == 0)
            continue;
        const bool common = 2 * met.samples[i] > records;
        fdl_text wanted;
        fdl_text_set(&wanted, "%s%s", met.fields[i], common ? "" : ";");
        if (!(chosen[self->fields.count++] = fdl_arena_text(arena, wanted.chars)))
            return fdl_fail_memory(error);
        any_common |= common;
    }
    return any_common ? FDL_OK : fail_choosing("no field in common", met.fields[0], error);
}

/* A misspelt field is found now, and not by skipping every sample. */
static fdl_status check_field(const webdataset *self, const char *wanted, fdl_error *error)
{
    if (is_optional(wanted) && self->source.stream)
        return FDL_OK;
    for (int64_t record = 0; record < self->source.files.records; record++) {
        const fdl_tar_sample sample = sample_at(self, record);
        if (find_member(&sample, wanted))
            return FDL_OK;
    }
    const fdl_tar_sample first = sample_at(self, 0);
    return fdl_fail_within(error, fail_missing(&first, wanted, FDL_ERROR_USAGE, error),
                           "%s: ", fdl_file_source_locate(&self->source, 0, NULL).file->path);
}

static fdl_status open_webdataset(void *state, fdl_operator *op, fdl_error *error)
{
    webdataset *self = state;
    FDL_TRY(fdl_file_source_open(&self->source, &fdl_tar_format, read_sample, op, error));
    self->wants_all = self->fields.count == 0;
    if (self->wants_all)
        FDL_TRY(choose_fields(self, &op->arena, error));
    for (int i = 0; i < self->fields.count; i++) {
        const char *wanted = self->fields.texts[i], *name = self->fields.names[i];
        FDL_TRY(check_field(self, wanted, error));
        if (strcmp(name, wanted) == 0 &&
            !(name = fdl_arena_copy(&op->arena, name, strcspn(name, ";"))))
            return fdl_fail_memory(error);
        if (strcmp(name, "key") == 0 || strcmp(name, "index") == 0)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "the column '%s' is taken; name the field's otherwise, as in fields: "
                            "{my_%s: %s}",
                            name, name, wanted);
        self->dtypes[i] = dtype_of(wanted);
        FDL_TRY(fdl_file_source_declare(&self->source, &(fdl_column){name, self->dtypes[i]}, op,
                                        error));
    }
    return fdl_file_source_declare(&self->source, &(fdl_column){"key", FDL_TEXT}, op, error);
}

const fdl_descriptor fdl_webdataset_op = {
    .name = "webdataset",
    .help = "Reads tar files, plain or compressed, in which the members `KEY.FIELD` of one key are "
            "a sample. Columns: the fields, `key` and `index`. `cls` is a number, `txt` and `json` "
            "are text, and other fields are bytes.",
    .params =
        (const fdl_param[]){
            {FDL_FILES_PARAM, .help = "The tar files or their URLs, or their folder."},
            {FDL_PARAM(webdataset, fields, TEXT), .max_count = MAX_FIELDS, .named = true,
             .names_optional = true,
             .help = "The fields to read, as `[jpg, cls]` or `{image: jpg;png, label: cls}`, where "
                     "the first that a sample has counts. With `;` at its end, a field is empty "
                     "where it is missing. By default, all."},
            {FDL_STREAM_PARAM},
            {FDL_ALL_SPLITS_PARAM(fdl_file_source)},
            {0},
        },
    .state_size = sizeof(webdataset),
    .open = open_webdataset,
    .close = fdl_file_source_close,
    FDL_FILE_SOURCE,
};
