/* The source `shards`, which reads datasets in Feedline's own format (see
 * shard/format/reader.h). */
#include <feedline/iterator.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "core/error.h"
#include "core/memory.h"
#include "core/sample.h"
#include "io/paths.h"
#include "io/prefetch_gate.h"
#include "ops/sources/held_out.h"
#include "shard/format/prefetcher.h"
#include "shard/format/read_many.h"

typedef struct shards {
    fdl_list path;
    bool all_splits;
    const char *keep_records, *keep_tables;

    fdl_names folders;
    fdl_reader reader;
    int *column_ids; /* one for each stored column */
    fdl_prefetch_gate prefetch_gate;
    fdl_prefetcher prefetcher;
    fdl_arena peek_scratch;
    atomic_bool remote_started;
    bool skips_payloads; /* no column in the records' payloads is needed */
} shards;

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

/* Checks the local shards, so that a missing or truncated shard is reported now and not hours into
 * the run. */
static fdl_status declare_shards(const fdl_manifest *manifest, fdl_operator *op, fdl_error *error)
{
    int64_t *counts = fdl_arena_zeroed(&op->arena, (size_t)manifest->shard_count, sizeof *counts);
    if (!counts)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < manifest->shard_count; i++) {
        const fdl_shard *shard = &manifest->shards[i];
        const fdl_status status = shard->url ? FDL_OK : fdl_shard_check(shard, error);
        if (status != FDL_OK)
            return fdl_fail_within(error, status, "%s: ", shard->path);
        counts[i] = shard->info.records;
        fdl_operator_fingerprint(op, &shard->id, sizeof shard->id);
    }
    op->as_selector->cut_by_size = true;
    return fdl_operator_set_shards(op, counts, manifest->shard_count, error);
}

static void prefetch_from_disk(void *state, int64_t index)
{
    shards *self = state;
    if (fdl_prefetch_gate_admits(&self->prefetch_gate, index))
        fdl_prefetcher_request(&self->prefetcher, index);
}

static fdl_status read_hash(void *state, int64_t index, fdl_arena *scratch, uint8_t hash[16],
                            fdl_error *error)
{
    const fdl_row *row = NULL;
    FDL_TRY(fdl_reader_read_row(&((const shards *)state)->reader, index, scratch, &row,
                                &(fdl_record){0}, error));
    memcpy(hash, row->hash, sizeof row->hash);
    return FDL_OK;
}

static void read_ahead(void *state, const int64_t *records, int count, fdl_arena *arena,
                       void **data)
{
    fdl_reader_read_many(&((const shards *)state)->reader, records, count, arena, data);
}

static void interrupt(void *state)
{
    fdl_client_stop(((shards *)state)->reader.client);
}

static const fdl_source_functions local_functions = {
    .stored_hash = read_hash, .prefetch_from_disk = prefetch_from_disk, .read_ahead = read_ahead};
static const fdl_source_functions remote_functions = {.stored_hash = read_hash,
                                                      .interrupt = interrupt};

static fdl_status open_remote(fdl_reader *reader, fdl_operator *op, fdl_error *error)
{
    FDL_TRY(fdl_reader_connect(reader, error));
    op->flags |= FDL_WAITS;
    op->as_source->functions = &remote_functions;
    op->as_source->min_workers = FDL_DOWNLOADERS;
    if (fdl_remote_shards_exceed_cache(reader->remote))
        op->report.advice =
            "its shards do not all fit in the disk cache; raise FEEDLINE_CACHE_SIZE, or "
            "use shuffle: {mode: window}";
    return FDL_OK;
}

static fdl_status open_shards(void *state, fdl_operator *op, fdl_error *error)
{
    shards *self = state;
    size_t record_memory = fdl_memory_default_size(op, FDL_MEMORY_FOR_RECORDS, FDL_USUAL_KEPT_SIZE);
    size_t table_memory = record_memory; /* only one of the two is used */
    FDL_TRY(fdl_memory_parse_size("keep_records", self->keep_records, &record_memory, error));
    FDL_TRY(fdl_memory_parse_size("keep_tables", self->keep_tables, &table_memory, error));
    fdl_reader *reader = &self->reader;
    FDL_TRY(fdl_paths_expand(&self->path, NULL, &self->folders, error));
    if (!self->all_splits)
        FDL_TRY(fdl_held_out_check(&self->path, &self->folders, error));
    const char **folders =
        fdl_arena_zeroed(&op->arena, (size_t)self->folders.count, sizeof(char *));
    if (!folders)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < self->folders.count; i++)
        folders[i] = fdl_names_at(&self->folders, i);
    reader->shared_client = op->run->shared_client;
    FDL_TRY(fdl_reader_open(reader, folders, (int)self->folders.count, record_memory, table_memory,
                            error));
    FDL_TRY(declare_columns(self, op, error));
    FDL_TRY(declare_shards(&reader->manifest, op, error));
    op->class_origin = FDL_CLASSES_STORED;
    fdl_prefetch_gate_init(&self->prefetch_gate, &op->as_source->prefetch_distance,
                           reader->size / reader->records);
    if (reader->client)
        return open_remote(reader, op, error);
    op->as_source->functions = &local_functions;
    return fdl_prefetcher_open(&self->prefetcher, reader, error);
}

