/* Implements feedline/dataset.h, the public API for inspecting packed shards, on top of
 * fdl_reader. */
#include <feedline/dataset.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "io/paths.h"
#include "io/remote/url.h"
#include "ops/sources/path_hints.h"
#include "shard/format/reader.h"
#include "shard/format/staging.h"

struct fdl_dataset {
    fdl_reader reader;
    fdl_dataset_info info;
    pthread_mutex_t connect_lock;
};

static bool has_first_shard(const char *folder)
{
    fdl_text path;
    fdl_text_set(&path, "%s/" FDL_SHARD_PREFIX "00000" FDL_SHARD_SUFFIX, folder);
    return access(path.chars, F_OK) == 0;
}

/* A URL is judged by its name alone. If the server then fails, opening the dataset reports why. */
bool fdl_is_dataset(const char *path)
{
    if (!fdl_path_is_url(path))
        return fdl_manifest_exists(path) || has_first_shard(path);
    return strcspn(path, "{*?") >= fdl_url_length(path) &&
           strcmp(fdl_recognise(path), "shards") == 0;
}

static fdl_status load(fdl_dataset *self, const char *path, fdl_error *error)
{
    fdl_reader *reader = &self->reader;
    pthread_mutex_init(&self->connect_lock, NULL);
    FDL_TRY(fdl_reader_open(reader, &path, 1, 0, 0, error));
    const fdl_manifest *manifest = &reader->manifest;
    const fdl_column **columns =
        fdl_arena_zeroed(&reader->arena, (size_t)manifest->layout.count, sizeof(fdl_column *));
    const fdl_shard_info **shards =
        fdl_arena_zeroed(&reader->arena, (size_t)manifest->shard_count, sizeof(fdl_shard_info *));
    if (!columns || !shards)
        return fdl_fail_memory(error);
    for (int i = 0; i < manifest->layout.count; i++)
        columns[i] = &manifest->layout.columns[i].column;
    for (int64_t i = 0; i < manifest->shard_count; i++)
        shards[i] = &manifest->shards[i].info;
    self->info = (fdl_dataset_info){
        .version = FDL_FORMAT_VERSION,
        .records = reader->records,
        .size = reader->size,
        .column_count = manifest->layout.count,
        .columns = columns,
        .shard_count = manifest->shard_count,
        .shards = shards,
        .seek_index = manifest->indexed,
    };
    return FDL_OK;
}

fdl_status fdl_dataset_open(const char *path, fdl_dataset **dataset, fdl_error *error)
{
    *dataset = calloc(1, sizeof **dataset);
    const fdl_status status = *dataset ? load(*dataset, path, error) : fdl_fail_memory(error);
    if (status != FDL_OK) {
        fdl_dataset_close(*dataset);
        *dataset = NULL;
        if (status == FDL_ERROR_DATA)
            fdl_explain_path("shards", path, error);
        fdl_hide_secrets(error);
    }
    return status;
}

void fdl_dataset_close(fdl_dataset *dataset)
{
    if (dataset)
        fdl_reader_close(&dataset->reader);
    free(dataset);
}

const fdl_dataset_info *fdl_dataset_describe(const fdl_dataset *dataset)
{
    return &dataset->info;
}

static fdl_status check_index(const char *what, int64_t number, int64_t count, fdl_error *error)
{
    if (number >= 0 && number < count)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE, "%s are numbered 0 to %" PRId64 ", not %" PRId64, what,
                    count - 1, number);
}

static fdl_status prefix_shard_path(const fdl_dataset *self, int64_t shard, fdl_status status,
                                    fdl_error *error)
{
    const char *path = self->reader.manifest.shards[shard].path;
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", path);
}

static fdl_status connect_once(fdl_dataset *self, fdl_error *error)
{
    if (!self->reader.client)
        return FDL_OK;
    FDL_TRY(fdl_client_check(self->reader.client, error));
    pthread_mutex_lock(&self->connect_lock);
    const fdl_status status = fdl_reader_connect(&self->reader, error);
    pthread_mutex_unlock(&self->connect_lock);
    return status;
}

fdl_status fdl_dataset_hash(fdl_dataset *dataset, int64_t index, uint8_t hash[16], fdl_error *error)
{
    FDL_TRY(check_index("records", index, dataset->info.records, error));
    FDL_TRY(connect_once(dataset, error));
    const fdl_address address = fdl_reader_locate(&dataset->reader, index);
    fdl_arena scratch = {0};
    const fdl_row *row = NULL;
    const fdl_status status =
        fdl_reader_read_row(&dataset->reader, index, &scratch, &row, &(fdl_record){0}, error);
    if (status == FDL_OK)
        memcpy(hash, row->hash, sizeof row->hash);
    fdl_arena_free(&scratch);
    return prefix_shard_path(dataset, address.shard, status, error);
}

fdl_status fdl_dataset_verify(fdl_dataset *dataset, int64_t shard, fdl_error *error)
{
    FDL_TRY(check_index("shards", shard, dataset->info.shard_count, error));
    return prefix_shard_path(dataset, shard, fdl_reader_verify(&dataset->reader, shard, error),
                             error);
}
