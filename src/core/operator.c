#include "core/operator.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"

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
    return fdl_schema_has(&op->schema, id) ? &op->schema.fields[id].column : NULL;
}

const char *fdl_operator_path(const fdl_operator *source)
{
    const fdl_param *first = source->descriptor->params;
    if (source->descriptor->kind != FDL_SOURCE || !first || first->type != FDL_PARAM_TEXT ||
        !first->name || (fdl_operator_is_users(source) && strcmp(first->name, "path") != 0))
        return NULL;
    const void *field = (const char *)source->state + first->offset;
    if (first->max_count == 0)
        return *(const char *const *)field;
    const fdl_list *list = field;
    return list->count != 1 && list->unsplit ? list->unsplit
           : list->count > 0                 ? list->texts[0]
                                             : NULL;
}

fdl_list fdl_operator_named_columns(const fdl_operator *op, const fdl_param *param)
{
    if (param->type != FDL_PARAM_COLUMN)
        return (fdl_list){0};
    const void *field = (const char *)op->state + param->offset;
    return param->max_count > 0 ? *(const fdl_list *)field
                                : (fdl_list){.count = 1, .columns = field};
}

bool fdl_operator_may_read(const fdl_operator *op, int id)
{
    for (const fdl_param *param = op->descriptor->params; param && param->name; param++) {
        const fdl_list ids = fdl_operator_named_columns(op, param);
        for (int i = 0; i < ids.count; i++) {
            if (ids.columns[i] == id)
                return true;
        }
    }
    return !(op->flags & FDL_READS_ONLY_ITS_COLUMNS);
}

fdl_status fdl_operator_require_files(const fdl_operator *op, int id, fdl_error *error)
{
    const fdl_column *column = fdl_operator_column(op, id);
    if (fdl_column_holds_files(column))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, not the bytes of one file%s",
                    column->name, fdl_column_type_text(column).text,
                    op->batched ? "; put this before batch" : "");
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
    if (op->descriptor->kind == FDL_SOURCE)
        op->length = count;
    if (op->as_expander)
        op->as_expander->count = count == FDL_VARIES ? 0 : count;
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
    if (op->as_source) {
        op->as_selector->shard_ends = ends;
        op->as_selector->shard_count = shard_count;
    }
    fdl_operator_set_count(op, total);
    return FDL_OK;
}

void fdl_operator_fingerprint(fdl_operator *op, const void *bytes, size_t size)
{
    op->fingerprint = XXH3_64bits_withSeed(bytes, size, op->fingerprint);
}

fdl_status fdl_operator_count_ranks(fdl_operator *op, int64_t (*count)(const fdl_operator *, int),
                                    fdl_error *error)
{
    int64_t *lengths = fdl_arena_zeroed(&op->arena, (size_t)op->run->world, sizeof *lengths);
    if (!lengths)
        return fdl_fail_memory(error);
    for (int rank = 0; rank < op->run->world; rank++) {
        lengths[rank] = count(op, rank);
        if (lengths[rank] > FDL_MAX_LENGTH || lengths[rank] < FDL_ENDLESS)
            return fdl_fail(error, FDL_ERROR_USAGE, "a pass cannot have more than 2^62 samples");
        if (lengths[rank] == 0 && rank == 0)
            return fdl_fail(error, FDL_ERROR_USAGE, "it leaves no samples");
        if (lengths[rank] == 0)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "it leaves no samples for rank %d; use partition: {remainder: pad}",
                            rank);
    }
    op->lengths = lengths;
    op->length = lengths[op->run->rank];
    return FDL_OK;
}

int fdl_lengths_shortest_rank(const int64_t *lengths, int world)
{
    int shortest = 0;
    for (int rank = 1; rank < world; rank++)
        shortest = lengths[rank] < lengths[shortest] ? rank : shortest;
    return shortest;
}

int64_t fdl_lengths_max(const int64_t *lengths, int world)
{
    int64_t longest = lengths[0];
    for (int rank = 1; rank < world; rank++)
        longest = lengths[rank] > longest ? lengths[rank] : longest;
    return longest;
}

