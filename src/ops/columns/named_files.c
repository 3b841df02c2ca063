#include "ops/columns/named_files.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "core/error.h"
#include "io/paths.h"

static fdl_status allow_further_folders(fdl_named_files *self, fdl_arena *arena, fdl_error *error)
{
    fdl_names folders = {0};
    fdl_status status = fdl_paths_expand(&self->allow, NULL, &folders, error);
    for (int64_t i = 0; status == FDL_OK && i < folders.count; i++) {
        const char *real = NULL;
        status = fdl_real_folder(fdl_names_at(&folders, i), arena, &real, error);
        if (status == FDL_OK)
            status = fdl_allow_folder(&self->allowed, real, arena, error);
    }
    fdl_names_free(&folders);
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "allow: ");
}

fdl_status fdl_named_files_prepare(fdl_named_files *files, const char *table_folder,
                                   fdl_arena *arena, fdl_error *error)
{
    FDL_TRY(allow_further_folders(files, arena, error));
    if (files->root) {
        const fdl_status status = fdl_real_folder(files->root, arena, &files->folder, error);
        if (status != FDL_OK)
            return fdl_fail_within(error, status, "root: ");
        return fdl_allow_folder(&files->allowed, files->folder, arena, error);
    }
    FDL_TRY(fdl_real_folder(".", arena, &files->working_folder, error));
    if (table_folder) {
        FDL_TRY(fdl_real_folder(table_folder, arena, &files->folder, error));
        FDL_TRY(fdl_allow_folder(&files->allowed, files->folder, arena, error));
        if (strcmp(files->folder, files->working_folder) == 0)
            files->working_folder = NULL;
    }
    if (files->folder && files->working_folder) {
        fdl_folder_summary_read(&files->in_folder, files->folder);
        fdl_folder_summary_read(&files->in_working_folder, files->working_folder);
    }
    return fdl_allow_hugging_face_cache(&files->allowed, arena, error);
}

static fdl_status check_name(fdl_string name, fdl_error *error)
{
    if (name.size == 0)
        return fdl_fail(error, FDL_ERROR_DATA, "it names no file: the path is empty");
    if (name.size >= PATH_MAX || memchr(name.data, '\0', name.size))
        return fdl_fail(error, FDL_ERROR_DATA, "it has %s, so it is not a path",
                        name.size >= PATH_MAX ? "too many bytes" : "a zero byte");
    return FDL_OK;
}

/* NULL when out of memory. */
static char *join(const char *folder, const char *name, fdl_arena *scratch)
{
    char *path = fdl_arena_alloc(scratch, strlen(folder) + strlen(name) + 1);
    if (path)
        memcpy(stpcpy(path, folder), name, strlen(name) + 1);
    return path;
}

/* People write paths relative to the table's folder, and also relative to the working folder.
 * Without `root`, both are tried, and it is an error if they give two different files. stat() can
 * cost a round trip to a file server, so it is called only if both folders may hold the name. */
static fdl_status choose_path(const fdl_named_files *self, const char *name, fdl_arena *scratch,
                              const char **path, fdl_error *error)
{
    *path = name;
    if (name[0] == '/')
        return FDL_OK;
    const char *primary = join(self->folder ? self->folder : self->working_folder, name, scratch);
    const bool has_alternative = self->folder && self->working_folder &&
                                 fdl_folder_summary_may_hold(&self->in_working_folder, name);
    const char *alternative = has_alternative ? join(self->working_folder, name, scratch) : primary;
    if (!primary || !alternative)
        return fdl_fail_memory(error);
    *path = primary;
    if (has_alternative && !fdl_folder_summary_may_hold(&self->in_folder, name)) {
        *path = alternative;
        return FDL_OK;
    }
    struct stat primary_info, alternative_info;
    if (!has_alternative || stat(alternative, &alternative_info) != 0)
        return FDL_OK;
    if (stat(primary, &primary_info) != 0)
        *path = alternative;
    else if (primary_info.st_ino != alternative_info.st_ino ||
             primary_info.st_dev != alternative_info.st_dev)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the table could also mean %s; give `root: %s` or `root: .`", alternative,
                        self->folder);
    return FDL_OK;
}

/* Reports a path that leads outside the allowed folders. If the file exists, the row may be valid
 * and only a parameter is missing. That is a usage error, which `on_error` cannot skip. It is also
 * a usage error if the table has no folder and `allow` is empty. */
static fdl_status fail_outside(const fdl_named_files *self, const char *path, fdl_error *error)
{
    if (!self->folder && self->allow.count == 0) {
        fdl_error_append(
            error,
            ", outside Hugging Face's cache, and the table has no folder; give "
            "the folder of its files as `root`, or `outside: true` if the table may name any file");
        return FDL_ERROR_USAGE;
    }
    if (self->folder)
        fdl_error_append(error, ", outside the %s %s", self->root ? "root" : "table's folder",
                         self->folder);
    else
        fdl_error_append(error, ", outside the folders in `allow`");
    const fdl_text folder = fdl_folder_to_allow(&self->allowed, path);
    if (!folder.chars[0])
        return FDL_ERROR_DATA;
    fdl_error_append(error,
                     "; give `allow: %s` if the dataset's files lie there (it takes several "
                     "folders), or `outside: true` if the table may name any file",
                     folder.chars);
    return FDL_ERROR_USAGE;
}

static fdl_status open_name(const fdl_named_files *self, const char *name, fdl_arena *scratch,
                            fdl_file *file, const char **path, fdl_error *error)
{
    FDL_TRY(choose_path(self, name, scratch, path, error));
    return self->outside ? fdl_file_open(file, *path, error)
                         : fdl_allowed_open(&self->allowed, file, *path, error);
}

fdl_status fdl_named_files_open(const fdl_named_files *files, fdl_string name, const char *suffix,
                                fdl_arena *scratch, fdl_file *file, const char **path,
                                fdl_error *error)
{
    FDL_TRY(check_name(name, error));
    const char *extension = suffix ? suffix : "";
    char *full_name = fdl_arena_alloc(scratch, name.size + strlen(extension) + 1);
    if (!full_name)
        return fdl_fail_memory(error);
    memcpy(mempcpy(full_name, name.data, name.size), extension, strlen(extension) + 1);
    if (fdl_path_is_url(full_name))
        return fdl_fail(error, FDL_ERROR_DATA, "%s is a URL; download the files first", full_name);

    fdl_status status = open_name(files, full_name, scratch, file, path, error);
    /* A backslash is legal in a file name, but more likely it is a Windows path separator. */
    if ((status == FDL_ERROR_DATA || status == FDL_END) && strchr(full_name, '\\')) {
        for (char *at = full_name; (at = strchr(at, '\\'));)
            *at = '/';
        status = open_name(files, full_name, scratch, file, path, error);
    }
    if (status == FDL_END)
        status = fail_outside(files, *path, error);
    else if (status == FDL_ERROR_DATA && !files->root && full_name[0] != '/')
        fdl_error_append(error, "; `root` names the folder that the paths start from");
    else if (status == FDL_ERROR_DATA && suffix && !strchr(full_name, '.'))
        fdl_error_append(error, "; `suffix: .jpg` would add an ending");
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", *path);
}
