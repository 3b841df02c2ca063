#include "shard/format/manifest.h"

#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unistr.h>

#include "core/error.h"
#include "core/schema.h"
#include "io/file.h"
#include "io/json.h"
#include "shard/format/checksum.h"

static json_t *hash_json(uint64_t hash)
{
    return json_sprintf("%016" PRIx64, hash);
}

static bool is_utf8(const char *text)
{
    return !u8_check((const uint8_t *)text, strlen(text));
}

/* A class name comes from a folder's name, which need not be UTF-8. A JSON string must be UTF-8, so
 * any other name is stored as an array of its bytes. */
static json_t *class_json(const char *name)
{
    if (is_utf8(name))
        return json_string(name);
    json_t *json = json_array();
    for (; *name; name++)
        json = fdl_json_append(json, json_integer((unsigned char)*name));
    return json;
}

static json_t *column_json(const fdl_stored_column *stored)
{
    const fdl_column *column = &stored->column;
    json_t *shape = json_array();
    for (int i = 0; i < column->ndim; i++)
        shape = fdl_json_append(
            shape, column->shape[i] == FDL_VARIES ? json_null() : json_integer(column->shape[i]));
    json_t *classes = column->classes ? json_array() : json_integer(column->class_count);
    for (int64_t i = 0; column->classes && i < column->class_count; i++)
        classes = fdl_json_append(classes, class_json(column->classes[i]));
    return json_pack("{ss ss so so sb}", "name", column->name, "dtype",
                     fdl_dtype_name(column->dtype), "shape", shape, "classes", classes, "content",
                     stored->content);
}

static json_t *seek_index_json(const fdl_column *files)
{
    return json_pack("{ss+ ss s[] si sb sb ss}", "name", files->name, " seek index", "dtype",
                     "bytes", "shape", "classes", 0, "content", false, "optional", true,
                     "seek_index_of", files->name);
}

static json_t *shard_json(const fdl_shard *shard)
{
    return json_pack("{ss sI sI so so sI sI}", "file", shard->info.file, "records",
                     (json_int_t)shard->info.records, "size", (json_int_t)shard->info.size,
                     "checksum", hash_json(shard->checksum), "id", hash_json(shard->id),
                     "table_offset", (json_int_t)shard->table_offset, "table_size",
                     (json_int_t)shard->table_size);
}

static json_t *manifest_json(const fdl_manifest *manifest)
{
    json_t *columns = json_array(), *shards = json_array();
    for (int i = 0; i < manifest->layout.count; i++)
        columns = fdl_json_append(columns, column_json(&manifest->layout.columns[i]));
    for (int i = 0; manifest->indexed && i < manifest->layout.count; i++) {
        if (fdl_column_holds_files(&manifest->layout.columns[i].column))
            columns =
                fdl_json_append(columns, seek_index_json(&manifest->layout.columns[i].column));
    }
    for (int64_t i = 0; i < manifest->shard_count; i++)
        shards = fdl_json_append(shards, shard_json(&manifest->shards[i]));
    json_t *json = json_pack("{ss si so so}", "format", FDL_FORMAT_NAME, "version",
                             FDL_FORMAT_VERSION, "columns", columns, "shards", shards);
    uint64_t checksum = 0;
    if (fdl_checksum_json(json, &checksum) &&
        json_object_set_new(json, "checksum", hash_json(checksum)) == 0)
        return json;
    json_decref(json);
    return NULL;
}

fdl_status fdl_manifest_write(const fdl_manifest *manifest, const char *folder, fdl_error *error)
{
    json_auto_t *json = manifest_json(manifest);
    if (!json)
        return fdl_fail_memory(error);
    char path[PATH_MAX + sizeof FDL_MANIFEST_FILE];
    snprintf(path, sizeof path, "%s/" FDL_MANIFEST_FILE, folder);
    FILE *file = fopen(path, "wxe");
    if (!file)
        return fdl_fail_errno(error, "create " FDL_MANIFEST_FILE);
    const bool written = json_dumpf(json, file, JSON_INDENT(2)) == 0 && fputc('\n', file) != EOF &&
                         fflush(file) == 0 && fsync(fileno(file)) == 0;
    const fdl_status status = written ? FDL_OK : fdl_fail_errno(error, "write " FDL_MANIFEST_FILE);
    fclose(file);
    return status;
}

fdl_status fdl_manifest_check_names(const fdl_layout *layout, fdl_error *error)
{
    for (int i = 0; i < layout->count; i++) {
        const char *name = layout->columns[i].column.name;
        if (!is_utf8(name))
            return fdl_fail(error, FDL_ERROR_USAGE, "the column name '%s' is not UTF-8", name);
    }
    return FDL_OK;
}
