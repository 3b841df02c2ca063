/* Opening a file only if it lies in one of a few folders, once `..` and links are resolved.
 *
 * This is for paths that come from data. After the folders are added, any thread may open files. */
#ifndef FDL_IO_ALLOWED_FOLDERS_H
#define FDL_IO_ALLOWED_FOLDERS_H

#include "core/arena.h"
#include "core/text.h"
#include "io/file.h"

/* A zeroed one allows nothing. */
typedef struct fdl_allowed_folders {
    const struct fdl_allowed_prefix *prefixes; /* with which a file's real path may start */
} fdl_allowed_folders;

/* The folder's absolute path with no links in it, which ends with a slash. */
fdl_status fdl_real_folder(const char *path, fdl_arena *arena, const char **real, fdl_error *error);

/* Allows one such folder. If it is in a snapshot of Hugging Face's cache, whose files are links,
 * the blobs that they lead to are allowed too. */
fdl_status fdl_allow_folder(fdl_allowed_folders *allowed, const char *real, fdl_arena *arena,
                            fdl_error *error);

/* Allows the files of datasets in Hugging Face's cache, wherever the HF_* variables put it. */
fdl_status fdl_allow_hugging_face_cache(fdl_allowed_folders *allowed, fdl_arena *arena,
                                        fdl_error *error);

/* As fdl_file_open(), for an absolute path. If that leads elsewhere, nothing is opened, the result
 * is FDL_END, and the message says where it leads and through which link. */
fdl_status fdl_allowed_open(const fdl_allowed_folders *allowed, fdl_file *file, const char *path,
                            fdl_error *error);

/* For a path that was refused: the folder that would have to be allowed. That is where its link to
 * a folder leads, or else the folder that the file really lies in. Empty if there is no such file.
 */
fdl_text fdl_folder_to_allow(const fdl_allowed_folders *allowed, const char *path);

#endif
