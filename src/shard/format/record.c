#include "shard/format/record.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/schema.h"
#include "shard/format/checksum.h"

static void classify(fdl_stored_column *stored)
{
    const fdl_column *column = &stored->column;
    const bool string = fdl_dtype_is_string(column->dtype);
    stored->part = column->ndim > 0 || column->dtype == FDL_BYTES ? FDL_PART_PAYLOAD
                   : string                                       ? FDL_PART_TEXT
                                                                  : FDL_PART_NUMBERS;
    stored->content = column->class_count == 0 && strcmp(column->name, "label") != 0 &&
                      strcmp(column->name, "path") != 0;
    stored->fixed =
        !string && fdl_shape_size(column->dtype, column->ndim, column->shape, &stored->size);
    stored->alignment = string ? 1 : fdl_dtype_size(column->dtype);
}

static fdl_status check_name(const char *name, fdl_name_index *earlier, fdl_error *error)
{
    if (strcmp(name, "index") == 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "every source gets a column 'index'; store yours under another name");
    if (!fdl_name_index_add(earlier, name, 0))
        return fdl_fail(error, FDL_ERROR_USAGE, "two columns are named '%s'", name);
    return FDL_OK;
}

fdl_status fdl_layout_make(fdl_layout *layout, const fdl_column *columns, int count,
                           fdl_arena *arena, fdl_error *error)
{
    *layout = (fdl_layout){fdl_arena_zeroed(arena, (size_t)count, sizeof *layout->columns), count};
    fdl_name_index names;
    if (!layout->columns || !fdl_name_index_init(&names, count, arena))
        return fdl_fail_memory(error);
    size_t sizes[FDL_PART_COUNT] = {0};
    bool payloads_vary = false;
    for (int i = 0; i < count; i++) {
        fdl_stored_column *stored = &layout->columns[i];
        if (columns[i].class_count < 0)
            return fdl_fail(error, FDL_ERROR_USAGE, "a column has a negative number of classes");
        FDL_TRY(fdl_column_copy(&stored->column, &columns[i], arena, error));
        FDL_TRY(check_name(columns[i].name, &names, error));
        classify(stored);
        if (stored->fixed)
            sizes[stored->part] =
                FDL_ROUND_UP(sizes[stored->part], stored->alignment) + stored->size;
        else
            payloads_vary |= stored->part == FDL_PART_PAYLOAD;
    }
    layout->row_size = sizeof(fdl_row) + FDL_ROUND_UP(sizes[FDL_PART_NUMBERS], FDL_PART_ALIGNMENT);
    if (!payloads_vary)
        layout->payload_stride = FDL_ROUND_UP(sizes[FDL_PART_PAYLOAD], FDL_PART_ALIGNMENT);
    return FDL_OK;
}

uint64_t fdl_row_checksum(const fdl_row *row, size_t row_size, const char *text, uint64_t shard_id,
                          int64_t number)
{
    uint64_t seed = shard_id + (uint64_t)number;
    if (row->text_size > 0)
        seed = XXH3_64bits_withSeed(text, row->text_size, seed);
    const size_t skipped = sizeof row->checksum;
    return XXH3_64bits_withSeed((const char *)row + skipped, row_size - skipped, seed);
}

static fdl_status check_value(const fdl_column *column, const fdl_tensor *value, size_t *size,
                              fdl_error *error)
{
    if (!fdl_dtype_name(value->dtype) || value->ndim < 0 || value->ndim > FDL_MAX_DIMS ||
        !fdl_shape_size(value->dtype, value->ndim, value->shape, size) ||
        value->device != FDL_HOST || (*size > 0 && !value->data))
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is given no valid host tensor",
                        column->name);
    bool fits = value->dtype == column->dtype && value->ndim == column->ndim;
    for (int i = 0; fits && i < column->ndim; i++)
        fits = column->shape[i] == FDL_VARIES || column->shape[i] == value->shape[i];
    if (!fits)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, but is given %s", column->name,
                        fdl_column_type_text(column).text,
                        fdl_type_text(value->dtype, value->ndim, value->shape).text);
    const uint8_t *bytes = value->data;
    for (size_t i = 0; column->dtype == FDL_BOOL && i < *size; i++) {
        if (bytes[i] > 1)
            return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is bool, but is given the byte %d",
                            column->name, bytes[i]);
    }
    return FDL_OK;
}

