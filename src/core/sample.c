#include "core/sample.h"

#include <string.h>

#include "core/error.h"

fdl_error *fdl_sample_fail(fdl_sample *sample, fdl_status status)
{
    if (sample->failure != FDL_OK)
        return NULL;
    sample->failure = status;
    return &sample->cause;
}

fdl_status fdl_sample_outcome(fdl_sample *sample, fdl_status status, fdl_error *error)
{
    if (sample->failure != FDL_OK) {
        status = sample->failure;
        *error = sample->cause;
        sample->failure = FDL_OK;
    }
    if (status != FDL_OK && !error->message[0])
        fdl_error_set(error, "it failed with no message");
    return status;
}

fdl_status fdl_sample_check_written(const fdl_sample *sample, fdl_error *error)
{
    const fdl_schema *schema = &sample->op->schema;
    for (int id = 0; id < schema->id_count; id++) {
        if (schema->fields[id].writer == sample->op->id && !sample->written[id] &&
            fdl_sample_needs(sample, id))
            return fdl_fail(error, FDL_ERROR_USAGE, "it did not write its column '%s'",
                            schema->fields[id].column.name);
    }
    return FDL_OK;
}

void *fdl_sample_check_memory(fdl_sample *sample, void *memory, size_t size)
{
    if (!memory)
        fdl_error_set(fdl_sample_fail(sample, FDL_ERROR_SYSTEM), "out of memory for %zu bytes",
                      size);
    return memory;
}

inline const fdl_field *fdl_sample_field(fdl_sample *sample, int column)
{
    const fdl_schema *schema = &sample->op->schema;
    if (!fdl_schema_has(schema, column))
        fdl_error_set(fdl_sample_fail(sample, FDL_ERROR_USAGE), "no column has the id %d", column);
    else if (fdl_field_is_on_device(&schema->fields[column]))
        fdl_error_set(fdl_sample_fail(sample, FDL_ERROR_USAGE), FDL_NOT_ON_HOST,
                      schema->fields[column].column.name);
    else
        return &schema->fields[column];
    return NULL;
}

int fdl_sample_column(fdl_sample *sample, const char *name)
{
    int column = fdl_schema_find(&sample->op->schema, name);
    if (column < 0)
        fdl_schema_require(&sample->op->schema, name, &column,
                           fdl_sample_fail(sample, FDL_ERROR_USAGE));
    return column;
}

const fdl_column *fdl_sample_input(const fdl_sample *sample, int position)
{
    const fdl_schema *schema = sample->op->input_count > 0 ? &sample->op->inputs[0]->schema : NULL;
    if (!schema || position < 0 || position >= schema->count)
        return NULL;
    return &fdl_schema_at(schema, position)->column;
}

bool fdl_sample_needs(const fdl_sample *sample, int column)
{
    return sample->needs_all_columns || fdl_operator_needs(sample->op, column);
}

fdl_tensor fdl_sample_read(fdl_sample *sample, int column)
{
    const fdl_field *field = fdl_sample_field(sample, column);
    if (field && sample->values[column].tensor.data)
        return sample->values[column].tensor;
    if (field)
        fdl_error_set(fdl_sample_fail(sample, FDL_ERROR_USAGE), FDL_NOT_YET_WRITTEN,
                      field->column.name);
    return (fdl_tensor){.ndim = 1};
}

bool fdl_sample_check_shape(fdl_sample *sample, const fdl_column *column, const int64_t *shape,
                            size_t *size)
{
    bool fits = fdl_shape_size(column->dtype, column->ndim, shape, size);
    for (int i = 0; i < column->ndim; i++)
        fits &= column->shape[i] == FDL_VARIES || column->shape[i] == shape[i];
    if (!fits)
        fdl_error_set(fdl_sample_fail(sample, FDL_ERROR_USAGE),
                      "column '%s' is declared as %s, and cannot be written as %s", column->name,
                      fdl_column_type_text(column).text,
                      fdl_type_text(column->dtype, column->ndim, shape).text);
    return fits;
}

static inline bool is_declared_shape(const fdl_column *column, const int64_t *shape)
{
    for (int i = 0; shape && i < column->ndim; i++) {
        if (shape[i] != column->shape[i])
            return false;
    }
    return true;
}

/* Gives a column's value its new type. The caller gives it `*size` bytes of data. */
static inline fdl_value *set_type(fdl_sample *sample, int id, const int64_t *shape, size_t *size)
{
    const fdl_field *field = fdl_sample_field(sample, id);
    if (!field)
        return NULL;
    const fdl_column *column = &field->column;
    *size = field->size;
    if (field->fixed && is_declared_shape(column, shape))
        shape = NULL;
    else if (!fdl_sample_check_shape(sample, column, shape ? shape : column->shape, size))
        return NULL;

    fdl_value *value = &sample->values[id];
    value->buffer = NULL;
    value->tensor.dtype = column->dtype;
    value->tensor.device = FDL_HOST;
    value->tensor.ndim = column->ndim;
    memcpy(value->tensor.shape, column->shape, sizeof column->shape);
    for (int i = 0; shape && i < column->ndim; i++)
        value->tensor.shape[i] = shape[i];
    sample->written[id] = true;
    return value;
}

