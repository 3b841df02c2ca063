#include "ops/sources/files/stream.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "formats/records/file_queue.h"
#include "io/paths.h"
#include "io/remote/url.h"
#include "shard/operators/permutation.h"
#include "shard/operators/resolver.h"

/* A slot number has three bit fields. From high to low, they are the file's position in this rank's
 * pass, a checksum, and the record's number in the file. The checksum is a few bits of the file's
 * hash. It lets a resumed run notice that the file has changed. */
enum {
    NUMBER_BITS = 30,
    CHECKSUM_BITS = 12,
    POSITION_SHIFT = NUMBER_BITS + CHECKSUM_BITS,
};

struct fdl_file_stream {
    fdl_names paths, display_names; /* error messages use the display names, which omit secrets */
    fdl_format format;
    fdl_client *client;
    fdl_file_queue *queue;
    const fdl_operator *shuffle; /* may be NULL */
    int rank, world;             /* the files are partitioned among `world` ranks */

    int64_t pass, position, file;
    const fdl_record_files *files; /* the file at `position`; NULL if there is none */
    int64_t checksum;
    /* The checksum in states from release 0.1.0. It covers only the file's first 4 KiB and its
     * record index. */
    int64_t layout_checksum;
    fdl_status status;
    fdl_error error;
};

/* Takes over the `shuffle` and `partition` that the planner offers. With fewer files than ranks,
 * `partition` stays in the plan and assigns single records. */
static void absorb_operators(fdl_file_stream *self, fdl_operator *source)
{
    fdl_stream_plan *plan = &source->as_source->stream;
    self->shuffle = plan->shuffle;
    self->world = 1;
    plan->absorbs_shuffle = plan->shuffle != NULL;
    plan->absorbs_partition = plan->partition && self->paths.count >= source->run->world;
    if (plan->absorbs_partition) {
        self->rank = source->run->rank;
        self->world = source->run->world;
        source->partitioned = true;
        source->flags |= FDL_STATE_BY_RANK;
    }
}

static fdl_status list_display_names(fdl_file_stream *self, fdl_operator *source, fdl_error *error)
{
    for (int64_t i = 0; i < self->paths.count; i++) {
        const fdl_text shown = fdl_url_shown(fdl_names_at(&self->paths, i));
        const char *name = fdl_path_name(shown.chars);
        fdl_operator_fingerprint(source, name, strlen(name));
        if (!fdl_names_add(&self->display_names, NULL, shown.chars))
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
    FDL_TRY(list_display_names(self, source, error));
    const int connections = fdl_paths_have_url(&self->paths) ? 2 * FDL_MAX_FILES_AHEAD : 0;
    FDL_TRY(fdl_client_new(connections, &self->client, error));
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
    fdl_names_free(&stream->display_names);
    fdl_names_free(&stream->paths);
    free(stream);
}

/* Returns the number of the file at a position in this rank's pass, or -1 past the end of the pass.
 * Files are assigned to ranks round-robin, continuing from where the previous pass stopped. So if
 * the files do not divide evenly, the extra files go to different ranks in each pass. */
static int64_t file_at(const fdl_file_stream *self, int64_t pass, int64_t position)
{
    const int64_t count = self->paths.count, world = self->world;
    const int64_t global_position =
        (self->rank + world - pass % world * count % world) % world + position * world;
    if (global_position >= count)
        return -1;
    if (!self->shuffle)
        return global_position;
    const bool is_fixed = self->shuffle->flags & FDL_SAME_ORDER_EACH_PASS;
    return fdl_permute(fdl_pass_key(self->shuffle, is_fixed ? 0 : pass), count, global_position);
}

/* Makes the file at `position` the current file. A file that cannot be opened is a fatal error, not
 * a bad sample that could be skipped. */
static fdl_status move_to_file(fdl_file_stream *self, int64_t pass, int64_t position)
{
    if (self->files && self->pass == pass && self->position == position)
        return FDL_OK;
    self->files = NULL;
    if (file_at(self, pass, position) < 0)
        return FDL_END;
    self->pass = pass;
    self->position = position;
    self->file = file_at(self, pass, position);
    int64_t upcoming[1 + FDL_MAX_FILES_AHEAD];
    for (int i = 0; i <= FDL_MAX_FILES_AHEAD; i++, position++) {
        if (file_at(self, pass, position) < 0) {
            pass++;
            position = 0;
        }
        upcoming[i] = file_at(self, pass, position);
    }
    if (fdl_file_queue_next(self->queue, upcoming, &self->files, &self->error) != FDL_OK)
        return FDL_ERROR_SYSTEM;
    const fdl_record_file *file = self->files->files;
    if (file->index.count > FDL_RECORDS_PER_FILE)
        return fdl_fail(&self->error, FDL_ERROR_USAGE,
                        "it has more than 10^9 records, the limit for a file of a stream");
    const uint64_t extents = XXH3_64bits(file->index.extents.data, file->index.extents.size);
    const uint64_t layout = fdl_hash(file->head_hash, extents);
    self->layout_checksum = (int64_t)(layout >> (64 - CHECKSUM_BITS));
    self->checksum = (int64_t)(fdl_hash(layout, file->data_hash) >> (64 - CHECKSUM_BITS));
    return FDL_OK;
}

/* Advances `*slot` to the next slot that has a record. A slot in the middle of a file must have
 * that file's checksum. */
static fdl_status find_record(fdl_file_stream *self, int64_t pass, int64_t *slot, int64_t *number)
{
    for (int64_t position = *slot >> POSITION_SHIFT;; position++, *number = 0) {
        FDL_TRY(move_to_file(self, pass, position));
        const bool has_layout_checksum =
            *slot >> NUMBER_BITS == (position << CHECKSUM_BITS | self->layout_checksum);
        const int64_t checksum = has_layout_checksum ? self->layout_checksum : self->checksum;
        const int64_t first = (position << CHECKSUM_BITS | checksum) << NUMBER_BITS;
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

fdl_status fdl_file_stream_current(const fdl_file_stream *stream, const fdl_record_files **files,
                                   fdl_error *error)
{
    *files = stream->files;
    if (stream->status == FDL_OK || stream->status == FDL_END)
        return stream->status;
    const char *name = fdl_names_at(&stream->display_names, stream->file);
    const char *text = stream->error.message;
    const size_t length = strlen(name); /* the engine adds the file's name, so remove it here */
    const bool starts_with_name = strncmp(text, name, length) == 0 && text[length] == ':';
    return fdl_fail(error, stream->status, "%s", starts_with_name ? text + length + 2 : text);
}

const char *fdl_file_stream_name(const fdl_file_stream *stream, int64_t record)
{
    return fdl_names_at(&stream->display_names, record / FDL_RECORDS_PER_FILE);
}
