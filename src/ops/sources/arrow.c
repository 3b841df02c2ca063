/* The source of Arrow tables. A resident one keeps all its record batches; any other, one. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/base.h"
#include "core/columns.h"
#include "core/data_hash.h"
#include "core/error.h"
#include "formats/arrow/stream.h"
#include "formats/arrow/value.h"
#include "ops/batch/axes.h"
#include "ops/columns/named_files.h"
#include "ops/sources/copy_rows.h"
#include "ops/sources/whole_file.h"

enum {
    FINGERPRINTED_ROWS = 1024,
    FINGERPRINTED_BYTES = 4096, /* of each value */
    FIRST_COMPARED_ROWS = 32,
};

/* Some of the table's rows. */
typedef struct part {
    struct ArrowArray batch;
    int64_t first;
} part;

typedef struct arrow {
    const fdl_arrow_source *table; /* only until it has opened */
    fdl_list columns;
    fdl_named_files files;

    fdl_arrow_source source;
    fdl_arrow_schema schema;
    fdl_arrow_columns chosen;
    int first_id; /* of those, whose ids follow each other */
    struct ArrowArrayStream stream;

    /* A resident table's. */
    part *parts; /* none is empty */
    int64_t part_count;
    fdl_arena peeked;

    /* A stream's. */
    part current;
    bool begun;
    bool is_resident;
} arrow;

static const part *find_part(const arrow *self, int64_t row)
{
    int64_t low = 0;
    for (int64_t count = self->part_count; count > 1; count -= count / 2)
        low += self->parts[low + count / 2].first <= row ? count / 2 : 0;
    return &self->parts[low];
}

static fdl_status find_value(const arrow *self, const part *rows, int64_t row, int position,
                             fdl_arena *scratch, fdl_arrow_value *value, fdl_error *error)
{
    return fdl_arrow_value_find(&self->chosen.at[position], &rows->batch, row - rows->first,
                                scratch, value, error);
}

static fdl_status blame(const arrow *self, int64_t row, int position, fdl_status status,
                        fdl_error *error)
{
    return fdl_fail_within(error, status, "column '%s', row %" PRId64 ": ",
                           self->chosen.at[position].column.name, row);
}

static fdl_status read_bytes(const fdl_file *file, fdl_string *string, fdl_arena *scratch,
                             fdl_error *error)
{
    FDL_TRY(fdl_whole_file_check(file, error));
    char *bytes = fdl_arena_alloc(scratch, file->size + 1);
    if (!bytes)
        return fdl_fail_memory(error);
    bytes[file->size] = '\0';
    *string = (fdl_string){bytes, file->size};
    return fdl_file_read(file, bytes, file->size, error);
}

/* Replaces a path with what the file holds. */
static fdl_status read_file(const arrow *self, fdl_string *string, fdl_arena *scratch,
                            fdl_error *error)
{
    fdl_file file;
    const char *path = NULL;
    FDL_TRY(fdl_named_files_open(&self->files, *string, NULL, scratch, &file, &path, error));
    const fdl_status status = read_bytes(&file, string, scratch, error);
    fdl_file_close(&file);
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", path);
}

