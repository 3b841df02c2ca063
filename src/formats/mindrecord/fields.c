#include "formats/mindrecord/fields.h"

#include <endian.h>
#include <inttypes.h>
#include <msgpack.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/schema.h"
#include "io/json.h"

enum {
    MAX_FIELDS = 4096,

    /* MessagePack's type bytes for maps. The type bytes for lists have neighbouring values. */
    FIXED_MAP = 0x80,
    LONG_MAP = 0xde,
};

static bool read_column(const json_t *description, fdl_column *column)
{
    static const fdl_dtype dtypes[] = {FDL_INT32,   FDL_INT64, FDL_FLOAT32,
                                       FDL_FLOAT64, FDL_BYTES, FDL_TEXT};
    const char *type = json_string_value(json_object_get(description, "type"));
    const json_t *shape = json_object_get(description, "shape");
    if (!type || json_array_size(shape) > FDL_MAX_DIMS)
        return false;
    for (column->ndim = 0; column->ndim < (int)json_array_size(shape); column->ndim++) {
        const json_int_t length = json_integer_value(json_array_get(shape, (size_t)column->ndim));
        if (length < FDL_VARIES || length == 0 || length > INT32_MAX)
            return false;
        column->shape[column->ndim] = length;
    }
    for (size_t i = 0; i < FDL_LENGTH(dtypes); i++) {
        column->dtype = dtypes[i];
        if (strcmp(type, dtypes[i] == FDL_TEXT ? "string" : fdl_dtype_name(dtypes[i])) == 0)
            return fdl_column_varying(column) <= 1 && (!shape || !fdl_dtype_is_string(dtypes[i]));
    }
    return false;
}

int fdl_mindrecord_find_name(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *listed = json_string_value(json_array_get(names, i));
        if (listed && strcmp(listed, name) == 0)
            return (int)i;
    }
    return -1;
}

static fdl_status read_fields(json_t *whole, fdl_arena *arena, fdl_mindrecord_schema *schema,
                              fdl_error *error)
{
    json_t *fields = json_object_get(whole, "schema"), *description = NULL;
    const json_t *blobs = json_object_get(whole, "blob_fields");
    if (json_object_size(fields) == 0 || json_object_size(fields) > MAX_FIELDS)
        return fdl_fail(error, FDL_ERROR_DATA, "its schema does not have 1 to %d fields",
                        MAX_FIELDS);
    *schema = (fdl_mindrecord_schema){
        fdl_arena_zeroed(arena, json_object_size(fields), sizeof(fdl_mindrecord_field)),
        .blob_count = (int)json_array_size(blobs)};
    if (!schema->fields)
        return fdl_fail_memory(error);
    const char *name = NULL;
    json_object_foreach(fields, name, description)
    {
        fdl_mindrecord_field *field = &schema->fields[schema->count++];
        *field = (fdl_mindrecord_field){{fdl_arena_text(arena, name)},
                                        fdl_mindrecord_find_name(blobs, name)};
        if (!field->column.name)
            return fdl_fail_memory(error);
        if (!read_column(description, &field->column) ||
            (field->blob >= 0) != (field->column.ndim > 0 || field->column.dtype == FDL_BYTES))
            return fdl_fail(error, FDL_ERROR_DATA,
                            "its field '%s' has no type and shape that are known", name);
    }
    return FDL_OK;
}

fdl_status fdl_mindrecord_schema_parse(const char *json, fdl_arena *arena,
                                       fdl_mindrecord_schema *schema, fdl_error *error)
{
    json_t *whole = NULL;
    FDL_TRY(fdl_json_parse(json, strlen(json), &whole, error));
    const fdl_status status = read_fields(whole, arena, schema, error);
    json_decref(whole);
    return status;
}

static fdl_status fail_field(const fdl_column *column, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "its field '%s' is damaged, or is not %s", column->name,
                    fdl_column_type_text(column).text);
}

static fdl_status copy_string(fdl_string string, fdl_arena *arena, fdl_tensor *value,
                              fdl_error *error)
{
    string.data = fdl_arena_copy(arena, string.size > 0 ? string.data : "", string.size);
    value->data = fdl_arena_copy(arena, &string, sizeof string);
    return string.data && value->data ? FDL_OK : fdl_fail_memory(error);
}

/* Returns false if the dtype cannot hold the number. */
static bool store_integer(int64_t number, fdl_dtype dtype, void *elements, size_t index)
{
    if (dtype == FDL_INT64)
        ((int64_t *)elements)[index] = number;
    else
        ((int32_t *)elements)[index] = (int32_t)number;
    return dtype == FDL_INT64 || number == (int32_t)number;
}

static bool store_number(const msgpack_object *stored, fdl_dtype dtype, void *element)
{
    const bool whole =
        stored->type == MSGPACK_OBJECT_NEGATIVE_INTEGER ||
        (stored->type == MSGPACK_OBJECT_POSITIVE_INTEGER && stored->via.u64 <= INT64_MAX);
    if (fdl_dtype_is_integer(dtype))
        return whole && store_integer(stored->via.i64, dtype, element, 0);
    if (!whole && stored->type != MSGPACK_OBJECT_FLOAT32 && stored->type != MSGPACK_OBJECT_FLOAT64)
        return false;
    const double number = whole ? (double)stored->via.i64 : stored->via.f64;
    return fdl_numbers_store(dtype, &number, element, 1) == 1;
}

/* Lists and maps are refused, because a damaged length could make msgpack allocate a huge amount of
 * memory. */
