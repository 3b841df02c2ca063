#include "formats/arrow/schema.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/number.h"
#include "core/tensor.h"
#include "io/json.h"

enum {
    MAX_TYPE_DEPTH = 64,
};

/* A format string belongs to the first entry whose `start` it begins with. */
static const struct format {
    const char *start, *name;
    fdl_arrow_layout layout;
    fdl_dtype dtype;
    bool large;
} formats[] = {
    {"n", "null", FDL_ARROW_NULLS},
    {"b", "bool", FDL_ARROW_BITS, FDL_BOOL},
    {"c", "int8", FDL_ARROW_NUMBERS, FDL_INT8},
    {"C", "uint8", FDL_ARROW_NUMBERS, FDL_UINT8},
    {"s", "int16", FDL_ARROW_NUMBERS, FDL_INT16},
    {"S", "uint16", FDL_ARROW_NUMBERS, FDL_UINT16},
    {"i", "int32", FDL_ARROW_NUMBERS, FDL_INT32},
    {"I", "uint32", FDL_ARROW_NUMBERS, FDL_UINT32},
    {"l", "int64", FDL_ARROW_NUMBERS, FDL_INT64},
    {"L", "uint64", FDL_ARROW_NUMBERS, FDL_UINT64},
    {"e", "float16", FDL_ARROW_NUMBERS, FDL_FLOAT16},
    {"f", "float32", FDL_ARROW_NUMBERS, FDL_FLOAT32},
    {"g", "float64", FDL_ARROW_NUMBERS, FDL_FLOAT64},
    {"tdD", "date32", FDL_ARROW_NUMBERS, FDL_INT32},
    {"tdm", "date64", FDL_ARROW_NUMBERS, FDL_INT64},
    {"tts", "time32", FDL_ARROW_NUMBERS, FDL_INT32},
    {"ttm", "time32", FDL_ARROW_NUMBERS, FDL_INT32},
    {"tt", "time64", FDL_ARROW_NUMBERS, FDL_INT64},
    {"ts", "timestamp", FDL_ARROW_NUMBERS, FDL_INT64},
    {"tD", "duration", FDL_ARROW_NUMBERS, FDL_INT64},
    {"z", "binary", FDL_ARROW_STRINGS, FDL_BYTES},
    {"Z", "large binary", FDL_ARROW_STRINGS, FDL_BYTES, .large = true},
    {"vz", "binary view", FDL_ARROW_STRING_VIEWS, FDL_BYTES},
    {"w:", "fixed-size binary", FDL_ARROW_FIXED_STRINGS, FDL_BYTES},
    {"u", "string", FDL_ARROW_STRINGS, FDL_TEXT},
    {"U", "large string", FDL_ARROW_STRINGS, FDL_TEXT, .large = true},
    {"vu", "string view", FDL_ARROW_STRING_VIEWS, FDL_TEXT},
    {"+l", "list", FDL_ARROW_LIST},
    {"+L", "large list", FDL_ARROW_LIST, .large = true},
    {"+w:", "fixed-size list", FDL_ARROW_FIXED_LIST},
    {"+s", "struct", FDL_ARROW_STRUCT},
    {"d:", "decimal"},
    {"ti", "interval"},
    {"+m", "map"},
    {"+u", "union"},
    {"+v", "list view"},
    {"+r", "run-end encoded"},
    {"", "unknown"},
};

static const struct format *find_format(const char *text)
{
    const struct format *format = formats;
    while (strncmp(text, format->start, strlen(format->start)) != 0)
        format++;
    return format;
}

const char *fdl_arrow_type_name(const fdl_arrow_type *type)
{
    return type->layout == FDL_ARROW_DICTIONARY ? "dictionary" : find_format(type->format)->name;
}

static size_t read_size(const char **metadata)
{
    int32_t size = 0;
    memcpy(&size, *metadata, sizeof size);
    *metadata += sizeof size;
    return (size_t)FDL_MAX(size, 0);
}

static fdl_string read_string(const char **metadata)
{
    const size_t size = read_size(metadata);
    *metadata += size;
    return (fdl_string){*metadata - size, size};
}

/* Metadata is a count, and then that many keys and values, each after its size. A key that is not
 * there has an empty value. */
