#include "formats/arrow/columns.h"

#include <fnmatch.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/name_index.h"
#include "core/suggest.h"
#include "core/tensor.h"
#include "core/text.h"
#include "io/json.h"

/* A column, or a struct whose fields follow it up to `end`. */
typedef struct field {
    const char *name; /* prefixed with the names of the structs above it */
    const fdl_arrow_type *type;
    const json_t *feature; /* may be NULL */
    struct field *end;
    struct field *next_same_name; /* NULL unless a later field has the same name */
    bool is_chosen;
} field;

static const fdl_arrow_type *values_of(const fdl_arrow_type *type)
{
    return type->layout == FDL_ARROW_DICTIONARY ? type->children : type;
}

static const fdl_arrow_type *find_string(const fdl_arrow_type *parent, const char *name,
                                         fdl_dtype dtype)
{
    for (int64_t i = 0; i < parent->child_count; i++) {
        const fdl_arrow_type *child = &parent->children[i];
        if (strcmp(child->name, name) == 0 &&
            (values_of(child)->dtype == dtype || child->layout == FDL_ARROW_NULLS))
            return child;
    }
    return NULL;
}

/* Hugging Face's images, sounds and other files. */
static bool is_file(const fdl_arrow_type *type)
{
    return type->layout == FDL_ARROW_STRUCT && type->child_count == 2 &&
           find_string(type, "bytes", FDL_BYTES) && find_string(type, "path", FDL_TEXT);
}

static bool has_fields(const fdl_arrow_type *type)
{
    return type->layout == FDL_ARROW_STRUCT && !is_file(type);
}

/* The Hugging Face feature of the innermost items. A list's feature is written as [item], or as an
 * object with a "_type". An object without "_type" is a struct, which may well have a field named
 * "feature". */