/* Puts a value's strings into scratch memory, each with its zero byte. */
static fdl_status copy_strings(const arrow *self, const fdl_arrow_value *value, fdl_arena *scratch,
                               fdl_error *error)
{
    fdl_string *strings = value->tensor.data;
    if (value->is_path)
        return read_file(self, strings, scratch, error);
    for (int64_t i = fdl_tensor_count(&value->tensor); i-- > 0;) {
        if (!(strings[i].data = fdl_arena_copy(scratch, strings[i].data, strings[i].size)))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

static fdl_status write_value(const arrow *self, const fdl_arrow_value *value, fdl_sample *sample,
                              int id, fdl_error *error)
{
    const fdl_tensor *tensor = &value->tensor;
    const int64_t *shape = sample->op->schema.fields[id].fixed ? NULL : tensor->shape;
    if (self->source.resident && value->lendable && !value->is_path) {
        fdl_sample_lend(sample, id, tensor->data, shape);
    } else if (!fdl_dtype_is_string(tensor->dtype)) {
        void *to = fdl_sample_write(sample, id, shape);
        if (to)
            memcpy(to, tensor->data, fdl_tensor_size(tensor));
    } else if (tensor->ndim == 0 && !value->is_path) {
        const fdl_string *string = tensor->data;
        char *to = fdl_sample_write_string(sample, id, string->size);
        if (to)
            memcpy(to, string->data, string->size);
    } else {
        FDL_TRY(copy_strings(self, value, &sample->scratch, error));
        fdl_sample_lend(sample, id, tensor->data, shape);
    }
    return FDL_OK;
}

static fdl_status write_row(const arrow *self, const part *rows, fdl_sample *sample,
                            fdl_error *error)
{
    const int64_t row = sample->ticket.record;
    for (int i = 0; i < self->chosen.count; i++) {
        if (!fdl_sample_needs(sample, self->first_id + i))
            continue;
        fdl_arrow_value value;
        fdl_status status = find_value(self, rows, row, i, &sample->scratch, &value, error);
        if (status == FDL_OK)
            status = write_value(self, &value, sample, self->first_id + i, error);
        if (status != FDL_OK)
            return blame(self, row, i, status, error);
    }
    return sample->failure;
}

static fdl_status run_resident(void *state, fdl_sample *sample, fdl_error *error)
{
    return write_row(state, find_part(state, sample->ticket.record), sample, error);
}

/* Neighbouring rows of a chunk that are neighbours in one record batch too. */
typedef struct row_run {
    const part *rows;
    int64_t first; /* in the table */
    int64_t count;
} row_run;

/* Returns the number of runs. */
static int64_t find_runs(const arrow *self, const fdl_columns *chunk, row_run *runs)
{
    int64_t count = 0;
    for (int64_t row = 0; row < chunk->count; row += runs[count++].count) {
        const int64_t first = chunk->indices[row];
        const part *rows = find_part(self, first);
        const int64_t most = FDL_MIN(chunk->count - row, rows->first + rows->batch.length - first);
        int64_t length = 1;
        while (length < most && chunk->indices[row + length] == first + length)
            length++;
        runs[count] = (row_run){rows, first, length};
    }
    return count;
}

/* Stores one row's value as the reader of samples finds it, or else marks the row as bad. */
static fdl_status read_one(const arrow *self, fdl_columns *chunk, const part *rows, int64_t row,
                           int position, char *to, size_t size, fdl_error *error)
{
    fdl_arrow_value value;
    const int64_t index = chunk->indices[row];
    const fdl_status status = find_value(self, rows, index, position, chunk->arena, &value, error);
    if (status == FDL_OK) {
        memcpy(to, value.tensor.data, size);
        return FDL_OK;
    }
    memset(to, 0, size);
    if (blame(self, index, position, status, error) != FDL_ERROR_DATA)
        return status;
    fdl_columns_fail(chunk, row, "%s", error->message);
    return FDL_OK;
}

static fdl_status write_column(const arrow *self, fdl_columns *chunk, const row_run *runs,
                               int64_t run_count, int position, fdl_error *error)
{
    const fdl_arrow_column *column = &self->chosen.at[position];
    const int id = self->first_id + position;
    const bool holds_strings = fdl_dtype_is_string(column->column.dtype);
    const size_t size =
        holds_strings ? sizeof(fdl_string) : chunk->sample->op->schema.fields[id].size;
    char *elements = holds_strings ? fdl_columns_scratch(chunk, (size_t)chunk->count * size)
                                   : fdl_columns_write(chunk, id, NULL);
    if (!elements)
        return chunk->sample->failure;
    int64_t row = 0;
    for (const row_run *run = runs; run < runs + run_count; row += run++->count) {
        if (fdl_arrow_values_read(column, &run->rows->batch, run->first - run->rows->first,
                                  run->count, elements + (size_t)row * size))
            continue;
        for (int64_t i = row; i < row + run->count; i++)
            FDL_TRY(read_one(self, chunk, run->rows, i, position, elements + (size_t)i * size, size,
                             error));
    }
    if (holds_strings)
        fdl_write_strings(chunk, id, (const fdl_string *)elements, chunk->count);
    return FDL_OK;
}

static fdl_status run_resident_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    const arrow *self = state;
    row_run *runs = fdl_columns_scratch(chunk, (size_t)chunk->count * sizeof *runs);
    if (!runs)
        return chunk->sample->failure;
    const int64_t run_count = find_runs(self, chunk, runs);
    for (int i = 0; i < self->chosen.count; i++) {
        if (fdl_columns_needs(chunk, self->first_id + i))
            FDL_TRY(write_column(self, chunk, runs, run_count, i, error));
    }
    return FDL_OK;
}

/* Chunks are read only where each column that is needed has numbers of one shape, or one string. */
static fdl_status start_arrow(void *state, fdl_operator *op, fdl_error *error)
{
    const arrow *self = state;
    bool takes_chunks = self->source.resident;
    for (int i = 0; i < self->chosen.count; i++) {
        const fdl_field *field = &op->schema.fields[self->first_id + i];
        if (fdl_operator_needs(op, self->first_id + i))
            takes_chunks &= field->fixed || (field->column.ndim == 0 && !self->chosen.at[i].path);
    }
    op->chunks.run = takes_chunks ? run_resident_chunk : NULL;
    return FDL_OK;
}

static fdl_status peek_resident(void *state, int64_t row, int column, void *element,
                                fdl_error *error)
{
    arrow *self = state;
    const int position = column - self->first_id;
    fdl_arena_reset(&self->peeked);
    fdl_arrow_value value;
    fdl_status status =
        find_value(self, find_part(self, row), row, position, &self->peeked, &value, error);
    if (status == FDL_OK && fdl_dtype_is_string(value.tensor.dtype))
        status = copy_strings(self, &value, &self->peeked, error);
    if (status != FDL_OK)
        return blame(self, row, position, status, error);
    memcpy(element, value.tensor.data, fdl_dtype_size(value.tensor.dtype));
    return FDL_OK;
}

static fdl_status start_again(arrow *self, fdl_error *error)
{
    fdl_arrow_batch_drop(&self->current.batch);
    fdl_arrow_stream_close(&self->stream);
    self->current.first = 0;
    fdl_arrow_schema schema = {0};
    fdl_status status = fdl_arrow_stream_open(&self->stream, &self->source, &schema, error);
    if (status == FDL_OK)
        status = fdl_arrow_schema_compare(&self->schema, &schema, error);
    fdl_arrow_schema_free(&schema);
    if (status == FDL_OK)
        return FDL_OK;
    fdl_arrow_stream_close(&self->stream);
    return fdl_fail_within(error, status, "cannot read the table again: ");
}

static fdl_status reach_row(arrow *self, const fdl_sample *sample, fdl_error *error)
{
    part *rows = &self->current;
    if (sample->ticket.record == 0 && self->begun)
        FDL_TRY(start_again(self, error));
    self->begun = true;
    while (sample->ticket.record - rows->first >= rows->batch.length) {
        if (fdl_sample_cancelled(sample))
            return fdl_fail(error, FDL_CANCELLED, "the run has stopped");
        rows->first += rows->batch.length;
        FDL_TRY(fdl_arrow_stream_next(&self->stream, &self->schema, &rows->batch, error));
    }
    return FDL_OK;
}

/* A producer may block, but FDL_WAITS would have the rows handed over one by one. A stream has its
 * own stage anyway. */
static fdl_status run_stream(void *state, fdl_sample *sample, fdl_error *error)
{
    arrow *self = state;
    const fdl_status status = reach_row(self, sample, error);
    if (status == FDL_OK)
        return write_row(self, &self->current, sample, error);
    /* A broken stream is no bad sample: skipping it would lose all the rest. */
    return status == FDL_ERROR_DATA ? FDL_ERROR_SYSTEM : status;
}

/* It takes at most `limit` bytes of the numbers, or of each string. */
static void hash_value(const fdl_arrow_value *value, int64_t limit, fdl_data_hash *hash)
{
    const fdl_tensor *tensor = &value->tensor;
    hash->value = XXH3_64bits_withSeed(tensor->shape, sizeof tensor->shape, hash->value);
    if (!fdl_dtype_is_string(tensor->dtype)) {
        fdl_data_hash_add(hash, tensor->data, FDL_MIN(fdl_tensor_size(tensor), (size_t)limit));
        return;
    }
    const fdl_string *strings = tensor->data;
    for (int64_t i = fdl_tensor_count(tensor); i-- > 0;) {
        const char *end = strings[i].data + strings[i].size;
        const char *slash = value->is_path ? memrchr(strings[i].data, '/', strings[i].size) : NULL;
        const char *start = slash ? slash + 1 : strings[i].data; /* a folder may move */
        fdl_data_hash_add(hash, start, (size_t)FDL_MIN(end - start, limit));
    }
}

/* `shapes` has an entry for each column, to which the row's shapes are added, or is NULL. */
static fdl_status hash_values(arrow *self, int64_t row, int64_t limit, fdl_data_hash *hash,
                              fdl_seen_shapes *shapes, fdl_error *error)
{
    for (int i = 0; i < self->chosen.count; i++) {
        fdl_arena_reset(&self->peeked);
        fdl_arrow_value value;
        const fdl_status status =
            find_value(self, find_part(self, row), row, i, &self->peeked, &value, NULL);
        if (status == FDL_ERROR_SYSTEM)
            return fdl_fail_memory(error);
        if (status == FDL_OK)
            hash_value(&value, limit, hash);
        else
            fdl_data_hash_add(hash, "bad", 3);
        if (status == FDL_OK && shapes)
            fdl_seen_shapes_add(&shapes[i], &value.tensor);
    }
    return FDL_OK;
}

/* Finds the fingerprint, and the columns' lengths: a list's type leaves its size open even if all
 * rows agree on it, as an embedding's do. A table may be huge, and mapped from a disk, so this
 * takes rows from all over it and not all. */
static fdl_status inspect_rows(arrow *self, fdl_operator *op, fdl_error *error)
{
    fdl_seen_shapes *shapes =
        fdl_arena_zeroed(&op->arena, (size_t)self->chosen.count, sizeof *shapes);
    if (!shapes)
        return fdl_fail_memory(error);
    fdl_data_hash hash = {op->fingerprint, INT64_MAX};
    const int64_t stride = FDL_DIVIDE_UP(op->length, FINGERPRINTED_ROWS);
    for (int64_t row = 0; row < op->length; row += stride)
        FDL_TRY(hash_values(self, row, FINGERPRINTED_BYTES, &hash, shapes, error));
    op->fingerprint = hash.value;

    /* The stride could miss lengths that come in a cycle. These rows are not in the fingerprint. */
    for (int64_t row = 1; stride > 1 && row < FIRST_COMPARED_ROWS; row++)
        FDL_TRY(hash_values(self, row, 0, &hash, shapes, error));
    for (int i = 0; i < self->chosen.count; i++)
        op->schema.fields[self->first_id + i].lengths =
            (fdl_length_axes){FDL_LENGTHS_KNOWN, shapes[i].varied};
    return FDL_OK;
}

static fdl_status hash_row(void *state, int64_t row, fdl_data_hash *hash, fdl_error *error)
{
    return hash_values(state, row, INT64_MAX, hash, NULL, error);
}

static fdl_status hash_data(const fdl_operator *op, uint64_t *hash, fdl_error *error)
{
    return fdl_data_hash_rows(op, hash_row, hash, error);
}

static fdl_status take_batches(arrow *self, fdl_error *error)
{
    for (int64_t capacity = 0, rows = 0;;) {
        if (self->part_count == capacity) {
            capacity = 2 * capacity + 16;
            part *parts = reallocarray(self->parts, (size_t)capacity, sizeof *parts);
            if (!parts)
                return fdl_fail_memory(error);
            self->parts = parts;
        }
        struct ArrowArray *batch = &self->current.batch;
        const fdl_status status = fdl_arrow_stream_next(&self->stream, &self->schema, batch, error);
        if (status != FDL_OK)
            return status == FDL_END ? FDL_OK : status;
        if (batch->length > FDL_MAX_LENGTH - rows)
            return fdl_fail(error, FDL_ERROR_DATA, "the table has more than 2^62 rows");
        if (batch->length == 0)
            continue;
        self->parts[self->part_count++] = (part){*batch, rows};
        rows += batch->length;
        *batch = (struct ArrowArray){0};
    }
}

static fdl_status run_arrow(void *state, fdl_sample *sample, fdl_error *error)
{
    const arrow *self = state;
    return (self->is_resident ? run_resident : run_stream)(state, sample, error);
}

static fdl_status open_resident(arrow *self, fdl_operator *op, fdl_error *error)
{
    static const fdl_source_functions functions = {.hash_data = hash_data};
    op->as_source->functions = &functions;
    self->is_resident = true;
    FDL_TRY(take_batches(self, error));
    int64_t *counts = fdl_arena_zeroed(&self->peeked, (size_t)self->part_count, sizeof *counts);
    if (!counts)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < self->part_count; i++)
        counts[i] = self->parts[i].batch.length;
    FDL_TRY(fdl_operator_set_shards(op, counts, self->part_count, error));
    return inspect_rows(self, op, error);
}

