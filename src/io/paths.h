/* Expands a `path` parameter into a list of files.
 *
 * A path that exists is used as it is. In any other path, braces such as `{000..127}` and `{a,b}`
 * are expanded first. Then `*`, `?` and `[]` are matched, and the matches are sorted in byte order.
 * In an http(s):// URL only braces are expanded, and only before the query. */
#ifndef FDL_IO_PATHS_H
#define FDL_IO_PATHS_H

#include <feedline/operator.h>

#include "core/arena.h"
#include "io/folder.h"
#include "io/path_name.h"
#include "io/remote/url.h"

/* `endings` is NULL or a NULL-terminated list. If it is given, a folder expands to its files that
 * have one of the endings. Each pattern must match something. A plain path is not checked for
 * existence here. */
fdl_status fdl_paths_expand(const fdl_list *given, const char *const *endings, fdl_names *paths,
                            fdl_error *error);

/* Returns the parameter's path if it has exactly one and that path is a folder. Otherwise returns
 * NULL. */
const char *fdl_paths_single_folder(const fdl_list *given);

/* Sets `*folder` to the prefix that makes `path` name the same file after a chdir(). The prefix is
 * the working folder with a slash, or is empty if the path is absolute. */
fdl_status fdl_path_working_folder(const char *path, fdl_arena *arena, const char **folder,
                                   fdl_error *error);

/* Whether the path is a glob pattern, as opposed to the name of a file. */
bool fdl_path_is_pattern(const char *path);

bool fdl_path_is_folder(const char *path);
bool fdl_paths_have_url(const fdl_names *paths);

/* Refuses a URL as an output path. It would otherwise be created as a local folder. */
fdl_status fdl_path_require_local(const char *path, fdl_error *error);

#endif
