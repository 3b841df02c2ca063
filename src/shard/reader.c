#include "shard/reader.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "shard/checksum.h"

fdl_status fdl_reader_open(fdl_reader *reader, const char *const *folders, int folder_count,
                           size_t table_memory, fdl_error *error)
{
    fdl_manifest *manifest = &reader->manifest;
    FDL_TRY(fdl_manifests_join(manifest, folders, folder_count, &reader->arena, error));
    reader->ends = fdl_arena_zeroed(&reader->arena, (size_t)manifest->shard_count, sizeof(int64_t));
    reader->files = fdl_open_shards_new(manifest->shards, manifest->shard_count);
    if (!reader->ends || !reader->files)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < manifest->shard_count; i++) {
        const fdl_shard_info *info = &manifest->shards[i].info;
        if (__builtin_add_overflow(reader->size, info->size, &reader->size))
            return fdl_fail(error, FDL_ERROR_DATA, "%s claims an impossible size", folders[0]);
        reader->ends[i] = reader->records += info->records;
    }
    return fdl_table_cache_open(&reader->tables, manifest, reader->files, table_memory, error);
}

void fdl_reader_close(fdl_reader *reader)
{
    fdl_table_cache_close(&reader->tables);
    fdl_open_shards_free(reader->files);
    fdl_arena_free(&reader->arena);
}

/* The search has no branch to mispredict, as each would be for shuffled records. */
fdl_address fdl_reader_locate(const fdl_reader *reader, int64_t index)
{
    int64_t shard = 0;
    for (int64_t count = reader->manifest.shard_count; count > 1; count -= count / 2)
        shard += reader->ends[shard + count / 2 - 1] <= index ? count / 2 : 0;
    return (fdl_address){shard, index - (shard > 0 ? reader->ends[shard - 1] : 0)};
}

static fdl_status read_span(const fdl_reader *self, int64_t shard, uint64_t offset, size_t size,
                            fdl_arena *scratch, fdl_byte_span *span, fdl_error *error)
{
    char *bytes = fdl_arena_alloc(scratch, size);
    if (!bytes)
        return fdl_fail_memory(error);
    *span = (fdl_byte_span){bytes, bytes + size};
    return fdl_open_shards_read(self->files, shard, (int64_t)offset, bytes, size, error);
}

static fdl_status read_table(const fdl_reader *self, int64_t shard, uint64_t offset, size_t size,
                             fdl_arena *scratch, fdl_byte_span *span, fdl_error *error)
{
    const char *cached = fdl_table_cache_view(&self->tables, shard, offset, size);
    if (!cached)
        return read_span(self, shard, (uint64_t)self->manifest.shards[shard].table_offset + offset,
                         size, scratch, span, error);
    *span = (fdl_byte_span){cached, cached + size};
    return FDL_OK;
}

static bool lies_within(uint64_t offset, uint64_t size, int64_t whole)
{
    return offset <= (uint64_t)whole && size <= (uint64_t)whole - offset;
}

static fdl_status fail_row(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the record's row has a wrong checksum: the shard is damaged, or was swapped "
                    "for another");
}

fdl_status fdl_reader_row(const fdl_reader *reader, fdl_address address, fdl_arena *scratch,
                          const fdl_row **row, fdl_record *record, fdl_error *error)
{
    const fdl_shard *shard = &reader->manifest.shards[address.shard];
    const size_t row_size = reader->manifest.layout.row_size;
    fdl_byte_span *numbers = &record->parts[FDL_PART_NUMBERS],
                  *text = &record->parts[FDL_PART_TEXT];
    FDL_TRY(read_table(reader, address.shard, (uint64_t)address.number * row_size, row_size,
                       scratch, numbers, error));
    const fdl_row *found = *row = (const fdl_row *)numbers->start;
    numbers->start += sizeof *found;
    *text = record->parts[FDL_PART_PAYLOAD] = (fdl_byte_span){numbers->end, numbers->end};

    if (!lies_within(found->text_offset, found->text_size, shard->table_size) ||
        !lies_within(found->payload_offset, found->payload_size, shard->info.size))
        return fail_row(error);
    if (found->text_size > 0)
        FDL_TRY(read_table(reader, address.shard, found->text_offset, found->text_size, scratch,
                           text, error));
    if (found->checksum !=
        fdl_row_checksum(found, row_size, text->start, shard->id, address.number))
        return fail_row(error);
    return FDL_OK;
}

fdl_status fdl_reader_payload(const fdl_reader *reader, fdl_address address, const fdl_row *row,
                              fdl_arena *scratch, fdl_record *record, fdl_error *error)
{
    fdl_byte_span *payload = &record->parts[FDL_PART_PAYLOAD];
    if (row->payload_size == 0)
        return FDL_OK;
    FDL_TRY(read_span(reader, address.shard, row->payload_offset, row->payload_size, scratch,
                      payload, error));
    if (XXH3_64bits(payload->start, row->payload_size) != row->payload_checksum)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the record's payload has a wrong checksum: the shard is damaged");
    return FDL_OK;
}

static fdl_status verify_record(const fdl_reader *self, fdl_address address, fdl_arena *scratch,
                                fdl_error *error)
{
    const fdl_layout *layout = &self->manifest.layout;
    const fdl_row *row = NULL;
    fdl_record record;
    FDL_TRY(fdl_reader_row(self, address, scratch, &row, &record, error));
    FDL_TRY(fdl_reader_payload(self, address, row, scratch, &record, error));
    for (int i = 0; i < layout->count; i++)
        FDL_TRY(fdl_record_take(&record, &layout->columns[i], scratch, &(fdl_tensor){0}, error));
    return FDL_OK;
}

static fdl_status verify_records(const fdl_reader *self, int64_t shard, fdl_error *error)
{
    const int64_t count = self->manifest.shards[shard].info.records;
    fdl_arena scratch = {0};
    fdl_status status = FDL_OK;
    int64_t number = 0;
    for (; number < count && status == FDL_OK; number++) {
        status = verify_record(self, (fdl_address){shard, number}, &scratch, error);
        fdl_arena_reset(&scratch);
    }
    fdl_arena_free(&scratch);
    const int64_t last_tried = self->ends[shard] - count + number - 1;
    return status == FDL_OK ? FDL_OK
                            : fdl_fail_within(error, status, "record %" PRId64 ": ", last_tried);
}

/* The whole file goes first, since that is one sequential read, which warms the rest. */
fdl_status fdl_reader_verify(const fdl_reader *reader, int64_t shard, fdl_error *error)
{
    const fdl_shard *listed = &reader->manifest.shards[shard];
    uint64_t checksum = 0;
    FDL_TRY(fdl_shard_check(listed, error));
    FDL_TRY(fdl_checksum_file(listed->path, &checksum, &(int64_t){0}, error));
    FDL_TRY(verify_records(reader, shard, error));
    if (checksum != listed->checksum)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the shard is damaged outside its records, which are all sound");
    return FDL_OK;
}
