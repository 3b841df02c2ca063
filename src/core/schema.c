#include "core/schema.h"

#include <string.h>

#include "core/error.h"
#include "core/suggest.h"

bool fdl_schema_detach(fdl_schema *schema, fdl_arena *arena)
{
    const int capacity = 2 * schema->id_count + 4;
    fdl_field *fields = fdl_arena_zeroed(arena, (size_t)capacity, sizeof *fields);
    int *ids = fdl_arena_zeroed(arena, (size_t)capacity, sizeof *ids);
    if (!fields || !ids)
        return false;
    for (int id = 0; id < schema->id_count; id++)
        fields[id] = schema->fields[id];
    for (int i = 0; i < schema->count; i++)
        ids[i] = schema->ids[i];
    schema->fields = fields;
    schema->ids = ids;
    schema->capacity = capacity;
    return true;
}

void fdl_schema_clear(fdl_schema *schema)
{
    for (; schema->count > 0; schema->count--)
        schema->fields[schema->ids[schema->count - 1]].column.name = NULL;
}

int fdl_schema_find(const fdl_schema *schema, const char *name)
{
    for (int i = 0; i < schema->count; i++) {
        if (strcmp(fdl_schema_at(schema, i)->column.name, name) == 0)
            return schema->ids[i];
    }
    return -1;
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

fdl_status fdl_column_copy(fdl_column *to, const fdl_column *from, fdl_arena *arena,
                           fdl_error *error)
{
    FDL_TRY(check_column(from, error));
    *to = *from;
    for (int i = to->ndim; i < FDL_MAX_DIMS; i++)
        to->shape[i] = 0; /* values start from these, and the first may count annexes */
    to->name = fdl_arena_text(arena, from->name);
    if (!to->name)
        return fdl_fail_memory(error);
    if (!from->classes)
        return FDL_OK;
    const char **classes = fdl_arena_zeroed(arena, (size_t)from->class_count, sizeof *classes);
    for (int64_t i = 0; classes && i < from->class_count; i++) {
        const char *name = from->classes[i];
        classes[i] = name && name[0] ? fdl_arena_text(arena, name) : "";
        if (!classes[i])
            classes = NULL;
    }
    to->classes = classes;
    return classes ? FDL_OK : fdl_fail_memory(error);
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
        if (schema->id_count == schema->capacity && !fdl_schema_detach(schema, arena))
            return fdl_fail_memory(error);
        *id = schema->ids[schema->count++] = schema->id_count++;
    }
    schema->fields[*id] = field;
    return FDL_OK;
}
