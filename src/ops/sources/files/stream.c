#include "ops/sources/files/stream.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "formats/records/file_queue.h"
#include "io/paths.h"
#include "io/remote/url.h"
#include "shard/operators/permutation.h"
#include "shard/operators/router.h"

/* A slot is the file's turn in this rank's pass, then a mark, then the record's number. The mark is
 * a few bits of the file's hash, by which a state notices another file in its place. */
enum {
    NUMBER_BITS = 30,
    MARK_BITS = 12,
    TURN_SHIFT = NUMBER_BITS + MARK_BITS,
};

struct fdl_file_stream {
    fdl_names paths, names; /* the second, as messages give them */
    fdl_format format;
    fdl_client *client;
    fdl_file_queue *queue;
    const fdl_operator *shuffle; /* may be NULL */
    int rank, world;             /* among which the files are dealt */

    int64_t pass, turn, file;
    const fdl_record_files *files; /* of that turn; NULL if there is none */
    int64_t mark;
    int64_t layout_mark; /* what release 0.1.0 saved: it covers the first 4 KiB and the index */
    fdl_status status;
    fdl_error error;
};

/* Takes over the work that the planner offers. With fewer files than ranks, `partition` is left to
 * assign records. */
static void absorb_operators(fdl_file_stream *self, fdl_operator *source)
{
    fdl_stream_plan *offer = &source->as_source->stream;
    self->shuffle = offer->shuffle;
    self->world = 1;
    offer->absorbs_shuffle = offer->shuffle != NULL;
    offer->absorbs_partition = offer->partition && self->paths.count >= source->run->world;
    if (offer->absorbs_partition) {
        self->rank = source->run->rank;
        self->world = source->run->world;
        source->partitioned = true;
        source->flags |= FDL_STATE_BY_RANK;
    }
}

