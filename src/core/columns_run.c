/* Calling an operator's `run_chunk`, and turning the rows of its result back into samples. */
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

/* Numbers are borrowed from the column. Strings are copied, since each needs a zero byte. */
static void load_value(const fdl_column_state *state, int64_t row, fdl_sample *sample, int id)
{
    const fdl_values *values = &state->values;
    const fdl_column *column = values->column;
    fdl_value *value = &sample->values[id];
    fdl_tensor *tensor = &value->tensor;
    *tensor = (fdl_tensor){NULL, column->dtype, FDL_HOST, column->ndim};
    value->buffer = NULL;
    int64_t count = 1;
    for (int i = 0; i < column->ndim; i++)
        count *= tensor->shape[i] = fdl_values_shape(values, row)[i];
    const int64_t first = values->offsets ? values->offsets[row] : row * count;
    if (!fdl_dtype_is_string(column->dtype)) {
        tensor->data = (char *)values->data + (size_t)first * fdl_dtype_size(column->dtype);
        return;
    }
    const size_t size = fdl_column_strings_size(state, first, count);
    /* This way, a string that no later operator writes goes straight to the stage's output. */
    if (column->ndim == 0 && state->writer == sample->op)
        fdl_sample_write_string(sample, id, size - sizeof(fdl_string) - 1);
    else
        tensor->data = fdl_sample_scratch(sample, size);
    if (tensor->data)
        fdl_column_copy_strings(state, first, count, tensor->data);
}

fdl_status fdl_columns_load_outcome(const fdl_columns *chunk, int64_t row, fdl_error *error)
{
    const fdl_row_mark mark = chunk->marks ? chunk->marks[row] : (fdl_row_mark){0};
    chunk->sample->dropped = mark.dropped && !mark.failure;
    return mark.failure ? fdl_fail(error, FDL_ERROR_DATA, "%s", mark.failure) : FDL_OK;
}

fdl_status fdl_columns_load_row(const fdl_columns *chunk, int64_t row, fdl_error *error)
{
    fdl_sample *sample = chunk->sample;
    FDL_TRY(fdl_columns_load_outcome(chunk, row, error));
    for (int id = 0; id < chunk->id_count && !sample->dropped; id++) {
        if (chunk->by_id[id].writer)
            load_value(&chunk->by_id[id], row, sample, id);
    }
    return fdl_sample_outcome(sample, FDL_OK, error);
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
