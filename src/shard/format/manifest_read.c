#include "shard/format/manifest.h"

#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base.h"
#include "core/error.h"
#include "core/schema.h"
#include "io/file.h"
#include "io/json.h"
#include "io/paths.h"
#include "io/remote/object.h"
#include "io/remote/url.h"
#include "shard/format/checksum.h"

#define MAX_SHARD_SIZE (INT64_C(1) << 44) /* keeps every sum of sizes far from overflowing */
#define MAX_MANIFEST_SIZE (256 << 20)

typedef struct manifest_path {
    char text[PATH_MAX + sizeof FDL_MANIFEST_FILE];
} manifest_path;

static manifest_path path_in(const char *folder)
{
    manifest_path path;
    snprintf(path.text, sizeof path.text, "%s/" FDL_MANIFEST_FILE, folder);
    return path;
}

static fdl_status read_text(const char *path, fdl_string *text, fdl_arena *scratch,
                            fdl_error *error)
{
    fdl_file file;
    FDL_TRY(fdl_file_open(&file, path, error));
    file.size = FDL_MIN(file.size, MAX_MANIFEST_SIZE);
    char *bytes = fdl_arena_zeroed(scratch, file.size + 1, 1);
    *text = (fdl_string){bytes, file.size};
    const fdl_status status =
        bytes ? fdl_file_read(&file, bytes, file.size, error) : fdl_fail_memory(error);
    fdl_file_close(&file);
    return status;
}

/* Searches the text without parsing it, so that a damaged manifest is still recognised. */
bool fdl_manifest_exists(const char *folder)
{
    static const char signature[] = "\"" FDL_FORMAT_NAME "\"";
    fdl_arena scratch = {0};
    fdl_string text = {0};
    const bool exists = read_text(path_in(folder).text, &text, &scratch, NULL) == FDL_OK &&
                        memmem(text.data, text.size, signature, strlen(signature));
    fdl_arena_free(&scratch);
    return exists;
}

static fdl_status fail_invalid(const char *what, fdl_error *error)
{
    fdl_fail(error, FDL_ERROR_DATA, "it has an invalid %s", what);
    return FDL_ERROR_DATA;
}

static bool parse_hash(const char *digits, uint64_t *hash)
{
    *hash = strtoull(digits, NULL, 16);
    return strspn(digits, "0123456789abcdef") == 2 * sizeof *hash;
}

static bool parse_dtype(const char *name, fdl_dtype *dtype)
{
    for (*dtype = 0; fdl_dtype_name(*dtype); ++*dtype) {
        if (strcmp(fdl_dtype_name(*dtype), name) == 0)
            return true;
    }
    return false;
}

static bool parse_shape(const json_t *shape, fdl_column *column)
{
    if (!json_is_array(shape) || json_array_size(shape) > FDL_MAX_DIMS)
        return false;
    column->ndim = (int)json_array_size(shape);
    for (int i = 0; i < column->ndim; i++) {
        const json_t *length = json_array_get(shape, (size_t)i);
        if (!json_is_null(length) && !json_is_integer(length))
            return false;
        column->shape[i] = json_is_null(length) ? FDL_VARIES : json_integer_value(length);
    }
    return true;
}

/* A name that is not UTF-8 is stored as an array of its bytes. Returns NULL when out of memory. */
static const char *class_name(const json_t *json, fdl_arena *arena)
{
    if (json_is_string(json))
        return json_string_value(json);
    char *name = fdl_arena_zeroed(arena, json_array_size(json) + 1, 1);
    for (size_t i = 0; name && i < json_array_size(json); i++)
        name[i] = (char)json_integer_value(json_array_get(json, i));
    return name;
}

/* The column points into `json` and `scratch`. */
static fdl_status parse_column(json_t *json, fdl_column *column, fdl_arena *scratch,
                               fdl_error *error)
{
    const char *dtype = NULL;
    json_t *shape = NULL, *classes = NULL;
    if (json_unpack(json, "{ss ss so so}", "name", &column->name, "dtype", &dtype, "shape", &shape,
                    "classes", &classes) != 0 ||
        !parse_dtype(dtype, &column->dtype) || !parse_shape(shape, column))
        return fail_invalid("column", error);
    if (!json_is_array(classes)) {
        column->class_count = json_integer_value(classes);
        return FDL_OK;
    }
    const char **names = fdl_arena_zeroed(scratch, json_array_size(classes), sizeof *names);
    for (size_t i = 0; names && i < json_array_size(classes); i++) {
        names[i] = class_name(json_array_get(classes, i), scratch);
        if (!names[i])
            names = NULL;
    }
    column->classes = names;
    column->class_count = (int64_t)json_array_size(classes);
    return names ? FDL_OK : fdl_fail_memory(error);
}

