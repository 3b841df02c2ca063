#include "shard/operators/peek.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "core/error.h"
#include "shard/operators/resolver.h"

typedef union element {
    int64_t integer;
    fdl_string string;
} element;

fdl_status fdl_peek_check(const fdl_operator *op, const char *what, fdl_error *error)
{
    if (op->inputs[0]->partitioned)
        return fdl_fail(
            error, FDL_ERROR_USAGE,
            "it looks at %s, of which each rank would see another part; put it before partition",
            what);
    if (op->as_selector->previous->as_selector->variation == FDL_BY_PASS)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it looks at %s, but its input is another in each epoch; put it before "
                        "whatever draws at random",
                        what);
    return FDL_OK;
}

fdl_status fdl_peek_tickets(const fdl_operator *op, int64_t position, fdl_error *error)
{
    fdl_resolver *resolver = op->run->resolver;
    const fdl_operator *previous = op->as_selector->previous;
    /* An operator that was moved before a shuffle has that shuffle as its last selector. Resolving
     * from the operator would start at the shuffle, so such operators are stepped through here. */
    fdl_lookup lookup = {.position = position};
    for (; previous->last_selector != previous; previous = previous->as_selector->previous)
        FDL_TRY(fdl_resolver_step(resolver, previous, &lookup, error));
    return fdl_resolve_position(resolver, previous, &lookup, error);
}

static fdl_status check_peek(const fdl_operator *op, int64_t position, int id, fdl_error *error)
{
    const fdl_operator *previous = fdl_operator_selects(op) ? op->as_selector->previous : NULL;
    const fdl_column *column = fdl_operator_column(op, id);
    if (!previous || !column || position < 0 || position >= previous->length)
        return fdl_fail(error, FDL_ERROR_USAGE, "its input has no column %d at position %" PRId64,
                        id, position);
    if (column->ndim > 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, not one value", column->name,
                        fdl_column_type_text(column).text);
    return fdl_peek_check(op, column->name, error);
}

/* Follows a column back through the joins, to the operator that made it. */
static const fdl_operator *find_writer(const fdl_operator *op, const fdl_resolver *resolver,
                                       int *id)
{
    const fdl_operator *writer = &op->run->operators[op->schema.fields[*id].writer];
    while (writer->as_join) {
        const int position = fdl_schema_position(&writer->schema, *id);
        int input =
            fdl_operator_input_of(writer, fdl_resolver_ticket(resolver, writer->id)->source);
        while (input < writer->input_count && writer->as_join->columns[input][position] < 0)
            input++;
        if (input == writer->input_count)
            break;
        *id = writer->as_join->columns[input][position];
        writer = &op->run->operators[writer->inputs[input]->schema.fields[*id].writer];
    }
    return writer;
}

static fdl_status peek(fdl_operator *op, int64_t position, int column, void *value,
                       fdl_error *error)
{
    const fdl_resolver *resolver = op->run->resolver;
    FDL_TRY(fdl_peek_tickets(op, position, error));
    int id = column;
    const fdl_operator *writer = find_writer(op, resolver, &id);
    const bool source = writer->descriptor->kind == FDL_SOURCE;
    if (source && id == writer->as_source->index_column) {
        *(int64_t *)value = fdl_resolver_ticket(resolver, writer->id)->record;
        return FDL_OK;
    }
    if (source && writer->descriptor->peek)
        return writer->descriptor->peek(
            writer->state, fdl_resolver_ticket(resolver, writer->id)->record, id, value, error);
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "it looks at column '%s' before any record is read, but that comes from %s%s",
                    op->schema.fields[column].column.name, writer->name,
                    source ? ", which has no `peek`" : "; put it before that");
}

/* The values that an operator has seen decide its order, so a saved state must agree on those
 * values too. */
fdl_status fdl_operator_peek(fdl_operator *op, int64_t position, int column, void *value,
                             fdl_error *error)
{
    FDL_TRY(check_peek(op, position, column, error));
    FDL_TRY(peek(op, position, column, value, error));
    const fdl_dtype dtype = op->schema.fields[column].column.dtype;
    const fdl_string seen = fdl_dtype_is_string(dtype) ? *(const fdl_string *)value
                                                       : (fdl_string){value, fdl_dtype_size(dtype)};
    fdl_operator_fingerprint(op, seen.data, seen.size);
    return FDL_OK;
}

int64_t fdl_text_key(const char *text, size_t size)
{
    return (int64_t)XXH3_64bits(text, size);
}

fdl_status fdl_peek_key(fdl_operator *op, int64_t position, int column, int64_t *key,
                        fdl_error *error)
{
    const fdl_column *type = fdl_operator_column(op, column);
    if (!fdl_dtype_is_integer(type->dtype) && !fdl_dtype_is_string(type->dtype))
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, not whole numbers or text",
                        type->name, fdl_dtype_name(type->dtype));
    element value = {0};
    FDL_TRY(fdl_operator_peek(op, position, column, &value, error));
    if (fdl_dtype_is_string(type->dtype))
        *key = fdl_text_key(value.string.data, value.string.size);
    else if (fdl_dtype_is_64_bit_integer(type->dtype))
        *key = value.integer;
    else
        *key = (int64_t)fdl_tensor_number(&(fdl_tensor){&value, type->dtype}, 0);
    return FDL_OK;
}

fdl_status fdl_peek_number(fdl_operator *op, int64_t position, int column, double *number,
                           fdl_error *error)
{
    const fdl_column *type = fdl_operator_column(op, column);
    if (fdl_dtype_is_string(type->dtype))
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, not numbers", type->name,
                        fdl_dtype_name(type->dtype));
    element value = {0};
    FDL_TRY(fdl_operator_peek(op, position, column, &value, error));
    fdl_numbers_load(type->dtype, &value, number, 1);
    return FDL_OK;
}

static int compare_key(const void *key, const void *entry)
{
    const int64_t wanted = *(const int64_t *)key, found = ((const fdl_keyed *)entry)->key;
    return (wanted > found) - (wanted < found);
}

const fdl_keyed *fdl_keyed_find(const fdl_keyed *sorted, int64_t count, int64_t key)
{
    return bsearch(&key, sorted, (size_t)count, sizeof *sorted, compare_key);
}

fdl_status fdl_peek_sorted(fdl_operator *op, int column, fdl_keyed **sorted, fdl_error *error)
{
    const int64_t count = fdl_operator_input(op).count;
    *sorted = calloc((size_t)count, sizeof **sorted);
    if (!*sorted)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < count; i++) {
        (*sorted)[i].position = i;
        FDL_TRY(fdl_peek_key(op, i, column, &(*sorted)[i].key, error));
    }
    return fdl_keyed_sort(*sorted, count) ? FDL_OK : fdl_fail_memory(error);
}
