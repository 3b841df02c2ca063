#include "ops/tables/named_files.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "core/error.h"
#include "io/paths.h"

fdl_status fdl_named_files_prepare(fdl_named_files *files, const char *table_folder,
                                   fdl_arena *arena, fdl_error *error)
{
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

/* People write relative paths from the table's folder, and also from the working folder. With no
 * root to say which, a name must mean only one file. */
static fdl_status choose_path(const fdl_named_files *self, const char *name, fdl_arena *scratch,
                              const char **path, fdl_error *error)
{
    *path = name;
    if (name[0] == '/')
        return FDL_OK;
    const char *near = join(self->folder ? self->folder : self->working_folder, name, scratch);
    const bool has_choice = self->folder && self->working_folder;
    const char *other = has_choice ? join(self->working_folder, name, scratch) : near;
    if (!near || !other)
        return fdl_fail_memory(error);
    *path = near;
    struct stat near_info, other_info;
    if (!has_choice || stat(other, &other_info) != 0)
        return FDL_OK;
    if (stat(near, &near_info) != 0)
        *path = other;
    else if (near_info.st_ino != other_info.st_ino || near_info.st_dev != other_info.st_dev)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the table could also mean %s; give `root: %s` or `root: .`", other,
                        self->folder);
    return FDL_OK;
}

/* Without any folder, what is missing is a parameter, and skipping the sample would not help. */
static fdl_status fail_outside(const fdl_named_files *self, fdl_error *error)
{
    if (self->root)
        fdl_error_append(error, ", outside the root %s; give a `root` that holds it", self->root);
    else if (self->folder)
        fdl_error_append(error, ", outside the table's folder %s; give a `root` that holds it",
                         self->folder);
    else
        fdl_error_append(error, ", outside Hugging Face's cache, and the table has no folder; give "
                                "the folder of its files as `root`");
    fdl_error_append(error, ", or `outside: true` if the table may name any file");
    return self->folder ? FDL_ERROR_DATA : FDL_ERROR_USAGE;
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
    const char *ending = suffix ? suffix : "";
    char *whole = fdl_arena_alloc(scratch, name.size + strlen(ending) + 1);
    if (!whole)
        return fdl_fail_memory(error);
    memcpy(mempcpy(whole, name.data, name.size), ending, strlen(ending) + 1);
    if (fdl_path_is_url(whole))
        return fdl_fail(error, FDL_ERROR_DATA, "%s is a URL; download the files first", whole);

    fdl_status status = open_name(files, whole, scratch, file, path, error);
    /* A backslash may be part of a name here, but more likely comes from Windows. */
    if ((status == FDL_ERROR_DATA || status == FDL_END) && strchr(whole, '\\')) {
        for (char *at = whole; (at = strchr(at, '\\'));)
            *at = '/';
        status = open_name(files, whole, scratch, file, path, error);
    }
    if (status == FDL_END)
        status = fail_outside(files, error);
    else if (status == FDL_ERROR_DATA && !files->root && whole[0] != '/')
        fdl_error_append(error, "; `root` names the folder that the paths start from");
    else if (status == FDL_ERROR_DATA && suffix && !strchr(whole, '.'))
        fdl_error_append(error, "; `suffix: .jpg` would add an ending");
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", *path);
}