static fdl_string look_up(const char *metadata, const char *wanted)
{
    for (size_t left = metadata ? read_size(&metadata) : 0; left > 0; left--) {
        const fdl_string key = read_string(&metadata);
        const fdl_string value = read_string(&metadata);
        if (key.size == strlen(wanted) && memcmp(key.data, wanted, key.size) == 0)
            return value;
    }
    return (fdl_string){"", 0};
}

static const char *copy_value(fdl_arena *arena, const char *metadata, const char *key)
{
    const fdl_string value = look_up(metadata, key);
    return fdl_arena_copy(arena, value.data, value.size);
}

/* False if the format, the children and the dictionary do not go together. */
static bool classify(fdl_arrow_type *type, const struct ArrowSchema *given)
{
    const struct format *format = find_format(given->format);
    type->layout = given->dictionary ? FDL_ARROW_DICTIONARY : format->layout;
    type->dtype = format->dtype;
    type->large = format->large;
    if (given->dictionary) {
        type->child_count = 1;
        return format->layout == FDL_ARROW_NUMBERS && fdl_dtype_is_integer(format->dtype);
    }
    if ((type->layout == FDL_ARROW_FIXED_STRINGS || type->layout == FDL_ARROW_FIXED_LIST) &&
        !(fdl_parse_int(given->format + strlen(format->start), &type->width) && type->width >= 0 &&
          type->width <= INT32_MAX))
        return false;
    if (type->layout == FDL_ARROW_STRUCT)
        type->child_count = given->n_children;
    else if (type->layout == FDL_ARROW_LIST || type->layout == FDL_ARROW_FIXED_LIST)
        type->child_count = 1;
    else
        return true;
    return given->n_children == type->child_count &&
           (given->n_children == 0 || (given->n_children > 0 && given->children));
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static fdl_status read_type(fdl_arrow_type *type, const struct ArrowSchema *given, int depth,
                            fdl_arena *arena, fdl_error *error)
{
    if (!given || !given->format || depth > MAX_TYPE_DEPTH)
        return fdl_fail(error, FDL_ERROR_DATA, "the schema lacks a type, or is nested too deeply");
    type->name = fdl_arena_text(arena, given->name ? given->name : "");
    type->format = fdl_arena_text(arena, given->format);
    type->extension = copy_value(arena, given->metadata, "ARROW:extension:name");
    type->parameters = copy_value(arena, given->metadata, "ARROW:extension:metadata");
    if (!type->name || !type->format || !type->extension || !type->parameters)
        return fdl_fail_memory(error);
    if (!classify(type, given))
        return fdl_fail(error, FDL_ERROR_DATA, "the schema's '%s' is no valid type of format '%s'",
                        type->name, type->format);

    fdl_arrow_type *children = fdl_arena_zeroed(arena, (size_t)type->child_count, sizeof *children);
    if (!children)
        return fdl_fail_memory(error);
    type->children = children;
    for (int64_t i = 0; i < type->child_count; i++) {
        children[i].parent = type;
        children[i].place = i;
        FDL_TRY(read_type(&children[i], given->dictionary ? given->dictionary : given->children[i],
                          depth + 1, arena, error));
    }
    return FDL_OK;
}

static fdl_status read_features(fdl_arrow_schema *schema, fdl_string text, fdl_error *error)
{
    json_t *metadata = NULL;
    const fdl_status status = fdl_json_parse(text.data, text.size, &metadata, error);
    if (status != FDL_OK)
        return fdl_fail_within(error, status, "the schema's metadata 'huggingface': ");
    schema->features = json_incref(json_object_get(json_object_get(metadata, "info"), "features"));
    json_decref(metadata);
    return FDL_OK;
}

fdl_status fdl_arrow_schema_read(fdl_arrow_schema *schema, const struct ArrowSchema *given,
                                 fdl_error *error)
{
    FDL_TRY(read_type(&schema->root, given, 0, &schema->arena, error));
    if (schema->root.layout != FDL_ARROW_STRUCT)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the stream holds arrays of %s, not record batches; make a table of it",
                        fdl_arrow_type_name(&schema->root));
    const fdl_string text = look_up(given->metadata, "huggingface");
    return text.size > 0 ? read_features(schema, text, error) : FDL_OK;
}