static fdl_status declare_columns(arrow *self, fdl_operator *op, fdl_error *error)
{
    self->first_id = op->schema.id_count;
    for (int i = 0; i < self->chosen.count; i++) {
        fdl_column column = self->chosen.at[i].column;
        if (strcmp(column.name, "index") == 0)
            column.name = "table_index";
        if (fdl_schema_find(&op->schema, column.name) >= 0)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "two columns would be named '%s'; rename one, or list the others in "
                            "`columns`",
                            column.name);
        FDL_TRY(fdl_operator_declare(op, &column, NULL, error));
        const fdl_type_name type = fdl_column_type_text(&column);
        fdl_operator_fingerprint(op, column.name, strlen(column.name));
        fdl_operator_fingerprint(op, type.text, strlen(type.text));
    }
    return FDL_OK;
}

/* Arrow's interface does not say where a table is stored, so it has no folder. */
static fdl_status prepare_files(arrow *self, fdl_operator *op, fdl_error *error)
{
    for (int i = 0; i < self->chosen.count; i++) {
        if (self->chosen.at[i].path)
            return fdl_named_files_prepare(&self->files, NULL, &op->arena, error);
    }
    return FDL_OK;
}

static fdl_status open_arrow(void *state, fdl_operator *op, fdl_error *error)
{
    arrow *self = state;
    self->source = *self->table;
    FDL_TRY(fdl_arrow_stream_open(&self->stream, &self->source, &self->schema, error));
    FDL_TRY(fdl_arrow_columns_choose(&self->chosen, &self->schema, self->columns.texts,
                                     self->columns.count, error));
    FDL_TRY(declare_columns(self, op, error));
    FDL_TRY(prepare_files(self, op, error));
    return self->source.resident ? open_resident(self, op, error) : FDL_OK;
}

