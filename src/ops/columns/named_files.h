/* Opens the files whose paths are in a table's cells. It decides which folder a relative path
 * starts from, and which folders a path may lead into.
 *
 * A table may come from anyone, so it must not be able to read every file that the process can.
 * Paths must stay inside `root`. Without a root, they must stay inside the table's folder or
 * Hugging Face's cache. `allow` adds further folders. */
#ifndef FDL_OPS_COLUMNS_NAMED_FILES_H
#define FDL_OPS_COLUMNS_NAMED_FILES_H

#include <feedline/operator.h>
#include <feedline/tensor.h>
#include <limits.h>

#include "io/allowed_folders.h"
#include "io/folder_summary.h"

typedef struct fdl_named_files {
    /* The operator's parameters. */
    const char *root;
    fdl_list allow;
    bool outside;

    /* Both folders are absolute, because the program may change its working folder later. */
    const char *folder;         /* `root` if given, or else the table's folder; may be NULL */
    const char *working_folder; /* NULL if `root` is given, or if this equals `folder` */
    fdl_folder_summary in_folder, in_working_folder; /* filled in only if both folders are set */
    fdl_allowed_folders allowed;
} fdl_named_files;

/* Like FDL_PARAM(), for a parameter above. `state` must have this struct as its member `files`. */
#define FDL_NAMED_FILES_PARAM(state, field, param_type) \
    .name = #field, .type = FDL_PARAM_##param_type, .offset = offsetof(state, files.field)

/* Defines the parameter `allow`. */
#define FDL_ALLOW_PARAM(state)                      \
    FDL_NAMED_FILES_PARAM(state, allow, TEXT),      \
        .max_count = INT_MAX, .not_in_state = true, \
        .help = "Further folders that the paths may lead into, as through a link to another disk."

/* Resolves the folders, once the parameters are set. `table_folder` is NULL if the table is not in
 * a local folder. */
fdl_status fdl_named_files_prepare(fdl_named_files *files, const char *table_folder,
                                   fdl_arena *arena, fdl_error *error);

/* Opens the file whose path is `name` followed by `suffix`. `suffix` is NULL if the operator has no
 * such parameter. `*path` is set to the full path, which is allocated in `scratch`. Error messages
 * include the path. Thread-safe. */
fdl_status fdl_named_files_open(const fdl_named_files *files, fdl_string name, const char *suffix,
                                fdl_arena *scratch, fdl_file *file, const char **path,
                                fdl_error *error);

#endif
