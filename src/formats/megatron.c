#include "formats/megatron.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base.h"
#include "core/error.h"
#include "io/paths.h"
#include "io/remote/url.h"

/* The header is followed by all sequence lengths as int32, and then by all their offsets as
 * int64. */
typedef struct __attribute__((packed)) header {
    char magic[sizeof FDL_MEGATRON_MAGIC - 1];
    uint64_t version;
    uint8_t type_code;
    uint64_t sequence_count, document_count;
} header;

/* An open .idx file, either local or remote. */
typedef struct index_file {
    fdl_file local;
    fdl_object *remote;
    int64_t size;
    char head[FDL_OBJECT_HEAD_SIZE];
} index_file;

static size_t length_before_query(const char *path)
{
    return fdl_path_is_url(path) ? fdl_url_length(path) : strlen(path);
}

/* Returns the path with everything from `start` up to any query replaced by `ending`. The caller
 * frees the result. */
static char *with_ending(const char *path, const char *start, const char *ending)
{
    char *result = NULL;
    const int size = asprintf(&result, "%.*s%s%s", (int)(start - path), path, ending,
                              path + length_before_query(path));
    return size < 0 ? NULL : result;
}

/* Returns where `ending` starts if the name ends with it, or NULL. A compression ending may
 * follow. */
static const char *find_ending(const char *path, const char *ending)
{
    const char *end = path + length_before_query(path), *found = NULL;
    for (const char *at = path; (at = strstr(at, ending)) && at < end; at++)
        found = at;
    const char *rest = found ? found + strlen(ending) : NULL;
    return rest && (rest == end || fdl_path_is_compressor_ending(rest)) ? found : NULL;
}

static fdl_status read_at(const index_file *file, int64_t offset, void *bytes, size_t size,
                          fdl_error *error)
{
    return file->remote ? fdl_object_read(file->remote, offset, bytes, size, error)
                        : fdl_read_at(file->local.descriptor, offset, bytes, size, error);
}

/* The .bin file ends where its last sequence ends. */
static fdl_status find_data_size(const index_file *file, int64_t count, fdl_megatron_index *index,
                                 fdl_error *error)
{
    if (count == 0 || (file->remote && !file->remote->has_ranges))
        return FDL_OK;
    const int64_t lengths_end = (int64_t)sizeof(header) + count * (int64_t)sizeof(int32_t);
    uint32_t length = 0;
    int64_t offset = 0;
    FDL_TRY(read_at(file, lengths_end - (int64_t)sizeof length, &length, sizeof length, error));
    FDL_TRY(read_at(file, lengths_end + (count - 1) * (int64_t)sizeof offset, &offset,
                    sizeof offset, error));
    if (offset < 0 || __builtin_add_overflow(offset, length * index->token_size, &index->data_size))
        return fdl_fail(error, FDL_ERROR_DATA, "it is damaged");
    return FDL_OK;
}

static fdl_status parse(const index_file *file, fdl_megatron_index *index, fdl_error *error)
{
    static const fdl_megatron_index types[] = {
        [1] = {"uint8", 1, -1},  [2] = {"int8", 1, -1},    [3] = {"int16", 2, -1},
        [4] = {"int32", 4, -1},  [5] = {"int64", 8, -1},   [8] = {"uint16", 2, -1},
        [9] = {"uint32", 4, -1}, [10] = {"uint64", 8, -1},
    };
    header head;
    memcpy(&head, file->head, sizeof head);
    if (memcmp(head.magic, FDL_MEGATRON_MAGIC, sizeof head.magic) != 0)
        return FDL_OK; /* another program's index */
    const int64_t sequence_size = sizeof(int32_t) + sizeof(int64_t);
    if (file->size < (int64_t)sizeof head || head.version != 1 ||
        head.sequence_count > (uint64_t)((file->size - (int64_t)sizeof head) / sequence_size))
        return fdl_fail(error, FDL_ERROR_DATA, "it is cut off, or is not of version 1");
    if (head.type_code >= FDL_LENGTH(types) || !types[head.type_code].type)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "it has the type code %d, which is not a type of whole numbers",
                        head.type_code);
    *index = types[head.type_code];
    return find_data_size(file, (int64_t)head.sequence_count, index, error);
}

