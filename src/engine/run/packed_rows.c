#include "engine/run/packed_rows.h"

#include "core/copy.h"
#include "core/error.h"
#include "engine/run/row_group.h"

enum {
    LONG_SIZE = 255,
    MAX_ROWS = 256, /* stored at once, so that they stay in the CPU's cache */
};

/* The bytes of one column's value. */
static inline fdl_string find_bytes(const fdl_worker *worker, const fdl_field *field, int id,
                                    int64_t row)
{
    if (row < 0) {
        const void *data = worker->sample.values[id].tensor.data;
        return field->fixed ? (fdl_string){data, field->size} : *(const fdl_string *)data;
    }
    const fdl_column_state *column = &worker->group.columns.by_id[id];
    const char *data = column->values.data;
    if (field->fixed)
        return (fdl_string){data + (size_t)row * field->size, field->size};
    if (column->lent)
        return column->lent[row];
    const int64_t *offset = column->values.string_offsets + row;
    return (fdl_string){data + offset[0], (size_t)(offset[1] - offset[0])};
}

fdl_status fdl_packed_row_make(fdl_worker *worker, int64_t row)
{
    const fdl_schema *schema = worker->stage->packed;
    fdl_arena *scratch = &worker->sample.scratch;
    fdl_string *values = fdl_arena_alloc(scratch, (size_t)schema->count * sizeof *values);
    if (!values)
        return fdl_fail_memory(&worker->error);
    size_t most = 0;
    for (int i = 0; i < schema->count; i++) {
        values[i] = find_bytes(worker, fdl_schema_at(schema, i), schema->ids[i], row);
        most += 1 + sizeof(size_t) + values[i].size;
    }
    uint8_t *const start = fdl_arena_alloc(scratch, most), *to = start;
    if (!start)
        return fdl_fail_memory(&worker->error);
    for (int i = 0; i < schema->count; i++) {
        const fdl_string value = values[i];
        if (!fdl_schema_at(schema, i)->fixed &&
            (*to++ = FDL_MIN(value.size, LONG_SIZE)) == LONG_SIZE)
            to = mempcpy(to, &value.size, sizeof value.size);
        fdl_copy_short(to, value.data, value.size);
        to += value.size;
    }
    worker->sample.values[schema->ids[0]] =
        (fdl_value){{start, FDL_UINT8, FDL_HOST, 1, {to - start}}};
    return FDL_OK;
}

/* Reads the next column of each row, whose place in `rows` moves past it. */
static void take_numbers(const uint8_t **rows, int64_t count, size_t size, char *to)
{
    for (int64_t row = 0; row < count; rows[row++] += size, to += size)
        fdl_copy_short(to, rows[row], size);
}

static void take_strings(const uint8_t **rows, int64_t count, fdl_string *to)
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

static void store_columns(fdl_worker *worker, const uint8_t **rows, int64_t count, fdl_item *item)
{
    const fdl_schema *schema = &worker->stage->rows;
    fdl_string strings[MAX_ROWS];
    for (int i = 0; i < schema->count; i++) {
        const fdl_field *field = fdl_schema_at(schema, i);
        const fdl_output_slot *slot = &worker->sample.output_slots[schema->ids[i]];
        if (field->fixed) {
            take_numbers(rows, count, field->size, slot->row);
            continue;
        }
        take_strings(rows, count, strings);
        const fdl_column_state column = {{&field->column, strings}, .lent = strings};
        if (!fdl_row_group_store_gathered(worker, &column, schema->ids[i], 0, count))
            item->outcome = FDL_FAILED;
    }
}

int64_t fdl_packed_rows_store(fdl_worker *worker, const fdl_claim *claim, int64_t first,
                              fdl_item *batch, int64_t batch_row)
{
    const int64_t left = FDL_MIN(claim->count - first, worker->stage->batch_rows - batch_row);
    const uint8_t *rows[MAX_ROWS];
    int64_t count = 0;
    for (; count < FDL_MIN(left, MAX_ROWS); count++) {
        const fdl_item *input = fdl_claim_input(claim, first + count);
        if (input->outcome != FDL_LIVE)
            break;
        rows[count] = input->values->tensor.data;
        __builtin_prefetch(rows[count]);
    }
    if (count == 0)
        return 0;

    const int64_t before = fdl_now();
    fdl_item *item = fdl_worker_begin_row(worker, batch, batch_row);
    item->extra_rows = count - 1;
    store_columns(worker, rows, count, item);
    for (int64_t i = 0; i < count; i++) {
        fdl_item *input = fdl_claim_input(claim, first + i);
        item->samples += input->samples;
        item->combined += input->combined;
        fdl_item_inherit(item, input, i == 0);
        if (i == count - 1)
            item->after = fdl_progress_take(&input->after);
        fdl_item_clear(input);
    }
    fdl_worker_counts(worker, worker->stage->end_operator - 1)->timed_ns += fdl_now() - before;
    return count;
}
