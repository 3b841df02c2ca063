#include "shard/numbered.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct numbered {
    int32_t data[64];
    int64_t length;
    char name[32];
} numbered;

static numbered record_for(int64_t number)
{
    numbered record = {.length = number * 7 % 64};
    for (int i = 0; i < record.length; i++)
        record.data[i] = (int32_t)(number * 100 + i);
    snprintf(record.name, sizeof record.name, "number %" PRId64, number);
    return record;
}

fdl_writer *numbered_writer(const char *path, size_t shard_size)
{
    const fdl_column columns[] = {
        {"data", FDL_INT32, 1, {FDL_VARIES}}, {"name", FDL_TEXT}, {"label", FDL_INT64}};
    const fdl_writer_options options = {sizeof options, shard_size, .replace = true};
    fdl_writer *writer = NULL;
    fdl_error error;
    if (fdl_writer_open(path, columns, 3, &options, &writer, &error) != FDL_OK)
        ck_abort_msg("%s", error.message);
    return writer;
}

fdl_status numbered_add(fdl_writer *writer, int64_t number, fdl_error *error)
{
    numbered record = record_for(number);
    const fdl_tensor values[] = {
        {record.data, FDL_INT32, .ndim = 1, .shape = {record.length}},
        {&(fdl_string){record.name, strlen(record.name)}, FDL_TEXT},
        {&number, FDL_INT64},
    };
    return fdl_writer_add(writer, values, error);
}

void numbered_write(const char *path, int64_t count, size_t shard_size)
{
    fdl_writer *writer = numbered_writer(path, shard_size);
    fdl_error error;
    for (int64_t i = 0; i < count; i++)
        numbered_add(writer, i, NULL);
    if (fdl_writer_commit(writer, &error) != FDL_OK)
        ck_abort_msg("%s", error.message);
    fdl_writer_close(writer);
}

static void check_sample(const fdl_batch *sample)
{
    const int64_t index = *(int64_t *)fdl_batch_column(sample, "index")->data;
    const numbered wanted = record_for(index);
    const fdl_tensor *data = fdl_batch_column(sample, "data");
    const fdl_string *name = fdl_batch_column(sample, "name")->data;
    if (data->shape[0] != wanted.length ||
        memcmp(data->data, wanted.data, (size_t)wanted.length * sizeof(int32_t)) != 0 ||
        strcmp(name->data, wanted.name) != 0 ||
        *(int64_t *)fdl_batch_column(sample, "label")->data != index)
        ck_abort_msg("record %" PRId64 " came with wrong data", index);
}

transcript numbered_read(fdl_iterator *iterator, int64_t most)
{
    transcript read = {0};
    for (fdl_batch *sample = NULL; read.samples < most; read.samples++) {
        read.status = fdl_iterator_next(iterator, &sample, &read.error);
        if (read.status != FDL_OK)
            break;
        check_sample(sample);
        fdl_batch_release(sample);
    }
    return read;
}

int count_descriptors(const char *part)
{
    glob_t links;
    ck_assert(glob("/proc/self/fd/*", 0, NULL, &links) == 0);
    int count = 0;
    for (size_t i = 0; i < links.gl_pathc; i++) {
        char path[PATH_MAX] = {0};
        if (readlink(links.gl_pathv[i], path, sizeof path - 1) < 0 || !strstr(path, part))
            continue;
        const int descriptor = atoi(strrchr(links.gl_pathv[i], '/') + 1);
        ck_assert_msg(fcntl(descriptor, F_GETFD) & FD_CLOEXEC, "%s outlives an exec", path);
        count++;
    }
    globfree(&links);
    return count;
}