void fdl_arrow_schema_free(fdl_arrow_schema *schema)
{
    json_decref(schema->features);
    fdl_arena_free(&schema->arena);
    *schema = (fdl_arrow_schema){0};
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static bool is_same(const fdl_arrow_type *a, const fdl_arrow_type *b)
{
    bool same = strcmp(a->name, b->name) == 0 && strcmp(a->format, b->format) == 0 &&
                strcmp(a->extension, b->extension) == 0 &&
                strcmp(a->parameters, b->parameters) == 0 && a->child_count == b->child_count;
    for (int64_t i = 0; same && i < a->child_count; i++)
        same = is_same(&a->children[i], &b->children[i]);
    return same;
}

/* The search starts at `*next`, because fields usually keep their order. */
static fdl_arrow_type *find_field(const fdl_arrow_type *root, const char *name, int64_t *next)
{
    for (int64_t left = root->child_count; left > 0; left--) {
        fdl_arrow_type *field = &root->children[(*next)++ % root->child_count];
        if (strcmp(field->name, name) == 0)
            return field;
    }
    return NULL;
}

fdl_status fdl_arrow_schema_follow(fdl_arrow_schema *first, const fdl_arrow_schema *later,
                                   fdl_arrow_fields fields, fdl_error *error)
{
    const fdl_arrow_type *before = &first->root, *after = &later->root;
    const bool has_all = fields.count == 0;
    if (has_all && before->child_count != after->child_count)
        return fdl_fail(error, FDL_ERROR_USAGE, "the schema has changed in its number of columns");
    int64_t next_before = 0, next_after = 0;
    for (int64_t i = 0; i < (has_all ? before->child_count : fields.count); i++) {
        fdl_arrow_type *own =
            has_all ? &before->children[i] : find_field(before, fields.names[i], &next_before);
        const fdl_arrow_type *given =
            has_all ? &after->children[i] : find_field(after, own->name, &next_after);
        if (!given || !is_same(own, given))
            return fdl_fail(error, FDL_ERROR_USAGE, "the schema has changed at column '%s'",
                            own->name);
        own->place = given->place;
    }
    /* A producer may lose the table's metadata when it leaves out fields. */
    if ((has_all || later->features) && first->features != later->features &&
        !json_equal(first->features, later->features))
        return fdl_fail(error, FDL_ERROR_USAGE, "the schema has changed in its features");
    return FDL_OK;
}

/* The first buffer is always the validity bitmap, which an array without nulls may leave out. */
static bool has_buffers(const fdl_arrow_type *type, const struct ArrowArray *array)
{
    const bool has_values =
        type->layout != FDL_ARROW_STRUCT && type->layout != FDL_ARROW_FIXED_LIST;
    const bool has_bytes =
        type->layout == FDL_ARROW_STRINGS || type->layout == FDL_ARROW_STRING_VIEWS;
    if (array->n_buffers < 1 + has_values + has_bytes || !array->buffers)
        return false;
    const bool empty =
        array->length == 0 || (type->layout == FDL_ARROW_FIXED_STRINGS && type->width == 0);
    return (array->null_count <= 0 || array->buffers[0]) &&
           (!has_values || empty || array->buffers[1]);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static bool matches_type(const fdl_arrow_type *type, const struct ArrowArray *array,
                         const fdl_arrow_type **column)
{
    if (!array || array->length < 0 || array->offset < 0 ||
        array->offset > INT64_MAX - array->length)
        return false;
    if (type->layout == FDL_ARROW_UNREADABLE || type->layout == FDL_ARROW_NULLS)
        return true;
    if (!has_buffers(type, array))
        return false;
    if (type->layout == FDL_ARROW_DICTIONARY)
        return matches_type(type->children, array->dictionary, column);
    bool valid = !array->dictionary && array->n_children == type->child_count &&
                 (array->children || array->n_children == 0);
    for (int64_t i = 0; valid && i < type->child_count; i++) {
        valid = matches_type(&type->children[i], array->children[i], column);
        *column = &type->children[i];
    }
    return valid;
}

fdl_status fdl_arrow_schema_check(const fdl_arrow_schema *schema, const struct ArrowArray *batch,
                                  fdl_error *error)
{
    const fdl_arrow_type *column = NULL;
    if (matches_type(&schema->root, batch, &column))
        return FDL_OK;
    fdl_error_set(error, "a record batch does not have the layout of the schema");
    if (column)
        fdl_error_append(error, " in column '%s'", column->name);
    return FDL_ERROR_DATA;
}
