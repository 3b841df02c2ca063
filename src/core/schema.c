#include "core/schema.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/suggest.h"

enum {
    SPARE_IDS = 4,
};

static void index_names(fdl_schema *schema)
{
    fdl_name_index_clear(&schema->names);
    for (int i = 0; i < schema->count; i++)
        fdl_name_index_add(&schema->names, fdl_schema_at(schema, i)->column.name, schema->ids[i]);
}

static bool move_arrays(fdl_schema *schema, int capacity, fdl_arena *arena)
{
    fdl_field *fields = fdl_arena_zeroed(arena, (size_t)capacity, sizeof *fields);
    int *ids = fdl_arena_zeroed(arena, (size_t)capacity, sizeof *ids);
    if (!fields || !ids || !fdl_name_index_init(&schema->names, capacity, arena))
        return false;
    for (int id = 0; id < schema->id_count; id++)
        fields[id] = schema->fields[id];
    for (int i = 0; i < schema->count; i++)
        ids[i] = schema->ids[i];
    schema->fields = fields;
    schema->ids = ids;
    schema->capacity = capacity;
    index_names(schema);
    return true;
}

bool fdl_schema_detach(fdl_schema *schema, int id_count, fdl_arena *arena)
{
    id_count = FDL_MAX(id_count, schema->id_count);
    if (!move_arrays(schema, id_count + SPARE_IDS, arena))
        return false;
    schema->id_count = id_count;
    return true;
}

static void drop_all(fdl_schema *schema)
{
    for (; schema->count > 0; schema->count--)
        schema->fields[schema->ids[schema->count - 1]].column.name = NULL;
    index_names(schema);
}

fdl_status fdl_schema_keep(fdl_schema *schema, fdl_arena *arena, const int *ids, int count,
                           fdl_error *error)
{
    const char **names = fdl_arena_zeroed(arena, (size_t)count, sizeof *names);
    if (!names)
        return fdl_fail_memory(error);
    for (int i = 0; i < count; i++)
        names[i] = schema->fields[ids[i]].column.name;
    drop_all(schema);
    for (int i = 0; i < count; i++) {
        if (!fdl_name_index_add(&schema->names, names[i], ids[i]))
            return fdl_fail(error, FDL_ERROR_USAGE, "columns lists '%s' twice", names[i]);
        schema->fields[ids[i]].column.name = names[i];
        schema->ids[schema->count++] = ids[i];
    }
    return FDL_OK;
}

void fdl_schema_rename(fdl_schema *schema, int id, const char *name)
{
    schema->fields[id].column.name = name;
    index_names(schema);
}

int fdl_schema_position(const fdl_schema *schema, int id)
{
    int position = 0;
    while (schema->ids[position] != id)
        position++;
    return position;
}

int fdl_schema_find(const fdl_schema *schema, const char *name)
{
    return (int)fdl_name_index_find(&schema->names, name);
}

fdl_status fdl_schema_require(const fdl_schema *schema, const char *name, int *id, fdl_error *error)
{
    *id = fdl_schema_find(schema, name);
    if (*id >= 0)
        return FDL_OK;
    fdl_suggestion suggestion = {name};
    for (int i = 0; i < schema->count; i++)
        fdl_suggestion_offer(&suggestion, fdl_schema_at(schema, i)->column.name);
    fdl_fail(error, FDL_ERROR_USAGE, "there is no column '%s'", name);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_USAGE;
}

static fdl_status check_column(const fdl_column *column, fdl_error *error)
{
    if (!column->name || !column->name[0])
        return fdl_fail(error, FDL_ERROR_USAGE, "a column has no name");
    if (!fdl_dtype_name(column->dtype))
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' has no valid dtype", column->name);
    if (column->ndim < 0 || column->ndim > FDL_MAX_DIMS)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' would have %d dimensions; the limit is %d", column->name,
                        column->ndim, FDL_MAX_DIMS);
    int64_t known[FDL_MAX_DIMS];
    for (int i = 0; i < column->ndim; i++)
        known[i] = column->shape[i] == FDL_VARIES ? 1 : column->shape[i];
    if (!fdl_shape_size(column->dtype, column->ndim, known, &(size_t){0}))
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' cannot be %s", column->name,
                        fdl_column_type_text(column).text);
    return FDL_OK;
}

/* The names lie side by side, since an arena would pad each to a cache line. */
static const char **copy_classes(const fdl_column *from, fdl_arena *arena)
{
    const char **classes = fdl_arena_zeroed(arena, (size_t)from->class_count, sizeof *classes);
    size_t size = 0;
    for (int64_t i = 0; classes && i < from->class_count; i++) {
        classes[i] = from->classes[i] ? from->classes[i] : "";
        size += strlen(classes[i]) + 1;
    }
    char *text = classes ? fdl_arena_alloc(arena, size) : NULL;
    if (!text)
        return NULL;
    for (int64_t i = 0; i < from->class_count; i++) {
        const char *name = classes[i];
        classes[i] = text;
        text = stpcpy(text, name) + 1;
    }
    return classes;
}

fdl_status fdl_column_copy(fdl_column *to, const fdl_column *from, fdl_arena *arena,
                           fdl_error *error)
{
    FDL_TRY(check_column(from, error));
    *to = *from;
    for (int i = to->ndim; i < FDL_MAX_DIMS; i++)
        to->shape[i] = 0; /* values start from these, and the first may count sidecars */
    to->name = fdl_arena_text(arena, from->name);
    if (!to->name)
        return fdl_fail_memory(error);
    if (from->classes && !(to->classes = copy_classes(from, arena)))
        return fdl_fail_memory(error);
    return FDL_OK;
}

fdl_status fdl_schema_put(fdl_schema *schema, fdl_arena *arena, const fdl_column *column, int *id,
                          fdl_error *error)
{
    fdl_field field = {0};
    FDL_TRY(fdl_column_copy(&field.column, column, arena, error));
    field.fixed = !fdl_dtype_is_string(column->dtype) &&
                  fdl_shape_size(column->dtype, column->ndim, column->shape, &field.size);
    *id = fdl_schema_find(schema, column->name);
    if (*id < 0) {
        if (schema->id_count == schema->capacity &&
            !move_arrays(schema, 2 * schema->capacity + SPARE_IDS, arena))
            return fdl_fail_memory(error);
        *id = schema->ids[schema->count++] = schema->id_count++;
        fdl_name_index_add(&schema->names, field.column.name, *id);
    } else if (schema->fields[*id].column.ndim == column->ndim) {
        field.lengths = schema->fields[*id].lengths;
    }
    schema->fields[*id] = field;
    return FDL_OK;
}
