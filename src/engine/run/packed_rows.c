#include "engine/run/packed_rows.h"

#include "core/copy.h"
#include "core/error.h"

enum {
    LONG_SIZE = 255,
};

/* The bytes of one column's value. */
static inline fdl_string find_bytes(const fdl_sample *sample, const fdl_columns *chunk,
                                    const fdl_field *field, int id, int64_t row)
{
    if (!chunk) {
        const void *data = sample->values[id].tensor.data;
        return field->fixed ? (fdl_string){data, field->size} : *(const fdl_string *)data;
    }
    const fdl_column_state *column = &chunk->by_id[id];
    const char *data = column->values.data;
    if (field->fixed)
        return (fdl_string){data + (size_t)row * field->size, field->size};
    if (column->lent)
        return column->lent[row];
    const int64_t *offset = column->values.string_offsets + row;
    return (fdl_string){data + offset[0], (size_t)(offset[1] - offset[0])};
}

fdl_status fdl_packed_row_make(fdl_sample *sample, const fdl_schema *schema,
                               const fdl_columns *chunk, int64_t row, fdl_error *error)
{
    fdl_arena *scratch = &sample->scratch;
    fdl_string *values = fdl_arena_alloc(scratch, (size_t)schema->count * sizeof *values);
    if (!values)
        return fdl_fail_memory(error);
    size_t most = 0;
    for (int i = 0; i < schema->count; i++) {
        values[i] = find_bytes(sample, chunk, fdl_schema_at(schema, i), schema->ids[i], row);
        most += 1 + sizeof(size_t) + values[i].size;
    }
    uint8_t *const start = fdl_arena_alloc(scratch, most), *to = start;
    if (!start)
        return fdl_fail_memory(error);
    for (int i = 0; i < schema->count; i++) {
        const fdl_string value = values[i];
        if (!fdl_schema_at(schema, i)->fixed &&
            (*to++ = FDL_MIN(value.size, LONG_SIZE)) == LONG_SIZE)
            to = mempcpy(to, &value.size, sizeof value.size);
        fdl_copy_short(to, value.data, value.size);
        to += value.size;
    }
    sample->values[schema->ids[0]] = (fdl_value){{start, FDL_UINT8, FDL_HOST, 1, {to - start}}};
    return FDL_OK;
}

void fdl_packed_rows_take_numbers(const uint8_t **rows, int64_t count, size_t size, char *to)
{
    for (int64_t row = 0; row < count; rows[row++] += size, to += size)
        fdl_copy_short(to, rows[row], size);
}

void fdl_packed_rows_take_strings(const uint8_t **rows, int64_t count, fdl_string *to)
{
    for (int64_t row = 0; row < count; row++) {
        const uint8_t *at = rows[row];
        size_t size = *at++;
        if (size == LONG_SIZE) {
            memcpy(&size, at, sizeof size);
            at += sizeof size;
        }
        to[row] = (fdl_string){(const char *)at, size};
        rows[row] = at + size;
    }
}