static fdl_status attach_seek_indexes(const shards *self, fdl_sample *sample, fdl_record *record,
                                      fdl_error *error)
{
    const fdl_manifest *manifest = &self->reader.manifest;
    if (!manifest->shards[fdl_reader_locate(&self->reader, sample->ticket.record).shard].indexed)
        return FDL_OK;
    for (int i = 0; i < manifest->layout.count; i++) {
        if (!fdl_column_holds_files(&manifest->layout.columns[i].column))
            continue;
        fdl_string index;
        FDL_TRY(fdl_record_take_seek_index(record, &index, error));
        if (!fdl_value_attach_sidecars(&sample->values[self->column_ids[i]], &index, index.size > 0,
                                       &sample->scratch))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

/* Enables downloads of whole shards, unless the later operators select less than half of the
 * records. Their lengths are known only once the run has started. */
static void start_remote(shards *self, const fdl_operator *op)
{
    self->remote_started = true;
    /* Sources share a client when there are many of them. They cannot each have the threads and
     * connections that downloading whole shards needs. */
    if (op->run->shared_client)
        return;
    const int64_t half = op->length / 2;
    for (; op && op->last_selector; op = op->parent) {
        const int64_t ranks = op->partitioned ? op->run->world : 1;
        if (op->length != FDL_ENDLESS && op->length < half / ranks)
            return;
    }
    fdl_remote_shards_expect_all(self->reader.remote);
}

static fdl_status read_record(shards *self, fdl_sample *sample, fdl_record *record,
                              fdl_error *error)
{
    const int64_t index = sample->ticket.record;
    if (self->reader.remote) {
        if (!self->remote_started)
            start_remote(self, sample->op);
        return fdl_reader_read_pooled(&self->reader, index, &sample->scratch, sample->pool,
                                      fdl_sample_local(sample), record, error);
    }
    const int64_t before = fdl_prefetch_gate_before(&self->prefetch_gate, index);
    FDL_TRY(fdl_reader_read(&self->reader, index, &sample->scratch, record, error));
    fdl_prefetch_gate_after(&self->prefetch_gate, before,
                            fdl_byte_span_size(record->parts[FDL_PART_PAYLOAD]) +
                                fdl_byte_span_size(record->parts[FDL_PART_TEXT]));
    return FDL_OK;
}

/* A stage that waits (FDL_WAITS) must pass every value on to the next stage, which normally means
 * copying it out of scratch memory. The first column of files avoids that copy by taking over the
 * buffer that holds the payload. */
static void share_payload(const shards *self, fdl_sample *sample, const char *payload)
{
    char *buffer = *fdl_sample_local(sample);
    const fdl_layout *layout = &self->reader.manifest.layout;
    if (!buffer || payload != buffer + FDL_PAYLOAD_HEADROOM)
        return;
    for (int i = 0; i < layout->count; i++) {
        if (!fdl_column_holds_files(&layout->columns[i].column))
            continue;
        fdl_value *value = &sample->values[self->column_ids[i]];
        const size_t count = 1 + (size_t)fdl_tensor_sidecar_count(&value->tensor);
        value->buffer = value->tensor.data =
            memcpy(buffer, value->tensor.data, count * sizeof(fdl_string));
        return;
    }
}

static inline fdl_status lend_column(const shards *self, fdl_sample *sample, fdl_record *record,
                                     int position, fdl_error *error)
{
    const fdl_stored_column *column = &self->reader.manifest.layout.columns[position];
    const void *data = column->fixed ? fdl_record_take_fixed(record, column) : NULL;
    if (data) {
        fdl_sample_lend(sample, self->column_ids[position], data, NULL);
        return FDL_OK;
    }
    fdl_tensor value;
    FDL_TRY(fdl_record_take(record, column, &sample->scratch, &value, error));
    fdl_sample_lend(sample, self->column_ids[position], value.data, value.shape);
    return FDL_OK;
}

static fdl_status start_shards(void *state, fdl_operator *op, fdl_error *error)
{
    shards *self = state;
    const fdl_layout *layout = &self->reader.manifest.layout;
    bool has_payloads = false, needs_payloads = false;
    for (int i = 0; i < layout->count; i++) {
        const bool in_payload = layout->columns[i].part == FDL_PART_PAYLOAD;
        has_payloads |= in_payload;
        needs_payloads |= in_payload && fdl_operator_needs(op, self->column_ids[i]);
    }
    /* A dataset that is cached in memory is read whole anyway. */
    self->skips_payloads = has_payloads && !needs_payloads && !self->reader.groups;
    if (self->skips_payloads && !self->reader.remote)
        op->as_source->prefetch_distance = 0;
    const int64_t record_size = self->reader.size / self->reader.records;
    if (!self->skips_payloads && !self->reader.client && !self->reader.groups &&
        record_size <= FDL_MAX_GATHERED_SIZE)
        op->as_source->read_ahead_size = (int)record_size;
    return FDL_OK;
}

static fdl_status read_without_payload(const shards *self, fdl_sample *sample, fdl_error *error)
{
    const fdl_row *row = NULL;
    fdl_record record;
    FDL_TRY(fdl_reader_read_row(&self->reader, sample->ticket.record, &sample->scratch, &row,
                                &record, error));
    const fdl_layout *layout = &self->reader.manifest.layout;
    for (int i = 0; i < layout->count; i++) {
        if (layout->columns[i].part != FDL_PART_PAYLOAD)
            FDL_TRY(lend_column(self, sample, &record, i, error));
    }
    return FDL_OK;
}

/* The sample borrows its values from memory that lasts at least as long as its scratch memory. */
static fdl_status run_shards(void *state, fdl_sample *sample, fdl_error *error)
{
    shards *self = state;
    fdl_record record;
    const fdl_record *ready = fdl_sample_take_ready(sample);
    if (ready) {
        record = *ready;
    } else if (!fdl_reader_read_cached(&self->reader, sample->ticket.record, &record)) {
        if (self->skips_payloads && !sample->needs_all_columns)
            return read_without_payload(self, sample, error);
        FDL_TRY(read_record(self, sample, &record, error));
    }
    const char *payload = record.parts[FDL_PART_PAYLOAD].start;

    const fdl_layout *layout = &self->reader.manifest.layout;
    for (int i = 0; i < layout->count; i++)
        FDL_TRY(lend_column(self, sample, &record, i, error));
    if (self->reader.manifest.indexed)
        FDL_TRY(attach_seek_indexes(self, sample, &record, error));
    if (self->reader.remote)
        share_payload(self, sample, payload);
    return FDL_OK;
}

static void prefetch_record(const void *state, int64_t index)
{
    fdl_reader_prefetch(&((const shards *)state)->reader, index);
}

static const char *name_record(const void *state, int64_t index)
{
    const fdl_reader *reader = &((const shards *)state)->reader;
    return reader->manifest.shards[fdl_reader_locate(reader, index).shard].path;
}

/* Reads the payload only if the column is stored there, as columns of bytes are. */
static fdl_status read_value(shards *self, int64_t index, int position, fdl_tensor *value,
                             fdl_error *error)
{
    const fdl_stored_column *columns = self->reader.manifest.layout.columns;
    const fdl_row *row = NULL;
    fdl_record record;
    if (columns[position].part == FDL_PART_PAYLOAD)
        FDL_TRY(fdl_reader_read(&self->reader, index, &self->peek_scratch, &record, error));
    else
        FDL_TRY(
            fdl_reader_read_row(&self->reader, index, &self->peek_scratch, &row, &record, error));
    for (int i = 0; i < position; i++) {
        if (columns[i].part == columns[position].part)
            FDL_TRY(fdl_record_take(&record, &columns[i], &self->peek_scratch, value, error));
    }
    return fdl_record_take(&record, &columns[position], &self->peek_scratch, value, error);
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

    fdl_arena_reset(&self->peek_scratch);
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
    fdl_arena_free(&self->peek_scratch);
    fdl_prefetcher_close(&self->prefetcher);
    fdl_reader_close(&self->reader);
    fdl_names_free(&self->folders);
}

const fdl_descriptor fdl_shards_op = {
    .name = "shards",
    .help = "Reads a dataset that `feedline pack` wrote, and checks each record against its "
            "checksum. Columns: those that were packed, and `index`.",
    .kind = FDL_SOURCE,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(shards, path, TEXT), .required = true, .max_count = INT_MAX,
             .help = "The dataset's folder or URL, or several with the same columns and classes."},
            {FDL_PARAM(shards, keep_records, TEXT),
             .help = "A dataset that fits in this much memory stays there once it has been read "
                     "and checked. With 0, every epoch reads the files. By default 256M, or less "
                     "where this rank has little memory."},
            {FDL_PARAM(shards, keep_tables, TEXT),
             .help = "Memory for the shards' tables, which hold each record's place, single "
                     "numbers and text. Records beyond it take one or two more reads. It has the "
                     "same default as `keep_records`."},
            {FDL_ALL_SPLITS_PARAM(shards)},
            {0},
        },
    .state_size = sizeof(shards),
    .open = open_shards,
    .start = start_shards,
    .run = run_shards,
    .close = close_shards,
    .free_local = fdl_buffer_release,
    .record_name = name_record,
    .prefetch = prefetch_record,
    .peek = peek_column,
};
