#include "core/operator.h"

#include <xxhash.h>

#include "core/error.h"

const fdl_param *fdl_common_params(void)
{
    static const char *const policies[] = {"fail", "skip", "replace", NULL};
    static const fdl_param params[] = {
        {FDL_PARAM(fdl_common, workers, INT), .min = 1, .max = FDL_MAX_WORKERS,
         .help = "Pins the worker count, and gives the operator its own stage."},
        {FDL_PARAM(fdl_common, connector, INT), .min = 1, .max = FDL_MAX_CONNECTOR,
         .help = "Pins how many finished chunks may wait, and gives the operator its own stage."},
        {FDL_PARAM(fdl_common, on_error, CHOICE), .choices = policies,
         .help = "What a bad sample does. An operator without it follows the first one that has "
                 "it; if none has, the run fails."},
        {0},
    };
    return params;
}

const fdl_column *fdl_operator_column(const fdl_operator *op, int id)
{
    const bool exists = id >= 0 && id < op->schema.id_count && op->schema.fields[id].column.name;
    return exists ? &op->schema.fields[id].column : NULL;
}

fdl_status fdl_operator_declare(fdl_operator *op, const fdl_column *column, int *id,
                                fdl_error *error)
{
    int declared = -1;
    FDL_TRY(fdl_schema_put(&op->schema, &op->arena, column, &declared, error));
    op->schema.fields[declared].writer = op->id;
    if (id)
        *id = declared;
    return FDL_OK;
}

void fdl_operator_set_count(fdl_operator *op, int64_t count)
{
    if (op->descriptor.kind == FDL_SOURCE)
        op->length = count;
}

fdl_status fdl_operator_set_shards(fdl_operator *op, const int64_t *counts, int64_t shard_count,
                                   fdl_error *error)
{
    int64_t *ends = fdl_arena_zeroed(&op->arena, (size_t)shard_count, sizeof *ends), total = 0;
    if (!ends)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < shard_count; i++) {
        if (counts[i] < 0 || __builtin_add_overflow(total, counts[i], &total))
            return fdl_fail(error, FDL_ERROR_USAGE, "a shard has an impossible count");
        ends[i] = total;
    }
    op->shard_ends = ends;
    op->shard_count = shard_count;
    fdl_operator_set_count(op, total);
    return FDL_OK;
}

void fdl_operator_fingerprint(fdl_operator *op, const void *bytes, size_t size)
{
    op->fingerprint = XXH3_64bits_withSeed(bytes, size, op->fingerprint);
}

static fdl_status finish_source(fdl_operator *op, fdl_error *error)
{
    if (op->length == FDL_VARIES)
        op->descriptor.flags |= FDL_SERIAL;
    else if (op->length <= 0)
        return fdl_fail(error, FDL_ERROR_DATA, "there are no records");
    if (fdl_schema_find(&op->schema, "index") >= 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "every source gets a column 'index'; give yours another name");
    return fdl_operator_declare(op, &(fdl_column){"index", FDL_INT64}, &op->index_column, error);
}

fdl_status fdl_operator_open(fdl_operator *op, fdl_error *error)
{
    op->opened = true;
    fdl_fail(error, FDL_OK, "it failed to open, and gave no message");
    if (op->descriptor.open)
        FDL_TRY(op->descriptor.open(op->state, op, error));
    return op->descriptor.kind == FDL_SOURCE ? finish_source(op, error) : FDL_OK;
}

void fdl_operator_close(fdl_operator *op)
{
    if (op->opened && op->descriptor.close)
        op->descriptor.close(op->state);
    fdl_arena_free(&op->arena);
}

fdl_status fdl_operator_blame(const fdl_operator *op, fdl_status status, fdl_error *error)
{
    return fdl_fail_within(error, status, "%s%s: ", op->place, op->descriptor.name);
}