static const json_t *item_feature(const json_t *feature)
{
    for (;;) {
        const json_t *item = json_is_string(json_object_get(feature, "_type"))
                                 ? json_object_get(feature, "feature")
                                 : json_array_get(feature, 0);
        if (!item)
            return feature;
        feature = item;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the schema */
static size_t count_fields(const fdl_arrow_type *parent)
{
    size_t count = (size_t)parent->child_count;
    for (int64_t i = 0; i < parent->child_count; i++)
        count += has_fields(&parent->children[i]) ? count_fields(&parent->children[i]) : 0;
    return count;
}

/* Writes the fields below `parent` from `next` on. Returns the end of what was written, or NULL
 * when out of memory. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the schema */
static field *list_fields(const field *parent, field *next, fdl_arena *arena)
{
    for (int64_t i = 0; next && i < parent->type->child_count; i++) {
        const fdl_arrow_type *type = &parent->type->children[i];
        fdl_text name;
        fdl_text_set(&name, "%s%s%s", parent->name, parent->name[0] ? "." : "", type->name);
        field *own = next++;
        *own = (field){fdl_arena_text(arena, name.chars), type,
                       item_feature(json_object_get(parent->feature, type->name))};
        if (!own->name)
            return NULL;
        own->end = next = has_fields(type) ? list_fields(own, next, arena) : next;
    }
    return next;
}

static fdl_status refuse_parameters(const fdl_arrow_type *type, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_USAGE, "is a %s with the invalid parameters '%.200s'",
                    type->extension, type->parameters);
}

static fdl_status add_dimension(fdl_arrow_column *self, int64_t length, fdl_error *error)
{
    if (self->column.ndim == FDL_MAX_DIMS)
        return fdl_fail(error, FDL_ERROR_USAGE, "has more than %d dimensions", FDL_MAX_DIMS);
    self->order[self->column.ndim] = self->column.ndim;
    self->stored_shape[self->column.ndim++] = length;
    return FDL_OK;
}

static fdl_status add_list(fdl_arrow_column *self, int64_t length, fdl_error *error)
{
    FDL_TRY(add_dimension(self, length, error));
    self->lists[self->list_count++] = (struct fdl_arrow_list){length, 1};
    return FDL_OK;
}

/* -1 unless it is a whole number from 0 up. */
static int64_t count_at(const json_t *array, size_t index)
{
    const json_t *value = json_array_get(array, index);
    return json_is_integer(value) ? FDL_MAX(json_integer_value(value), -1) : -1;
}

/* One fixed-size list, whose parameters are {"shape": [...], "permutation": [...]}. */
static fdl_status add_tensor(fdl_arrow_column *self, const fdl_arrow_type *type,
                             const json_t *parameters, fdl_error *error)
{
    const json_t *shape = json_object_get(parameters, "shape");
    const json_t *permutation = json_object_get(parameters, "permutation");
    const int first = self->column.ndim, ndim = (int)json_array_size(shape);
    int64_t product = 1;
    unsigned seen = 0;
    for (int i = 0; i < ndim; i++) {
        const int64_t length = count_at(shape, (size_t)i);
        const int64_t from = json_is_array(permutation) ? count_at(permutation, (size_t)i) : i;
        if (length < 0 || __builtin_mul_overflow(product, length, &product) || from < 0 ||
            from >= ndim)
            return refuse_parameters(type, error);
        FDL_TRY(add_dimension(self, length, error));
        seen |= 1U << FDL_MIN(from, FDL_MAX_DIMS);
        self->order[first + i] = first + (int)from;
        self->permuted |= from != i;
    }
    if (ndim == 0 || product != type->width || seen != (1U << ndim) - 1)
        return refuse_parameters(type, error);
    self->lists[self->list_count++] = (struct fdl_arrow_list){product, ndim};
    return FDL_OK;
}

static bool is_list(const fdl_arrow_type *type)
{
    return type->layout == FDL_ARROW_LIST || type->layout == FDL_ARROW_FIXED_LIST;
}

/* Hugging Face's Array2D to Array5D: plain lists, whose parameters are [shape, dtype]. */
static fdl_status add_array(fdl_arrow_column *self, const fdl_arrow_type *type,
                            const json_t *parameters, fdl_error *error)
{
    const json_t *shape = json_array_get(parameters, 0);
    const fdl_arrow_type *list = type;
    for (size_t i = 0; i < json_array_size(shape); i++, list = list->children) {
        if (list->layout != FDL_ARROW_LIST)
            return refuse_parameters(type, error);
        const int64_t length = count_at(shape, i);
        FDL_TRY(add_list(self, length < 0 ? FDL_VARIES : length, error));
    }
    return list == type ? refuse_parameters(type, error) : FDL_OK;
}

/* Adds this list, and any below it that its extension describes. */
static fdl_status add_lists(fdl_arrow_column *self, const fdl_arrow_type *type, fdl_error *error)
{
    const bool fixed = type->layout == FDL_ARROW_FIXED_LIST;
    const char *known = fixed ? "arrow.fixed_shape_tensor" : "datasets.*.Array[2-5]DExtensionType";
    if (fnmatch(known, type->extension, 0) != 0)
        return add_list(self, fixed ? type->width : FDL_VARIES, error);

    json_t *parameters = NULL;
    if (fdl_json_parse(type->parameters, strlen(type->parameters), &parameters, NULL) ==
        FDL_ERROR_SYSTEM)
        return fdl_fail_memory(error);
    const fdl_status status = (fixed ? add_tensor : add_array)(self, type, parameters, error);
    json_decref(parameters);
    return status;
}

static bool is_element(const fdl_arrow_type *type)
{
    return type->layout >= FDL_ARROW_NUMBERS && type->layout <= FDL_ARROW_FIXED_STRINGS;
}

static fdl_status refuse_type(const fdl_arrow_type *type, const fdl_arrow_type *element,
                              fdl_error *error)
{
    fdl_error_set(error, "has the type ");
    for (; type != element; type = type->children)
        fdl_error_append(error, "%s of ", fdl_arrow_type_name(type));
    fdl_error_append(error, "%s (format '%s'), which cannot be read", fdl_arrow_type_name(element),
                     element->format);
    return FDL_ERROR_USAGE;
}

static fdl_status find_type(fdl_arrow_column *self, fdl_error *error)
{
    const fdl_arrow_type *type = self->type;
    if (is_file(type)) {
        self->bytes = find_string(type, "bytes", FDL_BYTES);
        self->path = find_string(type, "path", FDL_TEXT);
        self->column.dtype = FDL_BYTES;
        return FDL_OK;
    }
    for (int depth = 0; is_list(type); depth++, type = type->children) {
        if (depth == self->list_count)
            FDL_TRY(add_lists(self, type, error));
    }
    type = values_of(type);
    if (!is_element(type))
        return refuse_type(self->type, type, error);
    self->column.dtype = type->dtype;
    for (int i = 0; i < self->column.ndim; i++)
        self->column.shape[i] = self->stored_shape[self->order[i]];
    return FDL_OK;
}

static fdl_status find_classes(fdl_column *column, const json_t *feature, fdl_arena *arena,
                               fdl_error *error)
{
    const char *kind = json_string_value(json_object_get(feature, "_type"));
    const json_t *names = json_object_get(feature, "names");
    const size_t count = json_array_size(names);
    if (!kind || strcmp(kind, "ClassLabel") != 0 || count == 0 ||
        !fdl_dtype_is_integer(column->dtype))
        return FDL_OK;
    const char **classes = fdl_arena_zeroed(arena, count, sizeof *classes);
    if (!classes)
        return fdl_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        classes[i] = json_string_value(json_array_get(names, i));
    column->classes = classes;
    column->class_count = (int64_t)count;
    return FDL_OK;
}

/* Adds the fields that are columns, unless they have been added already. */
static fdl_status add_columns(fdl_arrow_columns *columns, field *first, const field *end,
                              fdl_arena *arena, fdl_error *error)
{
    for (field *each = first; each < end; each++) {
        if (has_fields(each->type) || each->is_chosen)
            continue;
        each->is_chosen = true;
        fdl_arrow_column *column = &columns->at[columns->count++];
        *column = (fdl_arrow_column){{each->name}, each->type};
        const fdl_status status = find_type(column, error);
        if (status != FDL_OK) {
            fdl_error_append(error, "; convert it, or list the others in `columns`");
            return fdl_fail_within(error, status, "column '%s' ", each->name);
        }
        FDL_TRY(find_classes(&column->column, each->feature, arena, error));
    }
    return FDL_OK;
}

static fdl_status refuse_name(const field *first, const field *end, const char *name,
                              fdl_error *error)
{
    fdl_suggestion suggestion = {name};
    for (const field *each = first; each < end; each++) {
        if (!has_fields(each->type) ||
            !strchr(name, '.')) /* or else a misspelt field's own struct would be suggested */
            fdl_suggestion_offer(&suggestion, each->name);
    }
    fdl_error_set(error, "columns: the table has no column '%s'", name);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_USAGE;
}

/* Arrow allows several fields of one name. The index gives the first, which links to the others. */
static bool index_fields(fdl_name_index *index, field *first, field *end, fdl_arena *arena)
{
    field **last = fdl_arena_zeroed(arena, (size_t)(end - first), sizeof(field *));
    if (!last || !fdl_name_index_init(index, end - first, arena))
        return false;
    for (field *each = first; each < end; each++) {
        fdl_name_index_add(index, each->name, each - first);
        field **before = &last[fdl_name_index_find(index, each->name)];
        if (*before)
            (*before)->next_same_name = each;
        *before = each;
    }
    return true;
}

static fdl_status add_named(fdl_arrow_columns *columns, field *first, field *end,
                            const char *const *names, int name_count, fdl_arena *arena,
                            fdl_error *error)
{
    fdl_name_index index;
    if (!index_fields(&index, first, end, arena))
        return fdl_fail_memory(error);
    for (int i = 0; i < name_count; i++) {
        const int64_t number = fdl_name_index_find(&index, names[i]);
        if (number < 0)
            return refuse_name(first, end, names[i], error);
        for (field *each = &first[number]; each; each = each->next_same_name)
            FDL_TRY(add_columns(columns, each, each->end, arena, error));
    }
    return FDL_OK;
}

fdl_status fdl_arrow_columns_choose(fdl_arrow_columns *columns, fdl_arrow_schema *schema,
                                    const char *const *names, int name_count, fdl_error *error)
{
    fdl_arena *arena = &schema->arena;
    const size_t count = count_fields(&schema->root);
    field *fields = fdl_arena_zeroed(arena, count, sizeof *fields);
    *columns = (fdl_arrow_columns){fdl_arena_zeroed(arena, count, sizeof *columns->at)};
    field *end = list_fields(&(field){"", &schema->root, schema->features}, fields, arena);
    if (!end || !columns->at)
        return fdl_fail_memory(error);
    return name_count > 0 ? add_named(columns, fields, end, names, name_count, arena, error)
                          : add_columns(columns, fields, end, arena, error);
}