fdl_status fdl_operator_identify(fdl_operator *op, const char *text, fdl_error *error)
{
    op->identity = fdl_arena_text(&op->arena, text);
    return op->identity ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status add_fingerprint(fdl_operator *op, const char *text, fdl_error *error)
{
    fdl_text identity;
    fdl_text_set(&identity, "%s (data %016" PRIx64 ")", text, op->fingerprint);
    return fdl_operator_identify(op, identity.chars, error);
}

static int64_t source_length(const fdl_operator *op, int rank)
{
    return op->length;
}

/* Completes a source after its `open`: sets its lengths and its identity, and adds the column
 * `index`. */
static fdl_status finish_source(fdl_operator *op, fdl_error *error)
{
    if (op->length == FDL_VARIES)
        op->flags |= FDL_SERIAL;
    else if (op->length <= 0)
        return fdl_fail(error, FDL_ERROR_DATA, "there are no records");
    else
        op->last_selector = op;
    if (op->last_selector && !op->as_selector->shard_ends) {
        op->as_selector->shard_ends = &op->length;
        op->as_selector->shard_count = 1;
    }
    FDL_TRY(fdl_operator_count_ranks(op, source_length, error));

    fdl_text records;
    fdl_text_set(&records, "%" PRId64 " records", op->length);
    FDL_TRY(add_fingerprint(op, op->last_selector ? records.chars : "a stream", error));
    if (fdl_schema_find(&op->schema, "index") >= 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "every source gets a column 'index'; give yours another name");
    return fdl_operator_declare(op, &(fdl_column){"index", FDL_INT64}, &op->as_source->index_column,
                                error);
}

fdl_status fdl_operator_init(fdl_operator *op, const fdl_descriptor *descriptor, fdl_error *error)
{
    static const fdl_source_functions no_functions;
    op->descriptor = descriptor;
    op->name = descriptor->name;
    op->node.same_kind_count = 1;
    op->flags = descriptor->flags;
    op->free_local = descriptor->free_local;
    op->state = fdl_arena_zeroed(&op->arena, 1, descriptor->state_size);
    if (!op->state)
        return fdl_fail_memory(error);
    op->chunks =
        (fdl_chunk_function){descriptor->run_chunk, op->state,
                             descriptor->run_chunk && !descriptor->run, descriptor->min_rows};
    if (descriptor->kind != FDL_TRANSFORM &&
        !(op->as_selector = fdl_arena_zeroed(&op->arena, 1, sizeof *op->as_selector)))
        return fdl_fail_memory(error);
    if (descriptor->kind == FDL_EXPANDER &&
        !(op->as_expander = fdl_arena_zeroed(&op->arena, 1, sizeof *op->as_expander)))
        return fdl_fail_memory(error);
    if (descriptor->kind == FDL_SOURCE &&
        !(op->as_source =
              fdl_arena_copy(&op->arena, &(fdl_source){&no_functions}, sizeof(fdl_source))))
        return fdl_fail_memory(error);
    return FDL_OK;
}

fdl_status fdl_operator_require_no_new_columns(const fdl_operator *op, fdl_error *error)
{
    for (int i = 0; i < op->schema.count; i++) {
        if (fdl_schema_at(&op->schema, i)->writer == op->id)
            return fdl_fail(error, FDL_ERROR_USAGE, "it declares a column, but has no `run`");
    }
    return FDL_OK;
}

fdl_status fdl_operator_open(fdl_operator *op, fdl_error *error)
{
    op->flags |= FDL_OPENED;
    fdl_error_set(error, "it failed to open, and gave no message");
    if (op->descriptor->open && !op->planned.absorbed)
        FDL_TRY(op->descriptor->open(op->state, op, error));
    if (op->descriptor->kind == FDL_SOURCE)
        return finish_source(op, error);
    if (op->fingerprint && op->identity)
        FDL_TRY(add_fingerprint(op, op->identity, error));
    const bool users_without_run = fdl_operator_is_users(op) && !fdl_operator_runs(op);
    return users_without_run ? fdl_operator_require_no_new_columns(op, error) : FDL_OK;
}

void fdl_operator_close(fdl_operator *op)
{
    if (op->flags & FDL_OPENED && op->descriptor->close)
        op->descriptor->close(op->state);
    fdl_arena_free(&op->arena);
}

fdl_status fdl_operator_refuse_stream(const fdl_operator *op, const char *why, fdl_error *error)
{
    for (const fdl_operator *source = &op->run->operators[op->node.first]; source < op; source++) {
        if (source->as_source && source->as_source->functions->seek)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "%s; with `stream: false`, %s has random access", why, source->name);
    }
    return fdl_fail(error, FDL_ERROR_USAGE, "%s", why);
}

fdl_status fdl_operator_blame(const fdl_operator *op, fdl_status status, fdl_error *error)
{
    return fdl_fail_within(error, status, "%s%s: ", op->place, op->name);
}
