/* The source of Arrow tables. A resident table keeps all its record batches, and has random access.
 * Any other table is a stream, which holds one record batch at a time. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/base.h"
#include "core/columns.h"
#include "core/data_hash.h"
#include "core/error.h"
#include "core/sample.h"
#include "ops/batch/axes.h"
#include "ops/sources/arrow_table.h"
#include "ops/sources/whole_file.h"

enum {
    FINGERPRINTED_ROWS = 1024,
    FINGERPRINTED_BYTES = 4096, /* of each value */
    FIRST_COMPARED_ROWS = 32,
};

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

/* Replaces a path with the file's contents. */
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
    if (self->is_resident && value->can_be_borrowed && !value->is_path) {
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

static fdl_status peek_resident(void *state, int64_t row, int column, void *element,
                                fdl_error *error)
{
    arrow *self = state;
    const int position = column - self->first_id;
    fdl_arena_reset(&self->peek_arena);
    fdl_arrow_value value;
    fdl_status status =
        find_value(self, find_part(self, row), row, position, &self->peek_arena, &value, error);
    if (status == FDL_OK && fdl_dtype_is_string(value.tensor.dtype))
        status = copy_strings(self, &value, &self->peek_arena, error);
    if (status != FDL_OK)
        return blame(self, row, position, status, error);
    memcpy(element, value.tensor.data, fdl_dtype_size(value.tensor.dtype));
    return FDL_OK;
}

static fdl_status advance_to_row(arrow *self, int64_t row, const fdl_sample *sample,
                                 fdl_error *error)
{
    part *rows = self->parts;
    if (row == 0 && self->has_begun) {
        fdl_arrow_batch_drop(&rows->batch);
        rows->first = 0;
        FDL_TRY(fdl_arrow_reader_rewind(&self->reader, error));
    }
    self->has_begun = true;
    while (row - rows->first >= rows->batch.length) {
        if (fdl_sample_cancelled(sample))
            return fdl_fail(error, FDL_CANCELLED, "the run has stopped");
        rows->first += rows->batch.length;
        FDL_TRY(fdl_arrow_reader_next(&self->reader, &rows->batch, error));
        if (rows->batch.length > 0)
            fdl_arrow_find_cells(self);
    }
    return FDL_OK;
}

/* Brings a row into `parts`. A producer may block, but the source lacks FDL_WAITS, which would make
 * it pass on its rows one by one. A stream shares its stage only with quick work anyway. */
static fdl_status load_row(arrow *self, int64_t row, const fdl_sample *sample, fdl_error *error)
{
    const fdl_status status = self->is_resident ? FDL_OK : advance_to_row(self, row, sample, error);
    /* A broken stream is not a bad sample: skipping it would lose all the remaining rows. */
    return status == FDL_ERROR_DATA ? FDL_ERROR_SYSTEM : status;
}

static fdl_status run_arrow(void *state, fdl_sample *sample, fdl_error *error)
{
    FDL_TRY(load_row(state, sample->ticket.record, sample, error));
    return write_row(state, find_part(state, sample->ticket.record), sample, error);
}

/* A stream's chunk ends with its record batch. */
static fdl_status run_arrow_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    const arrow *self = state;
    const int64_t first = chunk->indices[0];
    const fdl_status status = load_row(state, first, chunk->sample, error);
    if (!self->is_resident) {
        const int64_t held = self->parts->first + self->parts->batch.length - first;
        chunk->count = status == FDL_OK ? FDL_MIN(chunk->count, held) : 1;
    }
    return status == FDL_OK ? fdl_arrow_read_chunk(self, chunk, error) : status;
}

/* Hashes at most `limit` bytes of the numbers, or of each string. */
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
        fdl_arena_reset(&self->peek_arena);
        fdl_arrow_value value;
        const fdl_status status =
            find_value(self, find_part(self, row), row, i, &self->peek_arena, &value, NULL);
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

/* Finds the fingerprint, and the axes along which each column's rows differ. The type alone does
 * not tell those: a list has no declared size even if all its rows agree, as embeddings do. A table
 * may be huge, or mapped from a disk, so only some evenly spaced rows are read. */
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

static fdl_status load_batches(arrow *self, fdl_error *error)
{
    for (int64_t capacity = 0, rows = 0;;) {
        if (self->part_count == capacity) {
            capacity = 2 * capacity + 16;
            part *parts = reallocarray(self->parts, (size_t)capacity, sizeof *parts);
            if (!parts)
                return fdl_fail_memory(error);
            self->parts = parts;
        }
        struct ArrowArray batch = {0};
        const fdl_status status = fdl_arrow_reader_next(&self->reader, &batch, error);
        if (status != FDL_OK)
            return status == FDL_END ? FDL_OK : status;
        if (batch.length == 0) {
            fdl_arrow_batch_drop(&batch);
            continue;
        }
        self->parts[self->part_count++] = (part){batch, rows};
        if (batch.length > FDL_MAX_LENGTH - rows)
            return fdl_fail(error, FDL_ERROR_DATA, "the table has more than 2^62 rows");
        rows += batch.length;
    }
}

static fdl_status open_stream(arrow *self, fdl_operator *op, fdl_error *error)
{
    op->as_source->streams_chunks = true;
    self->parts = calloc(1, sizeof *self->parts);
    self->part_count = self->parts != NULL;
    return self->parts ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status open_resident(arrow *self, fdl_operator *op, fdl_error *error)
{
    static const fdl_source_functions functions = {.hash_data = hash_data};
    op->as_source->functions = &functions;
    self->is_resident = true;
    /* The fingerprint covers the values of all chosen columns, whichever the plan reads. */
    FDL_TRY(fdl_arrow_reader_narrow(&self->reader, &self->chosen, NULL, error));
    FDL_TRY(load_batches(self, error));
    int64_t *counts = fdl_arena_zeroed(&self->peek_arena, (size_t)self->part_count, sizeof *counts);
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

/* Arrow's interface does not say where a table is stored, so its paths have no default folder. */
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
    FDL_TRY(fdl_arrow_reader_open(&self->reader, self->table, error));
    FDL_TRY(fdl_arrow_columns_choose(&self->chosen, &self->reader.schema, self->columns.texts,
                                     self->columns.count, error));
    FDL_TRY(declare_columns(self, op, error));
    FDL_TRY(prepare_files(self, op, error));
    return self->table->resident ? open_resident(self, op, error) : open_stream(self, op, error);
}

static fdl_status narrow_stream(arrow *self, fdl_operator *op, fdl_error *error)
{
    bool *needed = fdl_arena_zeroed(&op->arena, (size_t)self->chosen.count, sizeof *needed);
    if (!needed)
        return fdl_fail_memory(error);
    for (int i = 0; i < self->chosen.count; i++)
        needed[i] = fdl_operator_needs(op, self->first_id + i);
    return fdl_arrow_reader_narrow(&self->reader, &self->chosen, needed, error);
}

static fdl_status start_arrow(void *state, fdl_operator *op, fdl_error *error)
{
    arrow *self = state;
    if (!self->is_resident)
        FDL_TRY(narrow_stream(self, op, error));
    return fdl_arrow_start_chunks(self, op, error);
}

static void close_arrow(void *state)
{
    arrow *self = state;
    for (int64_t i = 0; i < self->part_count; i++)
        fdl_arrow_batch_drop(&self->parts[i].batch);
    free(self->parts);
    fdl_arrow_reader_close(&self->reader);
    fdl_arena_free(&self->peek_arena);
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
    .run_chunk = run_arrow_chunk,
    .peek = peek_resident,
    .close = close_arrow,
};
