#include "io/json.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "core/blob.h"
#include "core/error.h"
#include "io/file.h"

fdl_status fdl_json_parse(const char *text, size_t size, json_t **value, fdl_error *error)
{
    const size_t bom_size = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t problem;
    errno = 0;
    *value = json_loadb(text + bom_size, size - bom_size, JSON_REJECT_DUPLICATES, &problem);
    if (*value)
        return FDL_OK;
    if (errno == ENOMEM || !problem.text[0]) /* Jansson may report ENOMEM as a syntax error */
        return fdl_fail_memory(error);
    if (size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return fdl_fail(error, FDL_ERROR_DATA, "it is UTF-16; save it as UTF-8");
    return fdl_fail(error, FDL_ERROR_DATA, "it is not JSON, or is cut off: line %d: %s",
                    problem.line, problem.text);
}

static fdl_status parse_file(const fdl_file *file, json_t **value, fdl_error *error)
{
    char *text = malloc(file->size + 1);
    if (!text)
        return fdl_fail_memory(error);
    fdl_status status = fdl_file_read(file, text, file->size, error);
    if (status == FDL_OK)
        status = fdl_json_parse(text, file->size, value, error);
    free(text);
    return status;
}

fdl_status fdl_json_load(const char *path, size_t max_size, json_t **value, fdl_error *error)
{
    fdl_file file;
    *value = NULL;
    FDL_TRY(fdl_file_open(&file, path, error));
    const fdl_status status =
        file.size <= max_size
            ? parse_file(&file, value, error)
            : fdl_fail(error, FDL_ERROR_DATA, "it is larger than %zu MiB, the most for such a file",
                       max_size >> 20);
    fdl_file_close(&file);
    return status;
}

fdl_status fdl_json_check_memory(fdl_status status, fdl_error *error)
{
    return status != FDL_OK && errno == ENOMEM ? fdl_fail_memory(error) : status;
}

typedef struct dump_state {
    fdl_blob text;
    bool failed;
} dump_state;

static int append_piece(const char *piece, size_t size, void *context)
{
    dump_state *self = context;
    self->failed |= fdl_blob_append(&self->text, piece, size, NULL) != FDL_OK;
    return self->failed ? -1 : 0;
}

char *fdl_json_dump(const json_t *value, size_t flags)
{
    dump_state self = {0};
    if (json_dump_callback(value, append_piece, &self, flags) != 0 ||
        append_piece("", 1, &self) != 0)
        fdl_blob_free(&self.text);
    return self.text.data;
}

json_t *fdl_json_append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}