static void close_arrow(void *state)
{
    arrow *self = state;
    for (int64_t i = 0; i < self->part_count; i++)
        fdl_arrow_batch_drop(&self->parts[i].batch);
    free(self->parts);
    fdl_arrow_batch_drop(&self->current.batch);
    fdl_arrow_stream_close(&self->stream);
    fdl_arrow_schema_free(&self->schema);
    fdl_arena_free(&self->peeked);
}

const fdl_descriptor fdl_arrow_op = {
    .name = "arrow",
    .help = "Reads the rows of an Arrow table that the program gives: with random access if it is "
            "in memory or mapped, and else as a stream. Columns: the table's, and `index`. A "
            "table's own `index` becomes `table_index`.",
    .kind = FDL_SOURCE,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(arrow, table, POINTER), .required = true,
             .help = "Given by fdl_pipeline_add_arrow()."},
            {FDL_PARAM(arrow, columns, TEXT), .max_count = INT_MAX,
             .help = "Which of the table's to read; by default, all. A struct's field is "
                     "`parent.child`."},
            {FDL_NAMED_FILES_PARAM(arrow, root, TEXT),
             .help =
                 "For a struct of `bytes` and `path`: the folder that the paths start from, and "
                 "may not leave. By default they stay inside Hugging Face's cache."},
            {FDL_ALLOW_PARAM(arrow)},
            {FDL_NAMED_FILES_PARAM(arrow, outside, BOOL), .fallback = "false",
             .help =
                 "Whether a path may lead to any file. Give it only for a table that you trust."},
            {0},
        },
    .state_size = sizeof(arrow),
    .open = open_arrow,
    .start = start_arrow,
    .run = run_arrow,
    .peek = peek_resident,
    .close = close_arrow,
};
