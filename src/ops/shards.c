#include <feedline/iterator.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "core/error.h"
#include "core/sample.h"
#include "shard/kept_records.h"
#include "shard/readahead.h"

typedef struct shards {
    fdl_list path;
    const char *keep_records, *keep_tables;

    fdl_reader reader;
    int *column_ids; /* by stored column */
    fdl_kept_records kept;
    fdl_readahead readahead;
    fdl_arena peeked;
} shards;

static fdl_status read_size(const char *name, const char *text, size_t *size, fdl_error *error)
{
    *size = 0;
    if (strcmp(text, "0") == 0 || fdl_parse_size(text, size, error) == FDL_OK)
        return FDL_OK;
    return fdl_fail_within(error, FDL_ERROR_USAGE, "%s: ", name);
}

static fdl_status declare_columns(shards *self, fdl_operator *op, fdl_error *error)
{
    const fdl_layout *layout = &self->reader.manifest.layout;
    self->column_ids = fdl_arena_zeroed(&op->arena, (size_t)layout->count, sizeof(int));
    if (!self->column_ids)
        return fdl_fail_memory(error);
    for (int i = 0; i < layout->count; i++)
        FDL_TRY(fdl_operator_declare(op, &layout->columns[i].column, &self->column_ids[i], error));
    return FDL_OK;
}

/* A missing or cut shard is found now, not hours into the run. */
static fdl_status declare_shards(const fdl_manifest *manifest, fdl_operator *op, fdl_error *error)
{
    int64_t *counts = fdl_arena_zeroed(&op->arena, (size_t)manifest->shard_count, sizeof *counts);
    if (!counts)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < manifest->shard_count; i++) {
        const fdl_shard *shard = &manifest->shards[i];
        const fdl_status status = fdl_shard_check(shard, error);
        if (status != FDL_OK)
            return fdl_fail_within(error, status, "%s: ", shard->path);
        counts[i] = shard->info.records;
        fdl_operator_fingerprint(op, &shard->id, sizeof shard->id);
    }
    return fdl_operator_set_shards(op, counts, manifest->shard_count, error);
}

static void announce_record(void *state, int64_t index)
{
    shards *self = state;
    if (fdl_kept_records_at(&self->kept, index))
        fdl_readahead_pass_over(&self->readahead);
    else
        fdl_readahead_announce(&self->readahead, index);
}

static fdl_status open_shards(void *state, fdl_operator *op, fdl_error *error)
{
    shards *self = state;
    size_t record_memory = 0, table_memory = 0;
    FDL_TRY(read_size("keep_records", self->keep_records, &record_memory, error));
    FDL_TRY(read_size("keep_tables", self->keep_tables, &table_memory, error));
    /* One dataset may have a comma in its path. */
    const bool whole = self->path.unsplit && fdl_manifest_exists(self->path.unsplit);
    fdl_reader *reader = &self->reader;
    FDL_TRY(fdl_reader_open(reader, whole ? &self->path.unsplit : self->path.texts,
                            whole ? 1 : self->path.count, table_memory, error));
    FDL_TRY(declare_columns(self, op, error));
    FDL_TRY(declare_shards(&reader->manifest, op, error));
    FDL_TRY(fdl_kept_records_open(&self->kept, &reader->manifest.layout, reader->records,
                                  (size_t)reader->size, record_memory, error));
    op->readahead.hint = announce_record;
    return fdl_readahead_open(&self->readahead, reader, &op->readahead.distance, error);
}

static fdl_status read_record(shards *self, int64_t index, fdl_arena *scratch, fdl_record *record,
                              fdl_error *error)
{
    const fdl_reader *reader = &self->reader;
    const fdl_address address = fdl_reader_locate(reader, index);
    const fdl_row *row = NULL;
    const int64_t before = fdl_readahead_before(&self->readahead, index);
    FDL_TRY(fdl_reader_row(reader, address, scratch, &row, record, error));
    FDL_TRY(fdl_reader_payload(reader, address, row, scratch, record, error));
    fdl_readahead_after(&self->readahead, before, row->payload_size + row->text_size);

    /* A shard's last record is never kept, so that a cut is noticed within an epoch even when all
     * else is in memory. */
    if (index + 1 == reader->ends[address.shard])
        return fdl_open_shards_check(reader->files, address.shard, error);
    fdl_kept_records_add(&self->kept, index, record);
    return FDL_OK;
}

