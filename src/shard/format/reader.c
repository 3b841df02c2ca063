#include "shard/format/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "io/paths.h"
#include "io/remote/url.h"
#include "shard/format/checksum.h"

enum {
    PREFETCHED_BYTES = 1024, /* beyond this, the hardware prefetcher takes over */
};

static fdl_status open_cache(fdl_reader *self, size_t record_memory, size_t table_memory,
                             fdl_error *error)
{
    FDL_TRY(fdl_shard_cache_open(&self->cache, &self->manifest, self->files, record_memory,
                                 table_memory, error));
    if (!self->cache.whole)
        return FDL_OK;
    self->groups =
        calloc((size_t)FDL_DIVIDE_UP(self->records, FDL_GROUP_SIZE), sizeof *self->groups);
    return self->groups ? FDL_OK : fdl_fail_memory(error);
}

fdl_status fdl_reader_open(fdl_reader *reader, const char *const *folders, int folder_count,
                           size_t record_memory, size_t table_memory, fdl_error *error)
{
    fdl_manifest *manifest = &reader->manifest;
    for (int i = 0; i < folder_count && !reader->client; i++) {
        if (fdl_path_is_url(folders[i]))
            FDL_TRY(fdl_client_share(reader->shared_client, &reader->client, error));
    }
    FDL_TRY(
        fdl_manifests_join(manifest, folders, folder_count, reader->client, &reader->arena, error));
    reader->ends = fdl_arena_zeroed(&reader->arena, (size_t)manifest->shard_count, sizeof(int64_t));
    if (!reader->ends)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < manifest->shard_count; i++) {
        const fdl_shard_info *info = &manifest->shards[i].info;
        if (__builtin_add_overflow(reader->size, info->size, &reader->size))
            return fdl_fail(error, FDL_ERROR_DATA, "%s claims an impossible size",
                            fdl_url_shown(folders[0]).chars);
        reader->ends[i] = reader->records += info->records;
    }
    reader->files = fdl_open_shards_new(manifest->shards, manifest->shard_count, reader->size);
    if (!reader->files)
        return fdl_fail_memory(error);
    return open_cache(reader, record_memory, table_memory, error);
}

fdl_status fdl_reader_connect(fdl_reader *reader, fdl_error *error)
{
    if (!reader->client || reader->remote)
        return FDL_OK;
    fdl_remote_shards *remote = NULL;
    const fdl_status status = fdl_remote_shards_open(&reader->manifest, reader->client,
                                                     reader->cache.whole, &remote, error);
    if (status == FDL_OK)
        fdl_open_shards_connect(reader->files, reader->remote = remote);
    else
        fdl_remote_shards_free(remote);
    return status;
}

void fdl_reader_close(fdl_reader *reader)
{
    free(reader->groups);
    fdl_shard_cache_close(&reader->cache);
    fdl_open_shards_free(reader->files);
    fdl_remote_shards_free(reader->remote);
    fdl_client_free(reader->client);
    fdl_arena_free(&reader->arena);
}

/* The state of reading one record. */
typedef struct record_read {
    const fdl_reader *reader;
    fdl_address address;
    fdl_arena *scratch;
    fdl_record *record;
    const fdl_row *row;
    bool cached;       /* every part so far came from the memory cache */
    bool bypass_cache; /* read from the server, not from a cached copy */
    fdl_pool *pool;    /* may be NULL */
    void **buffer;
} record_read;

static fdl_status read_part(record_read *self, fdl_part part, int64_t offset, size_t size,
                            fdl_error *error)
{
    const int64_t shard = self->address.shard;
    const char *cached =
        self->bypass_cache ? NULL : fdl_shard_cache_view(&self->reader->cache, shard, offset, size);
    if (cached) {
        self->record->parts[part] = (fdl_byte_span){cached, cached + size};
        return FDL_OK;
    }
    self->cached = false;
    char *bytes = fdl_arena_alloc(self->scratch, size);
    if (!bytes)
        return fdl_fail_memory(error);
    self->record->parts[part] = (fdl_byte_span){bytes, bytes + size};
    if (self->bypass_cache)
        return fdl_remote_shards_reread(self->reader->remote, shard, offset, bytes, size, error);
    return fdl_open_shards_read(self->reader->files, shard, offset, bytes, size, error);
}

