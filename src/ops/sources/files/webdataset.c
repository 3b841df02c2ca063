/* The source `webdataset`, which reads tar files whose members are named KEY.FIELD.
 *
 * Each column is described by a list of alternative fields, separated by semicolons, such as
 * "jpg;png". The column gets the first of these fields that a sample has. */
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

/* Returns the position of `word` in a semicolon-separated list, or -1. Case is ignored, and so is a
 * dot at the start of an entry. */
static int position_in_list(const char *list, const char *word)
{
    for (int position = 0; *list; position++) {
        list += *list == '.';
        const size_t length = strcspn(list, ";");
        if (strncasecmp(list, word, length) == 0 && word[length] == '\0')
            return position;
        list += length + (list[length] == ';');
    }
    return -1;
}

/* A trailing semicolon makes a column optional: it is empty if a sample has none of the fields. */
static bool is_optional(const char *alternatives)
{
    return alternatives[0] && strchr(alternatives, '\0')[-1] == ';';
}

/* Returns the tar member whose field comes first among the alternatives, or NULL. */
static const fdl_extent *find_member(const fdl_tar_sample *sample, const char *alternatives)
{
    const fdl_extent *found = NULL;
    const char *field = sample->fields;
    for (int64_t i = 0, best = INT64_MAX; i < sample->count; i++, field = next_field(field)) {
        const int position = position_in_list(alternatives, field);
        if (position >= 0 && position < best) {
            best = position;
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

static fdl_status fail_missing_field(const fdl_tar_sample *sample, const char *alternatives,
                                     fdl_status status, fdl_error *error)
{
    fdl_error_set(error, "'%s' has no field '%s', only ", sample->key, alternatives);
    append_fields(sample, error);
    if (status == FDL_ERROR_DATA)
        fdl_error_append(error, "; in `fields`, '%s;' lets it be empty", alternatives);
    return status;
}

/* Chooses the dtype from the extension of the first alternative, as the WebDataset library does. */
static fdl_dtype dtype_of(const char *alternatives)
{
    const char *end = alternatives + strcspn(alternatives, ";"), *start = end;
    while (start > alternatives && start[-1] != '.')
        start--;
    char ending[16] = {0};
    memcpy(ending, start, FDL_MIN((size_t)(end - start), sizeof ending - 1));
    if (position_in_list("cls;cls2;class;count;index;inx;id", ending) >= 0)
        return is_optional(alternatives) ? FDL_TEXT : FDL_INT64;
    return position_in_list("txt;text;transcript;json;jsn", ending) >= 0 ? FDL_TEXT : FDL_BYTES;
}

static fdl_status set_number(fdl_read_context *context, int position, fdl_string content,
                             fdl_error *error)
{
    char *text = (char *)content.data; /* the text is in scratch memory, so it is writable */
    const bool has_no_zero_byte = strlen(text) == content.size;
    while (content.size > 0 && strchr(" \t\r\n", text[content.size - 1]))
        text[--content.size] = '\0';
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    int64_t number = 0;
    if (!has_no_zero_byte || !fdl_parse_int(text + strspn(text, " \t\r\n"), &number))
        return fdl_fail(
            error, FDL_ERROR_DATA,
            "it is not a whole number; in `fields`, a semicolon after its name reads it as text");
    return fdl_read_set_value(context, position, &number, sizeof number, error);
}

static fdl_status read_member(const webdataset *self, fdl_read_context *context, int position,
                              const fdl_extent *member, fdl_error *error)
{
    fdl_string content = {""};
    if (member)
        FDL_TRY(fdl_read_string(context, *member, &content, error));
    return self->dtypes[position] == FDL_INT64
               ? set_number(context, position, content, error)
               : fdl_read_set_value(context, position, &content, sizeof content, error);
}

/* In a stream, a later file may have fields that the first file lacks. */
static fdl_status fail_extra_fields(const fdl_tar_sample *sample, fdl_error *error)
{
    fdl_error_set(error, "'%s' has more fields than the first file's samples; give `fields`, from ",
                  sample->key);
    append_fields(sample, error);
    return FDL_ERROR_DATA;
}

static fdl_status read_sample(const void *state, fdl_read_context *context, fdl_error *error)
{
    const webdataset *self = state;
    const fdl_tar_sample sample = fdl_tar_sample_at(&context->file->index, context->number);
    int64_t matched = 0;
    for (int i = 0; i < self->fields.count; i++) {
        if (!fdl_read_needs_column(context, i))
            continue;
        const char *alternatives = self->fields.texts[i];
        const fdl_extent *member = find_member(&sample, alternatives);
        if (!member && !is_optional(alternatives))
            return fail_missing_field(&sample, alternatives, FDL_ERROR_DATA, error);
        const fdl_status status = read_member(self, context, i, member, error);
        if (status != FDL_OK)
            return fdl_fail_within(error, status, "%s.%s: ", sample.key, alternatives);
        matched += member != NULL;
    }
    if (self->wants_all && fdl_read_needs_all_columns(context) && matched < sample.count)
        return fail_extra_fields(&sample, error);
    return fdl_read_set_value(context, self->fields.count,
                              &(fdl_string){sample.key, strlen(sample.key)}, sizeof(fdl_string),
                              error);
}

static fdl_tar_sample sample_at(const webdataset *self, int64_t record)
{
    const fdl_read_context context = fdl_file_source_locate(&self->source, record, NULL);
    return fdl_tar_sample_at(&context.file->index, context.number);
}

typedef struct field_counts {
    const char *fields[MAX_FIELDS];
    int64_t samples[MAX_FIELDS];
    int count;
    bool several_images; /* some sample has more than one image */
} field_counts;

static bool is_image(const char *field)
{
    return position_in_list(IMAGE_FIELDS, field) >= 0;
}

static fdl_status fail_needs_fields(const char *cause, const char *field, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the samples have %s. A field is all that follows the first dot of a file's "
                    "name, such as '%s'; give `fields`",
                    cause, field);
}

static fdl_status count_fields(const fdl_tar_sample *sample, field_counts *counts, fdl_error *error)
{
    const char *field = sample->fields;
    for (int64_t i = 0, images = 0; i < sample->count; i++, field = next_field(field)) {
        int at = 0;
        while (at < counts->count && strcmp(counts->fields[at], field) != 0)
            at++;
        if (at == MAX_FIELDS)
            return fail_needs_fields("too many different fields", field, error);
        counts->count = FDL_MAX(counts->count, at + 1);
        counts->fields[at] = field;
        counts->samples[at]++;
        images += sample->count > 1 && is_image(field);
        counts->several_images |= images > 1;
    }
    return FDL_OK;
}

/* If no sample has more than one image, merges all image formats into one list of alternatives. The
 * most common format comes first, so it names the column. */
static fdl_status merge_image_fields(field_counts *counts, fdl_arena *arena, fdl_error *error)
{
    int most_common = -1;
    for (int i = 0; i < counts->count; i++) {
        if (is_image(counts->fields[i]) &&
            (most_common < 0 || counts->samples[i] > counts->samples[most_common]))
            most_common = i;
    }
    if (most_common < 0 || counts->several_images)
        return FDL_OK;
    fdl_text joined;
    fdl_text_set(&joined, "%s", counts->fields[most_common]);
    for (int i = 0; i < counts->count; i++) {
        if (i == most_common || !is_image(counts->fields[i]))
            continue;
        fdl_text_append(&joined, ";%s", counts->fields[i]);
        counts->samples[most_common] += counts->samples[i];
        counts->samples[i] = 0;
    }
    counts->fields[most_common] = fdl_arena_text(arena, joined.chars);
    return counts->fields[most_common] ? FDL_OK : fdl_fail_memory(error);
}

/* Chooses the columns when `fields` is not given. A field is required if more than half of the
 * samples have it, and optional otherwise. */
static fdl_status choose_fields(webdataset *self, fdl_arena *arena, fdl_error *error)
{
    const int64_t records = self->source.files.records;
    field_counts counts = {0};
    for (int64_t record = 0; record < records; record++) {
        const fdl_tar_sample sample = sample_at(self, record);
        FDL_TRY(count_fields(&sample, &counts, error));
    }
    FDL_TRY(merge_image_fields(&counts, arena, error));
    const char **chosen = fdl_arena_zeroed(arena, MAX_FIELDS, sizeof *chosen);
    if (!chosen)
        return fdl_fail_memory(error);
    self->fields = (fdl_list){.texts = chosen, .names = chosen};
    bool any_common = false;
    for (int i = 0; i < counts.count; i++) {
        if (counts.samples[i] == 0)
            continue;
        const bool common = 2 * counts.samples[i] > records;
        fdl_text alternatives;
        fdl_text_set(&alternatives, "%s%s", counts.fields[i], common ? "" : ";");
        if (!(chosen[self->fields.count++] = fdl_arena_text(arena, alternatives.chars)))
            return fdl_fail_memory(error);
        any_common |= common;
    }
    return any_common ? FDL_OK : fail_needs_fields("no field in common", counts.fields[0], error);
}

/* Reports a misspelt field when the source opens. Otherwise, every sample would be a bad sample. */
static fdl_status check_field(const webdataset *self, const char *alternatives, fdl_error *error)
{
    if (is_optional(alternatives) && self->source.stream)
        return FDL_OK;
    for (int64_t record = 0; record < self->source.files.records; record++) {
        const fdl_tar_sample sample = sample_at(self, record);
        if (find_member(&sample, alternatives))
            return FDL_OK;
    }
    const fdl_tar_sample first = sample_at(self, 0);
    return fdl_fail_within(error, fail_missing_field(&first, alternatives, FDL_ERROR_USAGE, error),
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
        const char *alternatives = self->fields.texts[i], *name = self->fields.names[i];
        FDL_TRY(check_field(self, alternatives, error));
        if (strcmp(name, alternatives) == 0 &&
            !(name = fdl_arena_copy(&op->arena, name, strcspn(name, ";"))))
            return fdl_fail_memory(error);
        if (strcmp(name, "key") == 0 || strcmp(name, "index") == 0)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "the column '%s' is taken; name the field's otherwise, as in fields: "
                            "{my_%s: %s}",
                            name, name, alternatives);
        self->dtypes[i] = dtype_of(alternatives);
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