static bool next_scalar(fdl_string raw, size_t *offset, msgpack_object *object)
{
    const uint8_t tag = *offset < raw.size ? (uint8_t)raw.data[*offset] : FIXED_MAP;
    if ((tag & ~0x1f) == FIXED_MAP || (tag & ~3) == (LONG_MAP & ~3))
        return false;
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    const bool valid =
        msgpack_unpack_next(&unpacked, raw.data, raw.size, offset) == MSGPACK_UNPACK_SUCCESS;
    *object = unpacked.data; /* a string points into `raw` */
    msgpack_unpacked_destroy(&unpacked);
    return valid;
}

/* The raw record is a single MessagePack map. */
static bool find_in_raw(fdl_string raw, const char *name, msgpack_object *found)
{
    size_t offset = (uint8_t)raw.data[0] == LONG_MAP ? 3 : 1;
    for (msgpack_object key; next_scalar(raw, &offset, &key) && next_scalar(raw, &offset, found);) {
        if (key.type == MSGPACK_OBJECT_STR && key.via.str.size == strlen(name) &&
            memcmp(key.via.str.ptr, name, key.via.str.size) == 0)
            return true;
    }
    return false;
}

static fdl_status read_raw_field(fdl_string raw, const fdl_column *column, fdl_arena *arena,
                                 fdl_tensor *value, fdl_error *error)
{
    msgpack_object stored;
    if (!find_in_raw(raw, column->name, &stored) ||
        (column->dtype == FDL_TEXT) != (stored.type == MSGPACK_OBJECT_STR))
        return fail_field(column, error);
    if (column->dtype == FDL_TEXT)
        return copy_string((fdl_string){stored.via.str.ptr, stored.via.str.size}, arena, value,
                           error);
    if (!(value->data = fdl_arena_alloc(arena, sizeof(int64_t))))
        return fdl_fail_memory(error);
    return store_number(&stored, column->dtype, value->data) ? FDL_OK : fail_field(column, error);
}

/* If the blob holds several fields, each is preceded by its length in big-endian order. */
static bool find_in_blob(fdl_string blob, int count, int wanted, fdl_string *found)
{
    *found = blob;
    for (int i = 0; count > 1 && i <= wanted; i++) {
        uint64_t size = 0;
        if (blob.size < sizeof size)
            return false;
        memcpy(&size, blob.data, sizeof size);
        *found = (fdl_string){blob.data + sizeof size, be64toh(size)};
        if (found->size > blob.size - sizeof size)
            return false;
        blob = (fdl_string){found->data + found->size, blob.size - sizeof size - found->size};
    }
    return true;
}

/* A packed array is a big-endian count, then two bits for the width of each value, and then the
 * values. */
static fdl_status unpack_integers(fdl_string *array, const fdl_column *column, fdl_arena *arena,
                                  fdl_error *error)
{
    uint32_t count = 0;
    if (array->size >= sizeof count)
        memcpy(&count, array->data, sizeof count);
    count = be32toh(count);
    size_t at = sizeof count + FDL_DIVIDE_UP((size_t)count, 4);
    if (at + count > array->size)
        return fail_field(column, error);
    const uint8_t *widths = (const uint8_t *)array->data + sizeof count;
    char *elements = fdl_arena_alloc(arena, count * fdl_dtype_size(column->dtype));
    if (!elements)
        return fdl_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        const size_t width = (size_t)1 << (widths[i / 4] >> (6 - 2 * (i % 4)) & 3);
        if (width > array->size - at)
            return fail_field(column, error);
        int64_t number = array->data[at + width - 1] & 0x80 ? -1 : 0;
        memcpy(&number, array->data + at, width);
        at += width;
        if (!store_integer(number, column->dtype, elements, i))
            return fail_field(column, error);
    }
    if (at != array->size)
        return fail_field(column, error);
    *array = (fdl_string){elements, count * fdl_dtype_size(column->dtype)};
    return FDL_OK;
}

static bool fit_shape(const fdl_column *column, size_t size, int64_t *shape)
{
    size_t step = 0;
    for (int i = 0; i < column->ndim; i++)
        shape[i] = column->shape[i] == FDL_VARIES ? 1 : column->shape[i];
    if (!fdl_shape_size(column->dtype, column->ndim, shape, &step))
        return false;
    for (int i = 0; i < column->ndim; i++)
        shape[i] = column->shape[i] == FDL_VARIES ? (int64_t)(size / step) : shape[i];
    return fdl_column_varying(column) > 0 ? size % step == 0 : size == step;
}

fdl_status fdl_mindrecord_row_take(const fdl_mindrecord_row *row,
                                   const fdl_mindrecord_schema *schema,
                                   const fdl_mindrecord_field *field, fdl_arena *arena,
                                   fdl_tensor *value, fdl_error *error)
{
    const fdl_column *column = &field->column;
    if (field->blob < 0)
        return read_raw_field(row->raw, column, arena, value, error);
    fdl_string stored;
    if (!find_in_blob(row->blob, schema->blob_count, field->blob, &stored))
        return fail_field(column, error);
    if (column->dtype == FDL_BYTES)
        return copy_string(stored, arena, value, error);
    if (row->packs_integers && fdl_dtype_is_integer(column->dtype))
        FDL_TRY(unpack_integers(&stored, column, arena, error));
    else if (!(stored.data = fdl_arena_copy(arena, stored.data, stored.size))) /* to align it */
        return fdl_fail_memory(error);
    value->data = (void *)stored.data;
    return fit_shape(column, stored.size, value->shape) ? FDL_OK : fail_field(column, error);
}