bool fdl_reader_row_is_sound(const fdl_reader *reader, fdl_address address, const fdl_row *row,
                             const char *text)
{
    const fdl_manifest *manifest = &reader->manifest;
    return row->checksum == fdl_row_checksum(row, manifest->layout.row_size, text,
                                             manifest->shards[address.shard].id, address.number);
}

bool fdl_payload_is_sound(const fdl_row *row, const char *payload)
{
    return row->payload_size == 0 ||
           XXH3_64bits(payload, row->payload_size) == row->payload_checksum;
}

static fdl_status fail_row(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the record's row has a wrong checksum: the shard is damaged, or was swapped "
                    "for another");
}

static fdl_status read_row(record_read *self, fdl_error *error)
{
    const fdl_shard *shard = &self->reader->manifest.shards[self->address.shard];
    const size_t row_size = self->reader->manifest.layout.row_size;
    fdl_byte_span *parts = self->record->parts;
    FDL_TRY(read_part(self, FDL_PART_NUMBERS, fdl_reader_row_offset(self->reader, self->address),
                      row_size, error));
    const fdl_row *row = self->row = (const fdl_row *)parts[FDL_PART_NUMBERS].start;
    const char *numbers = parts[FDL_PART_NUMBERS].start += sizeof *row;
    parts[FDL_PART_TEXT] = parts[FDL_PART_PAYLOAD] = (fdl_byte_span){numbers, numbers};
    if (!fdl_row_fits(row, shard))
        return fail_row(error);
    if (row->text_size > 0)
        FDL_TRY(read_part(self, FDL_PART_TEXT, shard->table_offset + (int64_t)row->text_offset,
                          row->text_size, error));
    return fdl_reader_row_is_sound(self->reader, self->address, row, parts[FDL_PART_TEXT].start)
               ? FDL_OK
               : fail_row(error);
}

static fdl_status fail_payload(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the record's payload has a wrong checksum: the shard is damaged");
}

static char *allocate_payload(record_read *self)
{
    if (!self->pool)
        return fdl_arena_alloc(self->scratch, self->row->payload_size);
    fdl_buffer_release(*self->buffer);
    *self->buffer =
        fdl_buffer_new(self->pool, FDL_PAYLOAD_HEADROOM + (size_t)self->row->payload_size);
    return *self->buffer ? (char *)*self->buffer + FDL_PAYLOAD_HEADROOM : NULL;
}

static fdl_status request_payload(record_read *self, fdl_error *error)
{
    char *bytes = allocate_payload(self);
    if (!bytes)
        return fdl_fail_memory(error);
    self->cached = false;
    self->record->parts[FDL_PART_PAYLOAD] = (fdl_byte_span){bytes, bytes + self->row->payload_size};
    bool valid = false;
    FDL_TRY(fdl_remote_shards_read_payload(self->reader->remote, self->address.shard,
                                           self->address.number, self->row, bytes, &valid, error));
    return valid ? FDL_OK : fail_payload(error);
}

static fdl_status read_payload(record_read *self, fdl_error *error)
{
    const fdl_row *row = self->row;
    const fdl_remote_shards *remote = self->reader->remote;
    if (row->payload_size == 0)
        return FDL_OK;
    if (remote && fdl_remote_shards_reads_by_record(remote, self->address.shard))
        return request_payload(self, error);
    FDL_TRY(
        read_part(self, FDL_PART_PAYLOAD, (int64_t)row->payload_offset, row->payload_size, error));
    return fdl_payload_is_sound(row, self->record->parts[FDL_PART_PAYLOAD].start)
               ? FDL_OK
               : fail_payload(error);
}

/* If a remote record looks damaged, the damage may be in a cached copy. So the record is read again
 * from the server before the error is reported. */
static fdl_status read_record(record_read *self, bool with_payload, fdl_error *error)
{
    for (;; self->bypass_cache = true) {
        fdl_status status = read_row(self, error);
        if (status == FDL_OK && with_payload)
            status = read_payload(self, error);
        if (status != FDL_ERROR_DATA || self->bypass_cache ||
            !self->reader->manifest.shards[self->address.shard].url)
            return status;
    }
}

fdl_status fdl_reader_read_row(const fdl_reader *reader, int64_t index, fdl_arena *scratch,
                               const fdl_row **row, fdl_record *record, fdl_error *error)
{
    record_read self = {reader, fdl_reader_locate(reader, index), scratch, record};
    FDL_TRY(read_record(&self, false, error));
    *row = self.row;
    return FDL_OK;
}

