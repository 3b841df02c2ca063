/* Calling an operator's `run_chunk`, and turning the rows of its result back into samples. */
#include <string.h>

#include "core/columns.h"
#include "core/error.h"

static bool has_good_rows(const fdl_columns *chunk)
{
    for (int64_t row = 0; row < chunk->count; row++) {
        if (!chunk->marks || !(chunk->marks[row].failure || chunk->marks[row].dropped))
            return true;
    }
    return false;
}

fdl_status fdl_columns_run(fdl_columns *chunk, fdl_operator *op, fdl_error *error)
{
    fdl_sample *sample = chunk->sample;
    const fdl_field *fields = op->schema.fields;
    sample->op = op;
    chunk->randoms = NULL;
    if (op->input_count == 0) {
        const int id = op->as_source->index_column;
        chunk->by_id[id] = (fdl_column_state){{&fields[id].column, chunk->indices}, op};
    }

    error->message[0] = '\0';
    const fdl_status status = op->chunks.run(op->chunks.context, chunk, error);
    if (status != FDL_OK || sample->failure != FDL_OK)
        return fdl_sample_outcome(sample, status, error);
    for (int id = 0; id < op->schema.id_count; id++)
        sample->written[id] = chunk->by_id[id].writer == op;
    return has_good_rows(chunk) ? fdl_sample_check_written(sample, error) : FDL_OK;
}

void fdl_values_copy_strings(const fdl_values *values, int64_t first, int64_t count, fdl_string *to)
{
    const int64_t *offsets = values->string_offsets + first;
    char *bytes = (char *)(to + count);
    for (int64_t i = 0; i < count; i++) {
        const size_t size = (size_t)(offsets[i + 1] - offsets[i]);
        to[i] = (fdl_string){memcpy(bytes, (const char *)values->data + offsets[i], size), size};
        bytes[size] = '\0';
        bytes += size + 1;
    }
}

/* Numbers are borrowed from the column. Strings are copied, since each needs a zero byte. */
static bool load_value(const fdl_values *values, int64_t row, fdl_value *value, fdl_arena *scratch)
{
    const fdl_column *column = values->column;
    fdl_tensor *tensor = &value->tensor;
    *tensor = (fdl_tensor){NULL, column->dtype, FDL_HOST, column->ndim};
    value->buffer = NULL;
    int64_t count = 1;
    for (int i = 0; i < column->ndim; i++) {
        tensor->shape[i] =
            values->shapes ? values->shapes[row * column->ndim + i] : column->shape[i];
        count *= tensor->shape[i];
    }
    const int64_t first = values->offsets ? values->offsets[row] : row * count;
    if (!values->string_offsets)
        tensor->data = (char *)values->data + (size_t)first * fdl_dtype_size(column->dtype);
    else if ((tensor->data =
                  fdl_arena_alloc(scratch, fdl_values_strings_size(values, first, count))))
        fdl_values_copy_strings(values, first, count, tensor->data);
    return tensor->data != NULL;
}

fdl_status fdl_columns_load_row(const fdl_columns *chunk, int64_t row, fdl_error *error)
{
    fdl_sample *sample = chunk->sample;
    const fdl_row_mark mark = chunk->marks ? chunk->marks[row] : (fdl_row_mark){0};
    sample->dropped = mark.dropped && !mark.failure;
    if (mark.failure)
        return fdl_fail(error, FDL_ERROR_DATA, "%s", mark.failure);
    for (int id = 0; id < chunk->id_count && !mark.dropped; id++) {
        if (chunk->by_id[id].writer &&
            !load_value(&chunk->by_id[id].values, row, &sample->values[id], &sample->scratch))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

fdl_status fdl_columns_run_on_sample(fdl_sample *sample, fdl_error *error)
{
    const fdl_ticket ticket = sample->ticket;
    const fdl_value *inputs = sample->values;
    int64_t *index = fdl_arena_alloc(&sample->scratch, sizeof *index); /* it outlives this call */
    fdl_columns chunk = {
        sample,
        &sample->scratch,
        1,
        &ticket,
        index,
        &inputs,
        .id_count = sample->op->schema.id_count,
    };
    chunk.by_id = fdl_arena_zeroed(chunk.arena, (size_t)chunk.id_count, sizeof *chunk.by_id);
    if (!index || !chunk.by_id)
        return fdl_fail_memory(error);
    *index = fdl_sample_index(sample);
    FDL_TRY(fdl_columns_run(&chunk, sample->op, error));
    return fdl_columns_load_row(&chunk, 0, error);
}