static fdl_status read_local(const char *path, fdl_megatron_index *index, fdl_error *error)
{
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return FDL_OK;
    index_file file = {0};
    FDL_TRY(fdl_file_open(&file.local, path, error));
    file.size = (int64_t)file.local.size;
    fdl_status status =
        read_at(&file, 0, file.head, FDL_MIN(file.local.size, sizeof file.head), error);
    if (status == FDL_OK)
        status = parse(&file, index, error);
    fdl_file_close(&file.local);
    return status;
}

/* Servers answer a request for a missing file with 403 as well as 404. Also, a URL that is signed
 * for the .bin file gives no access to the .idx file. So such a refusal is taken to mean that there
 * is no index. A time-out or a server error is reported, because `dtype` would otherwise go
 * unchecked. */
static fdl_status read_remote(const char *url, fdl_client *client, fdl_megatron_index *index,
                              fdl_error *error)
{
    index_file file = {0};
    fdl_status status = fdl_object_new(client, url, &file.remote, error);
    if (status == FDL_OK)
        status = fdl_object_examine(file.remote, file.head, error);
    if (status == FDL_OK) {
        file.size = file.remote->version.size;
        status = parse(&file, index, error);
    } else if (file.remote && file.remote->is_unavailable) {
        status = FDL_OK;
    }
    fdl_object_free(file.remote);
    return status;
}

fdl_status fdl_megatron_read_index(const fdl_record_file *data, fdl_megatron_index *index,
                                   fdl_error *error)
{
    *index = (fdl_megatron_index){.data_size = -1};
    const char *ending = find_ending(data->given_path, ".bin");
    if (!ending)
        return FDL_OK;
    char *path = with_ending(data->given_path, ending, ".idx");
    if (!path)
        return fdl_fail_memory(error);
    const fdl_status status = data->object ? read_remote(path, data->client, index, error)
                                           : read_local(path, index, error);
    free(path);
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "its .idx file: ");
}

static bool exists_with(const char *prefix, const char *ending)
{
    fdl_text path;
    fdl_text_set(&path, "%s%s", prefix, ending);
    return access(path.chars, F_OK) == 0;
}

bool fdl_megatron_is_prefix(const char *path)
{
    return !exists_with(path, "") && exists_with(path, ".bin") && exists_with(path, ".idx");
}

/* `sorted` holds all the paths that were given. Returns false when out of memory. */
static bool choose_file(const char *path, const char **sorted, size_t count, fdl_names *chosen)
{
    const char *ending = find_ending(path, ".idx");
    if (!ending && !find_ending(path, ".bin") && fdl_megatron_is_prefix(path))
        ending = path + strlen(path);
    if (!ending)
        return fdl_names_add(chosen, NULL, path);
    char *data = with_ending(path, ending, ".bin");
    const bool done = data && (bsearch(&data, sorted, count, sizeof *sorted, fdl_compare_texts) ||
                               fdl_names_add(chosen, NULL, data));
    free(data);
    return done;
}

fdl_status fdl_megatron_choose_files(fdl_names *paths, fdl_error *error)
{
    const size_t count = (size_t)paths->count;
    const char **sorted = calloc(count, sizeof *sorted);
    if (!sorted)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < paths->count; i++)
        sorted[i] = fdl_names_at(paths, i);
    qsort(sorted, count, sizeof *sorted, fdl_compare_texts);
    fdl_names chosen = {0};
    bool done = true;
    for (int64_t i = 0; done && i < paths->count; i++)
        done = choose_file(fdl_names_at(paths, i), sorted, count, &chosen);
    free(sorted);
    fdl_names_free(paths);
    *paths = chosen;
    return done ? FDL_OK : fdl_fail_memory(error);
}