/* The values are lent from memory that lasts at least as long as the sample's scratch memory. */
static fdl_status run_shards(void *state, fdl_sample *sample, fdl_error *error)
{
    shards *self = state;
    const fdl_kept_record *kept = fdl_kept_records_at(&self->kept, sample->ticket.record);
    fdl_record record;
    if (kept)
        record = fdl_kept_records_view(&self->kept, kept);
    else
        FDL_TRY(read_record(self, sample->ticket.record, &sample->scratch, &record, error));

    const fdl_layout *layout = &self->reader.manifest.layout;
    for (int i = 0; i < layout->count; i++) {
        const fdl_stored_column *column = &layout->columns[i];
        const void *data = column->fixed ? fdl_record_take_fixed(&record, column) : NULL;
        if (data) {
            fdl_sample_lend(sample, self->column_ids[i], data, NULL);
            continue;
        }
        fdl_tensor value;
        FDL_TRY(fdl_record_take(&record, column, &sample->scratch, &value, error));
        fdl_sample_lend(sample, self->column_ids[i], value.data, value.shape);
    }
    return FDL_OK;
}

static void prefetch_record(const void *state, int64_t index)
{
    const shards *self = state;
    const fdl_kept_record *kept = fdl_kept_records_at(&self->kept, index);
    if (kept) {
        fdl_kept_records_prefetch(&self->kept, kept);
        return;
    }
    const fdl_address address = fdl_reader_locate(&self->reader, index);
    const size_t row_size = self->reader.manifest.layout.row_size;
    fdl_table_cache_prefetch(&self->reader.tables, address.shard, (size_t)address.number * row_size,
                             row_size);
}

static const char *name_record(const void *state, int64_t index)
{
    const fdl_reader *reader = &((const shards *)state)->reader;
    return reader->manifest.shards[fdl_reader_locate(reader, index).shard].path;
}

/* Only a column of bytes makes it read the payload. */
static fdl_status read_value(shards *self, int64_t index, int position, fdl_tensor *value,
                             fdl_error *error)
{
    const fdl_stored_column *columns = self->reader.manifest.layout.columns;
    const fdl_address address = fdl_reader_locate(&self->reader, index);
    const fdl_row *row = NULL;
    fdl_record record;
    FDL_TRY(fdl_reader_row(&self->reader, address, &self->peeked, &row, &record, error));
    if (columns[position].part == FDL_PART_PAYLOAD)
        FDL_TRY(fdl_reader_payload(&self->reader, address, row, &self->peeked, &record, error));
    for (int i = 0; i < position; i++) {
        if (columns[i].part == columns[position].part)
            FDL_TRY(fdl_record_take(&record, &columns[i], &self->peeked, value, error));
    }
    return fdl_record_take(&record, &columns[position], &self->peeked, value, error);
}

static fdl_status peek_column(void *state, int64_t index, int column, void *value, fdl_error *error)
{
    shards *self = state;
    const fdl_layout *layout = &self->reader.manifest.layout;
    int position = 0;
    while (position < layout->count && self->column_ids[position] != column)
        position++;
    if (position == layout->count || layout->columns[position].column.ndim > 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "that column is not one stored number or string");

    fdl_arena_reset(&self->peeked);
    fdl_tensor stored;
    const fdl_status status = read_value(self, index, position, &stored, error);
    if (status != FDL_OK)
        return fdl_fail_within(error, status, "%s: record %" PRId64 ": ", name_record(self, index),
                               index);
    memcpy(value, stored.data, fdl_dtype_size(stored.dtype));
    return FDL_OK;
}

static void close_shards(void *state)
{
    shards *self = state;
    fdl_arena_free(&self->peeked);
    fdl_readahead_close(&self->readahead);
    fdl_kept_records_close(&self->kept);
    fdl_reader_close(&self->reader);
}

const fdl_descriptor fdl_shards_op = {
    .name = "shards",
    .help = "Reads a dataset that `feedline pack` wrote, and checks each record against its "
            "checksum. Columns: those that were packed, and `index`.",
    .kind = FDL_SOURCE,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(shards, path, TEXT), .required = true, .max_count = INT_MAX,
             .help = "The dataset's folder, or several with the same columns and classes."},
            {FDL_PARAM(shards, keep_records, TEXT), .fallback = "256M",
             .help = "A dataset that fits in this much memory stays there once it has been read "
                     "and checked. With 0, every epoch reads the files."},
            {FDL_PARAM(shards, keep_tables, TEXT), .fallback = "256M",
             .help = "Memory for the shards' tables, which hold each record's place, single "
                     "numbers and text. Records beyond it take one or two more reads."},
            {0},
        },
    .state_size = sizeof(shards),
    .open = open_shards,
    .run = run_shards,
    .close = close_shards,
    .record_name = name_record,
    .prefetch = prefetch_record,
    .peek = peek_column,
};