/* Optional columns come last, both in the list and in the payload. So a reader can skip them by
 * leaving them out of the layout. */
static fdl_status parse_columns(const json_t *list, fdl_layout *layout, fdl_arena *arena,
                                fdl_arena *scratch, fdl_error *error)
{
    if (!json_is_array(list))
        return fail_invalid("list of columns", error);
    fdl_column *columns = fdl_arena_zeroed(scratch, json_array_size(list), sizeof *columns);
    if (!columns)
        return fdl_fail_memory(error);
    int count = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *column = json_array_get(list, i);
        if (json_is_true(json_object_get(column, "optional")))
            continue;
        if (i != (size_t)count)
            return fail_invalid("order of columns", error);
        FDL_TRY(parse_column(column, &columns[count++], scratch, error));
    }
    const fdl_status status = fdl_layout_make(layout, columns, count, arena, error);
    return status == FDL_ERROR_USAGE ? FDL_ERROR_DATA : status;
}

/* Whether the optional columns begin with a seek index for each column that holds files. */
static bool has_seek_indexes(const json_t *list, const fdl_layout *layout)
{
    size_t next = (size_t)layout->count;
    for (int i = 0; i < layout->count; i++) {
        const fdl_column *column = &layout->columns[i].column;
        if (!fdl_column_holds_files(column))
            continue;
        const char *name =
            json_string_value(json_object_get(json_array_get(list, next++), "seek_index_of"));
        if (!name || strcmp(name, column->name) != 0)
            return false;
    }
    return next > (size_t)layout->count;
}

static fdl_status set_remote_location(fdl_shard *shard, const char *folder, const char *file,
                                      fdl_arena *arena, fdl_error *error)
{
    char *url = fdl_url_join(folder, file);
    if (!url)
        return fdl_fail_memory(error);
    shard->url = fdl_arena_text(arena, url);
    shard->path = fdl_arena_text(arena, fdl_url_shown(url).chars);
    shard->info.file = fdl_arena_text(arena, file);
    free(url);
    return shard->url && shard->path && shard->info.file ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status parse_shard(json_t *json, const char *folder, size_t row_size, fdl_shard *shard,
                              fdl_arena *arena, fdl_error *error)
{
    const char *file = NULL, *checksum = NULL, *id = NULL;
    json_int_t records = 0, size = 0, table_offset = 0, table_size = 0;
    if (json_unpack(json, "{ss sI sI ss ss sI sI}", "file", &file, "records", &records, "size",
                    &size, "checksum", &checksum, "id", &id, "table_offset", &table_offset,
                    "table_size", &table_size) != 0 ||
        strchr(file, '/') || size < 0 || size > MAX_SHARD_SIZE || table_offset < 0 ||
        table_offset % FDL_PART_ALIGNMENT != 0 || table_size < 0 ||
        table_size > size - table_offset || records < 1 ||
        records > table_size / (json_int_t)row_size || !parse_hash(checksum, &shard->checksum) ||
        !parse_hash(id, &shard->id))
        return fail_invalid("shard", error);

    shard->info = (fdl_shard_info){NULL, records, size};
    shard->table_offset = table_offset;
    shard->table_size = table_size;
    if (fdl_path_is_url(folder))
        return set_remote_location(shard, folder, file, arena, error);
    char *path = fdl_arena_alloc(arena, strlen(folder) + strlen(file) + 2);
    if (!path)
        return fdl_fail_memory(error);
    sprintf(path, "%s/%s", folder, file);
    shard->path = path;
    shard->info.file = path + strlen(folder) + 1;
    return FDL_OK;
}

static fdl_status parse_shards(const json_t *list, const char *folder, fdl_manifest *manifest,
                               fdl_arena *arena, fdl_error *error)
{
    char absolute[PATH_MAX];
    if (!fdl_path_is_url(folder) && !(folder = realpath(folder, absolute)))
        return fdl_fail_errno(error, "find its folder");
    manifest->shard_count = (int64_t)json_array_size(list);
    if (manifest->shard_count == 0)
        return fail_invalid("list of shards", error);
    manifest->shards = fdl_arena_zeroed(arena, json_array_size(list), sizeof *manifest->shards);
    if (!manifest->shards)
        return fdl_fail_memory(error);
    for (size_t i = 0; i < json_array_size(list); i++) {
        FDL_TRY(parse_shard(json_array_get(list, i), folder, manifest->layout.row_size,
                            &manifest->shards[i], arena, error));
        manifest->shards[i].indexed = manifest->indexed;
    }
    return FDL_OK;
}

/* The version is checked first, because a later version may compute its checksum differently. */
static fdl_status check_version_and_checksum(json_t *json, fdl_error *error)
{
    const char *format = NULL;
    json_int_t version = 0;
    if (json_unpack(json, "{ss sI}", "format", &format, "version", &version) != 0 ||
        strcmp(format, FDL_FORMAT_NAME) != 0)
        return fdl_fail(error, FDL_ERROR_DATA, "it is not the manifest of a Feedline dataset");
    if (version != FDL_FORMAT_VERSION)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the format's version is %" JSON_INTEGER_FORMAT
                        ", but this release of Feedline reads only version %d",
                        version, FDL_FORMAT_VERSION);
    const char *digits = json_string_value(json_object_get(json, "checksum"));
    uint64_t stored = 0, actual = 0;
    if (!digits || !parse_hash(digits, &stored))
        return fail_invalid("checksum", error);
    json_object_del(json, "checksum");
    if (!fdl_checksum_json(json, &actual))
        return fdl_fail_memory(error);
    if (actual != stored)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "its checksum is wrong: a name or value in it was damaged or edited");
    return FDL_OK;
}

