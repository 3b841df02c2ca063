#include <string.h>
#include <strings.h>

#include "core/base.h"
#include "core/error.h"
#include "core/number.h"
#include "io/records/tar.h"
#include "ops/files/source.h"

enum {
    MOST_FIELDS = 256,
};

typedef struct webdataset {
    fdl_file_source source;
    fdl_list fields;

    fdl_dtype dtypes[MOST_FIELDS];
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

static fdl_status fail_missing(const fdl_tar_sample *sample, const char *wanted, fdl_status status,
                               fdl_error *error)
{
    fdl_error_set(error, "'%s' has no field '%s', only ", sample->key, wanted);
    const char *field = sample->fields;
    for (int64_t i = 0; i < sample->count; i++, field = next_field(field))
        fdl_error_append(error, "%s%s", i > 0 ? ", " : "", field);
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
        return FDL_INT64;
    return place_among("txt;text;transcript;json;jsn", ending) >= 0 ? FDL_TEXT : FDL_BYTES;
}

static fdl_status set_number(fdl_reading *reading, int position, char *text, size_t size,
                             fdl_error *error)
{
    const bool whole = strlen(text) == size;
    while (size > 0 && strchr(" \t\r\n", text[size - 1]))
        text[--size] = '\0';
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    int64_t number = 0;
    if (!whole || !fdl_parse_int(text + strspn(text, " \t\r\n"), &number))
        return fdl_fail(error, FDL_ERROR_DATA, "it is not a whole number");
    return fdl_reading_set(reading, position, &number, sizeof number, error);
}

static fdl_status read_member(const webdataset *self, fdl_reading *reading, int position,
                              fdl_extent member, fdl_error *error)
{
    char *bytes = NULL;
    FDL_TRY(fdl_reading_fetch(reading, member, &bytes, error));
    if (self->dtypes[position] == FDL_INT64)
        return set_number(reading, position, bytes, (size_t)member.size, error);
    return fdl_reading_set(reading, position, &(fdl_string){bytes, (size_t)member.size},
                           sizeof(fdl_string), error);
}

static fdl_status read_sample(const void *state, fdl_reading *reading, fdl_error *error)
{
    const webdataset *self = state;
    const fdl_tar_sample sample = fdl_tar_sample_at(&reading->file->index, reading->number);
    for (int i = 0; i < self->fields.count; i++) {
        if (!fdl_reading_needs(reading, i))
            continue;
        const char *wanted = self->fields.texts[i];
        const fdl_extent *member = find_member(&sample, wanted);
        if (!member)
            return fail_missing(&sample, wanted, FDL_ERROR_DATA, error);
        const fdl_status status = read_member(self, reading, i, *member, error);
        if (status != FDL_OK)
            return fdl_fail_within(error, status, "%s.%s: ", sample.key, wanted);
    }
    return fdl_reading_set(reading, self->fields.count,
                           &(fdl_string){sample.key, strlen(sample.key)}, sizeof(fdl_string),
                           error);
}

typedef struct tally {
    const char *fields[MOST_FIELDS];
    int64_t samples[MOST_FIELDS];
    int count;
} tally;

static void count_fields(const fdl_tar_sample *sample, tally *met)
{
    const char *field = sample->fields;
    for (int64_t i = 0; i < sample->count; i++, field = next_field(field)) {
        int at = 0;
        while (at < met->count && strcmp(met->fields[at], field) != 0)
            at++;
        if (at == MOST_FIELDS)
            continue;
        met->count = FDL_MAX(met->count, at + 1);
        met->fields[at] = field;
        met->samples[at]++;
    }
}

static fdl_status choose_fields(webdataset *self, const fdl_record_file *file, fdl_arena *arena,
                                fdl_error *error)
{
    tally met = {0};
    for (int64_t i = 0; i < file->index.count; i++) {
        const fdl_tar_sample sample = fdl_tar_sample_at(&file->index, i);
        count_fields(&sample, &met);
    }
    const char **chosen = fdl_arena_zeroed(arena, MOST_FIELDS, sizeof *chosen);
    if (!chosen)
        return fdl_fail_memory(error);
    self->fields = (fdl_list){.texts = chosen, .names = chosen};
    for (int i = 0; i < met.count; i++) {
        if (2 * met.samples[i] >= file->index.count)
            chosen[self->fields.count++] = met.fields[i];
    }
    if (self->fields.count > 0)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "%s: its samples have no field in common. A field is all that follows the "
                    "first dot of a file's name, such as '%s'; give `fields`",
                    file->path, met.fields[0]);
}

/* A misspelt field is found now, and not by skipping every sample. */
static fdl_status check_field(const fdl_record_file *file, const char *wanted, fdl_error *error)
{
    for (int64_t i = 0; i < file->index.count; i++) {
        const fdl_tar_sample sample = fdl_tar_sample_at(&file->index, i);
        if (find_member(&sample, wanted))
            return FDL_OK;
    }
    const fdl_tar_sample first = fdl_tar_sample_at(&file->index, 0);
    return fdl_fail_within(error, fail_missing(&first, wanted, FDL_ERROR_USAGE, error),
                           "%s: ", file->path);
}

static fdl_status open_webdataset(void *state, fdl_operator *op, fdl_error *error)
{
    webdataset *self = state;
    FDL_TRY(fdl_file_source_open(&self->source, &fdl_tar_format, read_sample, op, error));
    const fdl_record_file *first = fdl_file_source_locate(&self->source, 0, NULL).file;
    if (self->fields.count == 0)
        FDL_TRY(choose_fields(self, first, &op->arena, error));
    for (int i = 0; i < self->fields.count; i++) {
        const char *wanted = self->fields.texts[i], *name = self->fields.names[i];
        FDL_TRY(check_field(first, wanted, error));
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
            {FDL_PARAM(webdataset, fields, TEXT), .max_count = MOST_FIELDS, .named = true,
             .names_optional = true,
             .help = "The fields to read, as `[jpg, cls]` or `{image: jpg;png, label: cls}`, where "
                     "the first that a sample has counts. By default, those that at least half of "
                     "the first file's samples have."},
            {FDL_STREAM_PARAM},
            {0},
        },
    .state_size = sizeof(webdataset),
    .open = open_webdataset,
    .close = fdl_file_source_close,
    FDL_FILE_SOURCE,
};