/* Finds the memory for a value. The last operator to write a column gets the stage's output. */
static inline void *allocate(fdl_sample *sample, int id, size_t size)
{
    fdl_value *value = &sample->values[id];
    fdl_output_slot *output_slot = &sample->output_slots[id];
    const bool last = output_slot->writer == sample->op->id && !output_slot->used;
    output_slot->used |= last;
    if (last && output_slot->row)
        value->tensor.data = output_slot->row;
    else if (last && size > sizeof value->small)
        value->tensor.data = value->buffer = output_slot->kept->buffer =
            fdl_buffer_new(output_slot->pool, size);
    else
        value->tensor.data = fdl_arena_alloc(&sample->scratch, size);
    return fdl_sample_check_memory(sample, value->tensor.data, size);
}

void *fdl_sample_fail_dtype(fdl_sample *sample, int id, const char *expected)
{
    const fdl_column *column = &sample->op->schema.fields[id].column;
    fdl_error_set(fdl_sample_fail(sample, FDL_ERROR_USAGE),
                  "column '%s' is %s, but is written as %s", column->name,
                  fdl_column_type_text(column).text, expected);
    return NULL;
}

void *fdl_sample_write(fdl_sample *sample, int column, const int64_t *shape)
{
    size_t size = 0;
    const fdl_value *value = set_type(sample, column, shape, &size);
    if (value && fdl_dtype_is_string(value->tensor.dtype))
        return fdl_sample_fail_dtype(sample, column, "numbers");
    return value ? allocate(sample, column, size) : NULL;
}

char *fdl_sample_write_string(fdl_sample *sample, int column, size_t size)
{
    const fdl_value *value = set_type(sample, column, NULL, &(size_t){0});
    if (!value)
        return NULL;
    if (!fdl_dtype_is_string(value->tensor.dtype) || value->tensor.ndim > 0)
        return fdl_sample_fail_dtype(sample, column, "one string");
    fdl_string *string = size < SIZE_MAX / 2 ? allocate(sample, column, sizeof *string + size + 1)
                                             : fdl_sample_check_memory(sample, NULL, size);
    if (!string)
        return NULL;
    char *bytes = (char *)(string + 1);
    bytes[size] = '\0';
    *string = (fdl_string){bytes, size};
    return bytes;
}

void fdl_sample_lend(fdl_sample *sample, int column, const void *data, const int64_t *shape)
{
    size_t size = 0;
    fdl_value *value = set_type(sample, column, shape, &size);
    if (!value)
        return;
    value->tensor.data = size > 0 ? (void *)data : &value->small;
    if (!value->tensor.data)
        fdl_sample_fail_dtype(sample, column, "a null pointer");
}

void *fdl_sample_scratch(fdl_sample *sample, size_t size)
{
    return fdl_sample_check_memory(sample, fdl_arena_alloc(&sample->scratch, size), size);
}

void **fdl_sample_local(fdl_sample *sample)
{
    return &sample->locals[sample->op->id - sample->first_operator];
}

int64_t fdl_sample_index(const fdl_sample *sample)
{
    const fdl_operator *op = sample->op;
    const bool is_from_batch =
        op->input_count > 0 && (op->batched || op->run->operators[sample->ticket.source].batched);
    return is_from_batch ? -1 : sample->ticket.record;
}

int64_t fdl_sample_epoch(const fdl_sample *sample)
{
    return sample->ticket.pass;
}

double fdl_sample_draw(fdl_sample *sample, fdl_random *random)
{
    if (!(sample->op->flags & FDL_RANDOM))
        fdl_error_set(fdl_sample_fail(sample, FDL_ERROR_USAGE),
                      "it draws random numbers, so its flags must have FDL_RANDOM");
    if (random->drawn == 0)
        *random = fdl_operator_random(sample->op, &sample->ticket);
    return fdl_random_uniform(random);
}

double fdl_sample_random(fdl_sample *sample)
{
    return fdl_sample_draw(sample, &sample->random);
}

uint64_t fdl_sample_key(const fdl_sample *sample)
{
    const fdl_run *run = sample->op->run;
    const fdl_ticket *ticket = &sample->ticket;
    const uint64_t source = (uint64_t)run->operators[ticket->source].node.sources_so_far;
    const uint64_t pass = fdl_hash(fdl_hash(run->seed, source), (uint64_t)ticket->pass);
    return fdl_hash(fdl_hash(pass, (uint64_t)ticket->record), ticket->salt);
}

void fdl_sample_drop(fdl_sample *sample)
{
    if (!(sample->op->flags & FDL_DROPS))
        fdl_error_set(
            fdl_sample_fail(sample, FDL_ERROR_USAGE),
            "it drops samples, so it must be a filter, or have FDL_DROPS among its flags");
    sample->dropped = true;
}

bool fdl_sample_cancelled(const fdl_sample *sample)
{
    return atomic_load_explicit(sample->stopped, memory_order_relaxed);
}

bool fdl_sample_emit(fdl_sample *sample)
{
    if (sample->failure != FDL_OK)
        return false;
    sample->failure = sample->op->as_expander
                          ? sample->emitter->emit(sample->emitter, &sample->cause)
                          : fdl_fail(&sample->cause, FDL_ERROR_USAGE,
                                     "it calls fdl_sample_emit(), so it must be a flat_map, or be "
                                     "of the kind FDL_EXPANDER");
    return sample->failure == FDL_OK;
}

void fdl_sample_flush_counts(fdl_sample *sample)
{
    for (int i = 0; i < FDL_PENDING_COUNTS; i++) {
        struct fdl_pending_count *pending = &sample->pending_counts[i];
        if (pending->count > 0)
            pending->counter->value += pending->count;
        pending->count = 0;
    }
}