/* Returns where the elements start for a value at `offset`. Before them come the lengths of the
 * dimensions that vary, and then padding. */
static size_t elements_offset(const fdl_stored_column *stored, size_t offset)
{
    for (int i = 0; i < stored->column.ndim; i++)
        offset += stored->column.shape[i] == FDL_VARIES ? sizeof(int64_t) : 0;
    return (offset + stored->alignment - 1) & -stored->alignment;
}

/* Counting stops above FDL_MAX_RECORD_SIZE, so a larger result only means "too large". */
static size_t strings_size(const fdl_tensor *value)
{
    const fdl_string *strings = value->data;
    size_t size = 0;
    for (int64_t i = fdl_tensor_count(value); i-- > 0 && size <= FDL_MAX_RECORD_SIZE;)
        size += FDL_MIN(strings[i].size, FDL_MAX_RECORD_SIZE) + FDL_STRING_FRAME_SIZE;
    return size;
}

fdl_status fdl_record_measure(const fdl_layout *layout, const fdl_tensor *values,
                              size_t sizes[FDL_PART_COUNT], fdl_error *error)
{
    memset(sizes, 0, FDL_PART_COUNT * sizeof *sizes);
    for (int i = 0; i < layout->count; i++) {
        const fdl_stored_column *stored = &layout->columns[i];
        size_t size = 0;
        FDL_TRY(check_value(&stored->column, &values[i], &size, error));
        if (fdl_dtype_is_string(values[i].dtype))
            size = strings_size(&values[i]);
        sizes[stored->part] = elements_offset(stored, sizes[stored->part]) + size;
        if (sizes[FDL_PART_TEXT] + sizes[FDL_PART_PAYLOAD] > FDL_MAX_RECORD_SIZE)
            return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' takes it over the limit of 2 GiB",
                            stored->column.name);
    }
    return FDL_OK;
}

static char *put(char *to, const void *bytes, size_t size)
{
    return size > 0 ? mempcpy(to, bytes, size) : to;
}

static char *put_elements(char *to, const fdl_tensor *value)
{
    if (!fdl_dtype_is_string(value->dtype))
        return put(to, value->data, fdl_tensor_size(value));
    const fdl_string *strings = value->data;
    for (int64_t i = 0, count = fdl_tensor_count(value); i < count; i++) {
        to = put(to, &(uint32_t){(uint32_t)strings[i].size}, sizeof(uint32_t));
        to = put(to, strings[i].data, strings[i].size);
        *to++ = '\0';
    }
    return to;
}

/* Only shapes and elements are hashed, so that equal values have equal hashes under any schema. */
static void add_to_hash(uint8_t hash[16], const fdl_tensor *value, fdl_byte_span elements)
{
    const uint64_t seed = XXH3_64bits(value->shape, (size_t)value->ndim * sizeof(int64_t));
    XXH128_canonical_t pair[2];
    memcpy(&pair[0], hash, sizeof pair[0]);
    XXH128_canonicalFromHash(
        &pair[1], XXH3_128bits_withSeed(elements.start, fdl_byte_span_size(elements), seed));
    XXH128_canonicalFromHash(&pair[0], XXH3_128bits(pair, sizeof pair));
    memcpy(hash, &pair[0], sizeof pair[0]);
}

