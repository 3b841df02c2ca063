#include "io/remote/object.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base.h"
#include "io/remote/download.h"
#include "io/remote/url.h"

/* In seconds: the resolution of an HTTP date, plus one tick of the kernel's clock. */
#define SETTLING_TIME 1.05

enum {
    MAX_CLOCK_SKEW = 600, /* seconds; a date that is further in the future was set on purpose */
};

fdl_status fdl_object_new_query(fdl_client *client, const char *url, const char *query,
                                fdl_object **object, fdl_error *error)
{
    fdl_object *self = *object = calloc(1, sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    self->client = client;
    if (!fdl_url_is_s3(url))
        return fdl_url_address(url, &self->address, error);
    FDL_TRY(fdl_s3_target_parse(&client->s3, url, query, &self->s3, error));
    self->address = fdl_s3_address(&client->s3, &self->s3, client->s3.region);
    return self->address ? FDL_OK : fdl_fail_memory(error);
}

fdl_status fdl_object_new(fdl_client *client, const char *url, fdl_object **object,
                          fdl_error *error)
{
    return fdl_object_new_query(client, url, "", object, error);
}

void fdl_object_free(fdl_object *object)
{
    if (!object)
        return;
    fdl_s3_target_free(&object->s3);
    free(object->address);
    free(object);
}

static fdl_status put_in_memory(void *memory, int64_t at, const char *bytes, size_t size,
                                fdl_error *error)
{
    memcpy((char *)memory + at, bytes, size);
    return FDL_OK;
}

/* The request is a GET, because a presigned URL does not allow HEAD. `*pause` is the time in
 * seconds during which the file could be written again without a change in its validator. */
static fdl_status learn_version(fdl_object *object, char head[FDL_OBJECT_HEAD_SIZE], double *pause,
                                fdl_error *error)
{
    fdl_download download = {object,        0,    FDL_OBJECT_HEAD_SIZE,
                             put_in_memory, head, .learns_version = true};
    FDL_TRY(fdl_download_run(&download, error));
    const bool is_recent =
        download.validator_is_date && download.age <= 1 && download.age > -MAX_CLOCK_SKEW;
    *pause = is_recent ? SETTLING_TIME - (double)FDL_MAX(download.age, 0) : 0;
    return FDL_OK;
}

/* A date counts whole seconds, so it identifies a version only once its second is over. If the
 * server then gives another recent date, its dates mean nothing, and the object is treated as
 * having no validator. */
static fdl_status learn_settled_version(fdl_object *object, char head[FDL_OBJECT_HEAD_SIZE],
                                        fdl_error *error)
{
    double pause = 0;
    FDL_TRY(learn_version(object, head, &pause, error));
    if (pause <= 0)
        return FDL_OK;
    const fdl_object_version first = object->version;
    FDL_TRY(fdl_client_pause(object->client, pause, error));
    FDL_TRY(learn_version(object, head, &pause, error));
    fdl_object_version *second = &object->version;
    if (pause > 0 && memcmp(&first, second, sizeof first) != 0) {
        memset(second->etag, 0, sizeof second->etag);
        memset(second->last_modified, 0, sizeof second->last_modified);
    }
    return FDL_OK;
}

/* Without a validator, nothing that another client has cached can be trusted. The key then includes
 * this client's nonce. */
fdl_status fdl_object_examine(fdl_object *object, char head[FDL_OBJECT_HEAD_SIZE], fdl_error *error)
{
    FDL_TRY(learn_settled_version(object, head, error));
    const fdl_object_version *version = &object->version;
    if (version->size < 0)
        return fdl_fail(error, FDL_ERROR_SYSTEM,
                        "the server does not say its size, so a cut could go unnoticed");
    uint64_t seed = fdl_object_has_validator(object) ? 0 : object->client->nonce;
    seed = XXH3_64bits_withSeed(object->address, strlen(object->address), seed);
    seed = XXH3_64bits_withSeed(head, (size_t)FDL_MIN(version->size, FDL_OBJECT_HEAD_SIZE), seed);
    object->key = XXH3_128bits_withSeed(version, sizeof *version, seed);
    return FDL_OK;
}

fdl_status fdl_object_read(fdl_object *object, int64_t offset, void *bytes, size_t size,
                           fdl_error *error)
{
    return fdl_download_run(&(fdl_download){object, offset, (int64_t)size, put_in_memory, bytes},
                            error);
}

typedef struct file_position {
    int descriptor;
    int64_t offset;
} file_position;

static fdl_status put_in_file(void *context, int64_t at, const char *bytes, size_t size,
                              fdl_error *error)
{
    const file_position *to = context;
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            pwrite(to->descriptor, bytes + done, size - done, to->offset + at + (int64_t)done);
        if (count < 0)
            return fdl_fail(
                error, FDL_ERROR_SYSTEM, "cannot write it into the cache folder: %s%s",
                strerror(errno),
                errno == ENOSPC || errno == EDQUOT
                    ? "; lower FEEDLINE_CACHE_SIZE, or set XDG_CACHE_HOME to a larger disk"
                    : "");
        done += (size_t)count;
    }
    return FDL_OK;
}

fdl_status fdl_object_copy(fdl_object *object, int64_t offset, int64_t size, int descriptor,
                           int64_t to, fdl_error *error)
{
    fallocate(descriptor, 0, to, size); /* makes writing cheaper, where it works */
    return fdl_download_run(
        &(fdl_download){object, offset, size, put_in_file, &(file_position){descriptor, to}},
        error);
}

/* S3 never overwrites an object in place, so it needs no check. */
fdl_status fdl_object_confirm(fdl_object *object, fdl_error *error)
{
    char head[FDL_OBJECT_HEAD_SIZE];
    if (fdl_object_is_s3(object) || !fdl_object_has_validator(object) ||
        object->version.size <= FDL_OBJECT_HEAD_SIZE)
        return FDL_OK;
    return fdl_object_read(object, 0, head, sizeof head, error);
}

typedef struct blob_sink {
    fdl_blob *text;
    size_t max_size;
} blob_sink;

static fdl_status put_in_blob(void *context, int64_t at, const char *bytes, size_t size,
                              fdl_error *error)
{
    const blob_sink *self = context;
    self->text->size = (size_t)at;
    if (self->text->size + size > self->max_size)
        return fdl_fail(error, FDL_ERROR_SYSTEM,
                        "it is larger than %zu MiB, the most for such a file",
                        self->max_size >> 20);
    return fdl_blob_append(self->text, bytes, size, error);
}

fdl_status fdl_object_load(fdl_object *object, size_t max_size, fdl_blob *text, fdl_error *error)
{
    return fdl_download_run(&(fdl_download){object, 0, FDL_WHOLE_OBJECT, put_in_blob,
                                            &(blob_sink){text, max_size}, .learns_version = true},
                            error);
}