static fdl_status name_files(fdl_file_stream *self, fdl_operator *source, fdl_error *error)
{
    for (int64_t i = 0; i < self->paths.count; i++) {
        const fdl_text shown = fdl_url_shown(fdl_names_at(&self->paths, i));
        const char *name = fdl_path_name(shown.chars);
        fdl_operator_fingerprint(source, name, strlen(name));
        if (!fdl_names_add(&self->names, NULL, shown.chars))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

fdl_status fdl_file_stream_open(fdl_names *paths, const fdl_format *format, fdl_operator *source,
                                fdl_record_files *first, fdl_file_stream **stream, fdl_error *error)
{
    fdl_file_stream *self = *stream = calloc(1, sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    self->paths = *paths;
    *paths = (fdl_names){0};
    self->format = *format;
    source->as_selector->streamed_files = self->paths.count;
    absorb_operators(self, source);
    FDL_TRY(name_files(self, source, error));
    FDL_TRY(fdl_client_new(2 * FDL_MAX_FILES_AHEAD, &self->client, error));
    for (int64_t i = 0; i < self->paths.count && first->records == 0; i++) {
        fdl_record_files_close(first);
        *first = (fdl_record_files){0};
        FDL_TRY(fdl_record_files_open_one(first, fdl_names_at(&self->paths, i), format,
                                          self->client, error));
    }
    self->queue = fdl_file_queue_new(&self->paths, &self->format, self->client);
    return self->queue ? FDL_OK : fdl_fail_memory(error);
}

void fdl_file_stream_interrupt(fdl_file_stream *stream)
{
    if (stream)
        fdl_client_stop(stream->client);
}

void fdl_file_stream_free(fdl_file_stream *stream)
{
    if (!stream)
        return;
    fdl_client_stop(stream->client);
    fdl_file_queue_free(stream->queue);
    fdl_client_free(stream->client);
    fdl_names_free(&stream->names);
    fdl_names_free(&stream->paths);
    free(stream);
}

/* Or -1 past the pass's end. Dealing goes on from where the last pass left off, so that the ranks
 * take turns at having a file more. */
static int64_t file_of(const fdl_file_stream *self, int64_t pass, int64_t turn)
{
    const int64_t count = self->paths.count, world = self->world;
    const int64_t place =
        (self->rank + world - pass % world * count % world) % world + turn * world;
    if (place >= count)
        return -1;
    if (!self->shuffle)
        return place;
    const bool is_fixed = self->shuffle->flags & FDL_SAME_ORDER_EACH_PASS;
    return fdl_permute(fdl_router_key(self->shuffle, is_fixed ? 0 : pass), count, place);
}

/* No file is a bad sample that could be skipped. */
static fdl_status take_turn(fdl_file_stream *self, int64_t pass, int64_t turn)
{
    if (self->files && self->pass == pass && self->turn == turn)
        return FDL_OK;
    self->files = NULL;
    if (file_of(self, pass, turn) < 0)
        return FDL_END;
    self->pass = pass;
    self->turn = turn;
    self->file = file_of(self, pass, turn);
    int64_t coming[1 + FDL_MAX_FILES_AHEAD];
    for (int i = 0; i <= FDL_MAX_FILES_AHEAD; i++, turn++) {
        if (file_of(self, pass, turn) < 0) {
            pass++;
            turn = 0;
        }
        coming[i] = file_of(self, pass, turn);
    }
    if (fdl_file_queue_next(self->queue, coming, &self->files, &self->error) != FDL_OK)
        return FDL_ERROR_SYSTEM;
    const fdl_record_file *file = self->files->files;
    if (file->index.count > FDL_RECORDS_PER_FILE)
        return fdl_fail(&self->error, FDL_ERROR_USAGE,
                        "it has more than 10^9 records, the limit for a file of a stream");
    const uint64_t extents = XXH3_64bits(file->index.extents.data, file->index.extents.size);
    const uint64_t layout = fdl_hash(file->head_hash, extents);
    self->layout_mark = (int64_t)(layout >> (64 - MARK_BITS));
    self->mark = (int64_t)(fdl_hash(layout, file->data_hash) >> (64 - MARK_BITS));
    return FDL_OK;
}

static fdl_status find_record(fdl_file_stream *self, int64_t pass, int64_t *slot, int64_t *number)
{
    for (int64_t turn = *slot >> TURN_SHIFT;; turn++, *number = 0) {
        FDL_TRY(take_turn(self, pass, turn));
        const bool has_layout_mark =
            *slot >> NUMBER_BITS == (turn << MARK_BITS | self->layout_mark);
        const int64_t mark = has_layout_mark ? self->layout_mark : self->mark;
        const int64_t first = (turn << MARK_BITS | mark) << NUMBER_BITS;
        if (*number > 0 && (*slot != first + *number || *number > self->files->records))
            return fdl_fail(&self->error, FDL_ERROR_USAGE,
                            "the state is from other data: the file has changed since");
        if (*number < self->files->records) {
            *slot = first + *number;
            return FDL_OK;
        }
    }
}

int64_t fdl_file_stream_seek(fdl_file_stream *stream, int64_t pass, int64_t *slot, bool *pause)
{
    int64_t number = *slot & ((1 << NUMBER_BITS) - 1);
    stream->status = find_record(stream, pass, slot, &number);
    *pause = stream->status == FDL_OK && number + 1 == stream->files->records;
    return stream->file * FDL_RECORDS_PER_FILE + number % FDL_RECORDS_PER_FILE;
}

fdl_status fdl_file_stream_file(const fdl_file_stream *stream, const fdl_record_files **files,
                                fdl_error *error)
{
    *files = stream->files;
    if (stream->status == FDL_OK || stream->status == FDL_END)
        return stream->status;
    const char *name = fdl_names_at(&stream->names, stream->file), *text = stream->error.message;
    const size_t length = strlen(name); /* the engine names the file */
    const bool names = strncmp(text, name, length) == 0 && text[length] == ':';
    return fdl_fail(error, stream->status, "%s", names ? text + length + 2 : text);
}

const char *fdl_file_stream_name(const fdl_file_stream *stream, int64_t record)
{
    return fdl_names_at(&stream->names, record / FDL_RECORDS_PER_FILE);
}
