#include "shard/format/open_shards.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "io/file.h"
#include "io/open_files.h"

struct fdl_open_shards {
    const fdl_shard *shards;
    fdl_open_files *files;
    fdl_gather *gather;
    fdl_remote_shards *remote;
};

static fdl_status open_shard(const void *shard, int *descriptor, fdl_error *error)
{
    fdl_file file;
    FDL_TRY(fdl_file_open(&file, ((const fdl_shard *)shard)->path, error));
    *descriptor = file.descriptor;
    return FDL_OK;
}

static fdl_status acquire(const void *files, int64_t shard, int *descriptor, fdl_error *error)
{
    const fdl_open_shards *self = files;
    return fdl_open_files_acquire(self->files, shard, open_shard, &self->shards[shard], descriptor,
                                  error);
}

fdl_open_shards *fdl_open_shards_new(const fdl_shard *shards, int64_t count, int64_t size)
{
    fdl_open_shards *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (fdl_open_shards){shards, fdl_open_files_new(count, count)};
    self->gather = fdl_gather_new(self->files, count, size, acquire, self);
    if (self->files && self->gather)
        return self;
    fdl_open_shards_free(self);
    return NULL;
}

void fdl_open_shards_free(fdl_open_shards *files)
{
    if (!files)
        return;
    fdl_gather_free(files->gather);
    fdl_open_files_free(files->files);
    free(files);
}

void fdl_open_shards_connect(fdl_open_shards *files, fdl_remote_shards *remote)
{
    files->remote = remote;
}

fdl_status fdl_open_shards_read(fdl_open_shards *files, int64_t shard, int64_t offset, void *bytes,
                                size_t size, fdl_error *error)
{
    if (files->shards[shard].url)
        return fdl_remote_shards_read(files->remote, shard, offset, bytes, size, error);
    int descriptor = -1;
    FDL_TRY(acquire(files, shard, &descriptor, error));
    const fdl_status status = fdl_read_at(descriptor, offset, bytes, size, error);
    fdl_open_files_release(files->files, shard, descriptor);
    return status;
}

int64_t fdl_open_shards_gather(fdl_open_shards *files, const fdl_file_part *parts, int64_t count,
                               char *to)
{
    return fdl_gather_read(files->gather, parts, count, to);
}

void fdl_open_shards_prefetch(fdl_open_shards *files, int64_t shard, int64_t offset, int64_t size)
{
    int descriptor = -1;
    if (acquire(files, shard, &descriptor, NULL) != FDL_OK)
        return; /* the read will report the error */
    fdl_file_prefetch(descriptor, offset, size);
    fdl_open_files_release(files->files, shard, descriptor);
}

fdl_status fdl_open_shards_check(fdl_open_shards *files, int64_t shard, fdl_error *error)
{
    if (files->shards[shard].url)
        return FDL_OK; /* each HTTP response is already checked */
    int descriptor = -1;
    FDL_TRY(acquire(files, shard, &descriptor, error));
    struct stat info;
    const fdl_status status = fstat(descriptor, &info) == 0
                                  ? fdl_shard_check_size(&files->shards[shard], info.st_size, error)
                                  : fdl_fail_errno(error, "examine the shard");
    fdl_open_files_release(files->files, shard, descriptor);
    return status;
}

fdl_status fdl_shard_check(const fdl_shard *shard, fdl_error *error)
{
    struct stat info;
    return stat(shard->path, &info) == 0 ? fdl_shard_check_size(shard, info.st_size, error)
                                         : fdl_fail_errno(error, "find the shard");
}
