/* The files that a `path` parameter stands for.
 *
 * A name that exists is taken as it is. In any other, `{000..127}` and `{a,b}` multiply, and then
 * `*`, `?` and `[]` match, in byte order. An http(s):// URL only multiplies, before its query. */
#ifndef FDL_IO_PATHS_H
#define FDL_IO_PATHS_H

#include <feedline/operator.h>

#include "core/arena.h"
#include "io/folder.h"

#define FDL_MAX_PATHS 1000000

/* With `endings`, which ends with NULL, a folder stands for those of its files that have one.
 * Each pattern must match, but whether a plain name exists is left to whoever opens it. */
fdl_status fdl_paths_expand(const fdl_list *given, const char *const *endings, fdl_names *paths,
                            fdl_error *error);

/* The parameter's one path, if that is a folder; or else NULL. */
const char *fdl_paths_lone_folder(const fdl_list *given);

/* What to put before `path` so that it names the same file after a chdir(): the working folder with
 * a slash, or nothing if the path is absolute. */
fdl_status fdl_path_working_folder(const char *path, fdl_arena *arena, const char **folder,
                                   fdl_error *error);

/* What follows the last slash. */
const char *fdl_path_name(const char *path);

/* Whether it is matched against the names of files, and does not name one itself. */
bool fdl_path_is_pattern(const char *path);

bool fdl_path_is_folder(const char *path);
bool fdl_path_is_url(const char *path);
bool fdl_paths_have_url(const fdl_names *paths);

/* Refuses a URL as a place to write, where it would otherwise become a local folder. */
fdl_status fdl_path_require_local(const char *path, fdl_error *error);

/* Whether the text is just such an ending as ".gz". */
bool fdl_path_is_compressor_ending(const char *text);

/* Whether the name has one of the endings, in any letter case. A compressor's ending or a shard's
 * number may follow, as in `a.tar.gz` and `a.tfrecord-00001-of-00004`. */
bool fdl_path_has_ending(const char *path, const char *const *endings);

#endif