static fdl_status download(const char *folder, fdl_client *client, json_t **json, fdl_error *error)
{
    char *url = fdl_url_join(folder, FDL_MANIFEST_FILE);
    fdl_object *object = NULL;
    fdl_blob text = {0};
    fdl_status status = url ? fdl_object_new(client, url, &object, error) : fdl_fail_memory(error);
    if (status == FDL_OK)
        status = fdl_object_load(object, MAX_MANIFEST_SIZE, &text, error);
    if (status == FDL_OK)
        status = fdl_json_parse(text.data ? text.data : "", text.size, json, error);
    fdl_blob_free(&text);
    fdl_object_free(object);
    free(url);
    return status;
}

static fdl_status load(fdl_manifest *manifest, const char *folder, fdl_client *client,
                       fdl_arena *arena, fdl_arena *scratch, fdl_error *error)
{
    json_auto_t *json = NULL;
    FDL_TRY(fdl_path_is_url(folder)
                ? download(folder, client, &json, error)
                : fdl_json_load(path_in(folder).text, MAX_MANIFEST_SIZE, &json, error));
    FDL_TRY(check_version_and_checksum(json, error));
    FDL_TRY(
        parse_columns(json_object_get(json, "columns"), &manifest->layout, arena, scratch, error));
    manifest->indexed = has_seek_indexes(json_object_get(json, "columns"), &manifest->layout);
    return parse_shards(json_object_get(json, "shards"), folder, manifest, arena, error);
}

fdl_status fdl_manifest_read(fdl_manifest *manifest, const char *folder, fdl_client *client,
                             fdl_arena *arena, fdl_error *error)
{
    fdl_arena scratch = {0};
    const fdl_status status =
        fdl_json_check_memory(load(manifest, folder, client, arena, &scratch, error), error);
    fdl_arena_free(&scratch);
    if (status == FDL_OK)
        return FDL_OK;
    const fdl_text shown = fdl_url_shown(folder);
    if (strcmp(fdl_path_name(shown.chars), FDL_MANIFEST_FILE) == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "%s is a manifest; give the folder that holds it",
                        shown.chars);
    if (access(folder, X_OK) == 0 && access(path_in(folder).text, F_OK) != 0)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "%s has no " FDL_MANIFEST_FILE ", so it is not a dataset of shards",
                        folder);
    return fdl_fail_within(error, status, "%s: ", path_in(shown.chars).text);
}