static void mark_verified(const fdl_reader *self, size_t index, const char *payload)
{
    fdl_record_group *group = &self->groups[index / FDL_GROUP_SIZE];
    const size_t within = index % FDL_GROUP_SIZE, stride = self->manifest.layout.payload_stride;
    if (atomic_fetch_or(&group->verified, UINT64_C(1) << within) == 0 && stride > 0)
        group->payloads = (uintptr_t)payload - within * stride;
}

fdl_status fdl_reader_read(const fdl_reader *reader, int64_t index, fdl_arena *scratch,
                           fdl_record *record, fdl_error *error)
{
    return fdl_reader_read_pooled(reader, index, scratch, NULL, NULL, record, error);
}

fdl_status fdl_reader_read_pooled(const fdl_reader *reader, int64_t index, fdl_arena *scratch,
                                  fdl_pool *pool, void **buffer, fdl_record *record,
                                  fdl_error *error)
{
    record_read self = {reader,          fdl_reader_locate(reader, index),
                        scratch,         record,
                        .cached = true,  .pool = pool,
                        .buffer = buffer};
    FDL_TRY(read_record(&self, true, error));
    /* A shard's last record is never marked as verified, so every read of it checks the file's
     * size. A truncated file is then noticed within an epoch, even if the whole shard is in
     * memory. */
    if (index + 1 == reader->ends[self.address.shard])
        return fdl_open_shards_check(reader->files, self.address.shard, error);
    if (self.cached && reader->groups)
        mark_verified(reader, (size_t)index, record->parts[FDL_PART_PAYLOAD].start);
    return FDL_OK;
}

void fdl_reader_prefetch(const fdl_reader *reader, int64_t index)
{
    const fdl_address address = fdl_reader_locate(reader, index);
    if (address.shard >= reader->cache.shard_count)
        return;
    const char *row = fdl_shard_cache_address(&reader->cache, address.shard,
                                              fdl_reader_row_offset(reader, address));
    __builtin_prefetch(row);
    __builtin_prefetch(row + reader->manifest.layout.row_size - 1);
    const uintptr_t payloads =
        reader->groups ? reader->groups[(size_t)index / FDL_GROUP_SIZE].payloads : 0;
    if (!payloads)
        return;
    const size_t stride = reader->manifest.layout.payload_stride;
    const uintptr_t start = payloads + (size_t)index % FDL_GROUP_SIZE * stride;
    const uintptr_t end = start + FDL_MIN(stride, PREFETCHED_BYTES);
    for (uintptr_t line = start - start % FDL_ALIGNMENT; line < end; line += FDL_ALIGNMENT)
        __builtin_prefetch((const void *)line);
}

static fdl_status verify_record(const fdl_reader *self, int64_t index, fdl_arena *scratch,
                                fdl_error *error)
{
    const fdl_layout *layout = &self->manifest.layout;
    fdl_record record;
    FDL_TRY(fdl_reader_read(self, index, scratch, &record, error));
    for (int i = 0; i < layout->count; i++)
        FDL_TRY(fdl_record_take(&record, &layout->columns[i], scratch, &(fdl_tensor){0}, error));
    return FDL_OK;
}

static fdl_status verify_records(const fdl_reader *self, int64_t shard, fdl_error *error)
{
    const int64_t end = self->ends[shard];
    fdl_arena scratch = {0};
    fdl_status status = FDL_OK;
    for (int64_t i = end - self->manifest.shards[shard].info.records; i < end && status == FDL_OK;
         i++) {
        status = verify_record(self, i, &scratch, error);
        if (status != FDL_OK)
            fdl_fail_within(error, status, "record %" PRId64 ": ", i);
        fdl_arena_reset(&scratch);
    }
    fdl_arena_free(&scratch);
    return status;
}

/* The whole file is hashed first. That sequential read fills the page cache for the record
 * checks. */
fdl_status fdl_reader_verify(const fdl_reader *reader, int64_t shard, fdl_error *error)
{
    const fdl_shard *listed = &reader->manifest.shards[shard];
    if (listed->url)
        return fdl_remote_shard_verify(listed, reader->client, error);
    uint64_t checksum = 0;
    FDL_TRY(fdl_shard_check(listed, error));
    FDL_TRY(fdl_checksum_file(listed->path, &checksum, &(int64_t){0}, error));
    FDL_TRY(verify_records(reader, shard, error));
    if (checksum != listed->checksum)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the shard is damaged outside its records, which are all sound");
    return FDL_OK;
}
