/* The files that a table's cells name: where their paths start, and where they may lead.
 *
 * A table may come from anyone, so it does not get to read every file that the process can. Paths
 * stay inside `root`. Without one, they stay inside the table's folder or Hugging Face's cache.
 * `allow` adds further folders. */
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

    /* These two are absolute, since the program may change its working folder. */
    const char *folder;         /* the root, or else the table's folder; may be NULL */
    const char *working_folder; /* NULL if there is a root, or if it is the table's folder */
    fdl_folder_summary in_folder, in_working_folder; /* read only if there are both folders */
    fdl_allowed_folders allowed;
} fdl_named_files;

/* Begins one of those parameters, for a state whose member `files` is this struct. */
#define FDL_NAMED_FILES_PARAM(state, field, param_type) \
    .name = #field, .type = FDL_PARAM_##param_type, .offset = offsetof(state, files.field)

/* The whole parameter `allow`. */
#define FDL_ALLOW_PARAM(state)                      \
    FDL_NAMED_FILES_PARAM(state, allow, TEXT),      \
        .max_count = INT_MAX, .not_in_state = true, \
        .help = "Further folders that the paths may lead into, as through a link to another disk."

/* `table_folder` is NULL if the table has none. */
fdl_status fdl_named_files_prepare(fdl_named_files *files, const char *table_folder,
                                   fdl_arena *arena, fdl_error *error);

/* Opens the file that a name and a suffix give. `suffix` is NULL if the operator has no such
 * parameter. Any thread may call it. `*path` lies in `scratch`, and messages include it. */
fdl_status fdl_named_files_open(const fdl_named_files *files, fdl_string name, const char *suffix,
                                fdl_arena *scratch, fdl_file *file, const char **path,
                                fdl_error *error);

#endif
