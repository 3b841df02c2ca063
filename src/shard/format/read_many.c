#include "shard/format/read_many.h"

enum {
    MAX_BYTES = 1 << 20, /* of one part of all records */
    LONG_RUN = 8,
};

typedef struct wanted_record {
    fdl_record record;
    fdl_address address;
    bool is_left; /* to the caller */
} wanted_record;

/* A record's part that is not in memory. */
typedef struct missing_part {
    wanted_record *owner;
    size_t place, size; /* among the bytes that are read */
    int64_t run;
} missing_part;

/* One part of many records is read at a time, since the rows say where the other parts lie. */
typedef struct many_reads {
    const fdl_reader *reader;
    fdl_arena *arena;
    missing_part *missing;
    fdl_file_part *runs; /* of missing parts that follow each other in a file */
    int64_t missing_count, run_count;
    size_t size; /* of all runs */
} many_reads;

static const fdl_row *row_of(const wanted_record *wanted)
{
    return (const fdl_row *)wanted->record.parts[FDL_PART_NUMBERS].start;
}

/* A part is read with its padding, so that the next one is aligned too. */
static void add_part(many_reads *self, wanted_record *wanted, fdl_part part, int64_t offset,
                     size_t size)
{
    const int64_t shard = wanted->address.shard;
    const char *cached = size == 0
                             ? (const char *)row_of(wanted)
                             : fdl_shard_cache_view(&self->reader->cache, shard, offset, size);
    const size_t padded = FDL_ROUND_UP(size, FDL_PART_ALIGNMENT);
    if (cached) {
        __builtin_prefetch(cached);
        __builtin_prefetch(cached + size - 1);
        wanted->record.parts[part] = (fdl_byte_span){cached, cached + size};
    } else if (size > FDL_MAX_GATHERED_SIZE || self->size + padded > MAX_BYTES) {
        wanted->is_left = true;
    } else {
        fdl_file_part *end = self->runs + self->run_count;
        if (self->run_count > 0 && end[-1].file == shard && end[-1].offset + end[-1].size == offset)
            end[-1].size += (int64_t)padded;
        else
            self->runs[self->run_count++] = (fdl_file_part){shard, offset, (int64_t)padded};
        self->missing[self->missing_count++] =
            (missing_part){wanted, self->size, size, self->run_count - 1};
        self->size += padded;
    }
}

/* Returns how many runs were read. Long runs take a plain read each, which also lets the kernel
 * read ahead. */
static int64_t read_runs(const many_reads *self, char *to)
{
    fdl_open_shards *files = self->reader->files;
    if (self->missing_count < LONG_RUN * self->run_count)
        return fdl_open_shards_gather(files, self->runs, self->run_count, to);
    for (int64_t i = 0; i < self->run_count; to += self->runs[i++].size) {
        const fdl_file_part run = self->runs[i];
        if (fdl_open_shards_read(files, run.file, run.offset, to, (size_t)run.size, NULL) != FDL_OK)
            return i;
    }
    return self->run_count;
}

static void read_parts(many_reads *self, fdl_part part)
{
    char *bytes = self->run_count > 0 ? fdl_arena_alloc(self->arena, self->size) : NULL;
    const int64_t done = bytes ? read_runs(self, bytes) : 0;
    for (int64_t i = 0; i < self->missing_count; i++) {
        const missing_part missing = self->missing[i];
        missing.owner->is_left = !bytes || missing.run >= done;
        if (!missing.owner->is_left)
            missing.owner->record.parts[part] =
                (fdl_byte_span){bytes + missing.place, bytes + missing.place + missing.size};
    }
    self->missing_count = self->run_count = 0;
    self->size = 0;
}

static void read_rows(many_reads *self, const int64_t *indices, wanted_record *all, int count)
{
    const fdl_reader *reader = self->reader;
    for (int i = 0; i < count; i++) {
        const fdl_address address = fdl_reader_locate(reader, indices[i]);
        /* The reader checks the file's size at a shard's last record. */
        all[i] = (wanted_record){.address = address,
                                 .is_left = indices[i] + 1 == reader->ends[address.shard]};
        if (!all[i].is_left)
            add_part(self, &all[i], FDL_PART_NUMBERS, fdl_reader_row_offset(reader, address),
                     reader->manifest.layout.row_size);
    }
    read_parts(self, FDL_PART_NUMBERS);
}

static void read_texts(many_reads *self, wanted_record *all, int count)
{
    for (wanted_record *wanted = all; wanted < all + count; wanted++) {
        const fdl_shard *shard = &self->reader->manifest.shards[wanted->address.shard];
        const fdl_row *row = row_of(wanted);
        wanted->is_left = wanted->is_left || !fdl_row_fits(row, shard);
        if (!wanted->is_left)
            add_part(self, wanted, FDL_PART_TEXT, shard->table_offset + (int64_t)row->text_offset,
                     row->text_size);
    }
    read_parts(self, FDL_PART_TEXT);
}

static void read_payloads(many_reads *self, wanted_record *all, int count)
{
    for (wanted_record *wanted = all; wanted < all + count; wanted++) {
        const fdl_row *row = row_of(wanted);
        wanted->is_left =
            wanted->is_left || !fdl_reader_row_is_sound(self->reader, wanted->address, row,
                                                        wanted->record.parts[FDL_PART_TEXT].start);
        if (!wanted->is_left)
            add_part(self, wanted, FDL_PART_PAYLOAD, (int64_t)row->payload_offset,
                     row->payload_size);
    }
    read_parts(self, FDL_PART_PAYLOAD);
}

void fdl_reader_read_many(const fdl_reader *reader, const int64_t *indices, int count,
                          fdl_arena *arena, void **records)
{
    wanted_record *all = fdl_arena_alloc(arena, (size_t)count * sizeof *all);
    many_reads self = {reader, arena, fdl_arena_alloc(arena, (size_t)count * sizeof *self.missing),
                       fdl_arena_alloc(arena, (size_t)count * sizeof *self.runs)};
    if (!all || !self.missing || !self.runs)
        return;
    read_rows(&self, indices, all, count);
    read_texts(&self, all, count);
    read_payloads(&self, all, count);
    for (int i = 0; i < count; i++) {
        fdl_byte_span *parts = all[i].record.parts;
        if (all[i].is_left || !fdl_payload_is_sound(row_of(&all[i]), parts[FDL_PART_PAYLOAD].start))
            continue;
        parts[FDL_PART_NUMBERS].start += sizeof(fdl_row);
        records[i] = &all[i].record;
    }
}
