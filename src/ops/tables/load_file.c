#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/error.h"
#include "core/sample.h"
#include "io/paths.h"
#include "ops/tables/labels.h"
#include "ops/whole_file.h"

typedef struct load_file {
    int column;
    const char *root, *suffix, *to;
    bool outside;

    const char *folder; /* absolute, since the program may change its own; it ends with a slash */
    int file_column;
} load_file;

/* Goes by the words alone: links that the owner of the folder has made are followed. */
static bool climbs_out(const char *path)
{
    for (int64_t depth = 0; *path; path += strspn(path, "/\\")) {
        const size_t size = strcspn(path, "/\\");
        const bool dots = size <= 2 && strspn(path, ".") == size;
        depth += !dots ? 1 : size == 2 ? -1 : 0;
        if (depth < 0)
            return true;
        path += size;
    }
    return false;
}

static const char *after(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    while (size > 0 && folder[size - 1] == '/')
        size--;
    return strncmp(path, folder, size) == 0 && path[size] == '/' ? path + size + 1 : NULL;
}

static fdl_status check_name(const load_file *self, fdl_string name, fdl_error *error)
{
    if (name.size == 0)
        return fdl_fail(error, FDL_ERROR_DATA, "it names no file: the path is empty");
    if (name.size >= PATH_MAX || memchr(name.data, '\0', name.size))
        return fdl_fail(error, FDL_ERROR_DATA, "it has %s, so it is not a path",
                        name.size >= PATH_MAX ? "too many bytes" : "a zero byte");
    if (fdl_path_is_url(name.data))
        return fdl_fail(error, FDL_ERROR_DATA, "%s is a URL; download the files first", name.data);
    if (!self->root || self->outside)
        return FDL_OK;
    const char *within = name.data[0] == '/' ? after(name.data, self->folder) : name.data;
    within = within ? within : after(name.data, self->root);
    if (within && !climbs_out(within))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "%s lies outside the root %s; give `outside: true` to read it", name.data,
                    self->root);
}

/* A backslash is a letter here, but more likely comes from Windows. */
static fdl_status open_named(fdl_file *file, char *path, char *name, fdl_error *error)
{
    const fdl_status status = fdl_file_open(file, path, error);
    if (status != FDL_ERROR_DATA || !strchr(name, '\\'))
        return status;
    for (char *at = name; (at = strchr(at, '\\'));)
        *at = '/';
    return fdl_file_open(file, path, error);
}

static fdl_status run_load_file(void *state, fdl_sample *sample, fdl_error *error)
{
    const load_file *self = state;
    fdl_number_text digits;
    const fdl_string name = fdl_element_text(&sample->values[self->column].tensor, 0, &digits);
    FDL_TRY(check_name(self, name, error));
    const char *folder = name.data[0] == '/' ? "" : self->folder;
    char *path = fdl_sample_scratch(sample, strlen(folder) + name.size + strlen(self->suffix) + 1);
    if (!path)
        return sample->failure;
    char *own = stpcpy(path, folder);
    stpcpy(stpcpy(own, name.data), self->suffix);

    fdl_file file;
    fdl_status status = open_named(&file, path, own, error);
    if (status == FDL_OK) {
        status = fdl_whole_file_read(&file, self->file_column, sample, error);
        fdl_file_close(&file);
        return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", path);
    }
    if (status == FDL_ERROR_DATA && !self->root && own > path)
        fdl_error_append(error, "; `root` names the folder that the paths start from");
    else if (status == FDL_ERROR_DATA && !strchr(own, '.'))
        fdl_error_append(error, "; `suffix: .jpg` would add an ending");
    return fdl_fail_within(error, status, "%s: ", path);
}

static fdl_status find_folder(load_file *self, fdl_arena *arena, fdl_error *error)
{
    const char *given = self->root ? self->root : ".";
    char folder[PATH_MAX + 1];
    struct stat info;
    if (!realpath(given, folder) || stat(folder, &info) != 0)
        return fdl_fail_within(error, fdl_fail_errno(error, "find the folder"),
                               "root: %s: ", given);
    if (!S_ISDIR(info.st_mode))
        return fdl_fail(error, FDL_ERROR_USAGE, "root: %s is not a folder", given);
    if (folder[1])
        memcpy(strchr(folder, '\0'), "/", 2);
    self->folder = fdl_arena_text(arena, folder);
    return self->folder ? FDL_OK : fdl_fail_memory(error);
}

/* A second `load_file`, as for a mask, must not take the image's place unasked. */
static fdl_status choose_target(load_file *self, const fdl_schema *schema, fdl_error *error)
{
    const int image = fdl_schema_find(schema, "image");
    if (!self->to && image >= 0 && image != self->column)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "there is a column 'image' already; name one for the bytes with `to`");
    self->to = self->to ? self->to : "image";
    if (strcmp(self->to, "index") == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "to: the column 'index' is taken");
    return FDL_OK;
}

static fdl_status open_load_file(void *state, fdl_operator *op, fdl_error *error)
{
    load_file *self = state;
    const fdl_column *column = fdl_operator_column(op, self->column);
    const bool names = fdl_dtype_is_string(column->dtype) || column->dtype == FDL_INT64;
    if (!names || column->ndim > 0 || op->batched)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, not one path%s", column->name,
                        fdl_column_type_text(column).text,
                        op->batched ? "; put load_file before batch" : "");
    FDL_TRY(choose_target(self, &op->schema, error));
    self->suffix = self->suffix ? self->suffix : "";
    FDL_TRY(find_folder(self, &op->arena, error));
    op->advice = "pack the table and its files into shards, which are read ahead";
    return fdl_operator_declare(op, &(fdl_column){self->to, FDL_BYTES}, &self->file_column, error);
}

const fdl_descriptor fdl_load_file_op = {
    .name = "load_file",
    .help = "Reads the file that a column names, and gives its bytes.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(load_file, root, TEXT),
             .help = "The folder that the paths start from, and may not leave. By default they "
                     "start from the working folder, and may lead anywhere."},
            {FDL_PARAM(load_file, column, COLUMN), .fallback = "path",
             .help = "The column of paths, or of numbers that name the files."},
            {FDL_PARAM(load_file, to, TEXT),
             .help = "The column for the bytes, which replaces any of that name. By default "
                     "`image`, if that is new or holds the paths."},
            {FDL_PARAM(load_file, suffix, TEXT),
             .help = "What to add to each path, such as `.jpg`."},
            {FDL_PARAM(load_file, outside, BOOL), .fallback = "false",
             .help = "Whether a path may leave `root`."},
            {0},
        },
    .state_size = sizeof(load_file),
    .open = open_load_file,
    .run = run_load_file,
};