void fdl_record_encode(const fdl_layout *layout, const fdl_tensor *values,
                       char *const parts[FDL_PART_COUNT], uint8_t hash[16])
{
    size_t used[FDL_PART_COUNT] = {0};
    memset(hash, 0, sizeof(XXH128_canonical_t));
    for (int i = 0; i < layout->count; i++) {
        const fdl_stored_column *stored = &layout->columns[i];
        char *part = parts[stored->part], *to = part + used[stored->part];
        char *elements = part + elements_offset(stored, used[stored->part]);
        for (int d = 0; d < values[i].ndim; d++) {
            if (stored->column.shape[d] == FDL_VARIES)
                to = put(to, &values[i].shape[d], sizeof(int64_t));
        }
        memset(to, 0, (size_t)(elements - to));
        to = put_elements(elements, &values[i]);
        used[stored->part] = (size_t)(to - part);
        if (stored->content)
            add_to_hash(hash, &values[i], (fdl_byte_span){elements, to});
    }
}

static const char *consume(fdl_byte_span *part, size_t size)
{
    if (size > fdl_byte_span_size(*part))
        return NULL;
    part->start += size;
    return part->start - size;
}

static bool consume_copy(fdl_byte_span *part, void *to, size_t size)
{
    const char *bytes = consume(part, size);
    return bytes && memcpy(to, bytes, size);
}

static bool consume_shape(fdl_byte_span *part, const fdl_column *column, fdl_tensor *value,
                          size_t *size)
{
    *value = (fdl_tensor){.dtype = column->dtype, .ndim = column->ndim};
    for (int i = 0; i < column->ndim; i++) {
        value->shape[i] = column->shape[i];
        if (column->shape[i] == FDL_VARIES &&
            !consume_copy(part, &value->shape[i], sizeof(int64_t)))
            return false;
    }
    return fdl_shape_size(value->dtype, value->ndim, value->shape, size);
}

static bool consume_strings(fdl_byte_span *part, fdl_string *strings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t size = 0;
        const char *bytes =
            consume_copy(part, &size, sizeof size) ? consume(part, size + 1UL) : NULL;
        if (!bytes || bytes[size] != '\0')
            return false;
        strings[i] = (fdl_string){bytes, size};
    }
    return true;
}

size_t fdl_seek_indexes_size(const fdl_tensor *indexes)
{
    return strings_size(indexes);
}

void fdl_seek_indexes_encode(const fdl_tensor *indexes, char *to)
{
    put_elements(to, indexes);
}

fdl_status fdl_record_take_seek_index(fdl_record *record, fdl_string *index, fdl_error *error)
{
    fdl_byte_span *rest = &record->parts[FDL_PART_PAYLOAD];
    *index = (fdl_string){0};
    if (fdl_byte_span_size(*rest) == 0 || consume_strings(rest, index, 1))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA, "the record ends within a seek index");
}

fdl_status fdl_record_take(fdl_record *record, const fdl_stored_column *column, fdl_arena *scratch,
                           fdl_tensor *value, fdl_error *error)
{
    fdl_byte_span *part = &record->parts[column->part];
    size_t size = 0;
    bool valid = consume_shape(part, &column->column, value, &size) &&
                 consume(part, -(uintptr_t)part->start & (column->alignment - 1));
    if (valid && fdl_dtype_is_string(value->dtype)) {
        const size_t count = size / sizeof(fdl_string);
        valid = count <= fdl_byte_span_size(*part) / FDL_STRING_FRAME_SIZE;
        value->data = fdl_arena_alloc(scratch, valid ? size : 0);
        if (!value->data)
            return fdl_fail_memory(error);
        valid = valid && consume_strings(part, value->data, count);
    } else if (valid) {
        value->data = (void *)consume(part, size);
        valid = value->data != NULL;
    }
    return valid ? FDL_OK
                 : fdl_fail(error, FDL_ERROR_DATA, "the record does not hold column '%s' as %s",
                            column->column.name, fdl_column_type_text(&column->column).text);
}
