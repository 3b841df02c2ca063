/* Opens a file only if it lies in an allowed folder, after `..` and symbolic links are resolved.
 *
 * Use this for paths that come from data. Once all folders have been added, any thread may open
 * files. */
#ifndef FDL_IO_ALLOWED_FOLDERS_H
#define FDL_IO_ALLOWED_FOLDERS_H

#include "core/arena.h"
#include "core/text.h"
#include "io/file.h"

/* A zero-initialised set allows nothing. */
typedef struct fdl_allowed_folders {
    const struct fdl_allowed_prefix *prefixes; /* a file's real path must start with one of these */
} fdl_allowed_folders;

/* Sets `*real` to the folder's absolute path, with links resolved and a slash at the end. */
fdl_status fdl_real_folder(const char *path, fdl_arena *arena, const char **real, fdl_error *error);

/* Allows a folder whose path came from fdl_real_folder(). The files in a snapshot of Hugging Face's
 * cache are links to blobs, so for a folder in a snapshot the blob folders are allowed too. */
fdl_status fdl_allow_folder(fdl_allowed_folders *allowed, const char *real, fdl_arena *arena,
                            fdl_error *error);

/* Allows the files of datasets in Hugging Face's cache, wherever the HF_* variables put it. */
fdl_status fdl_allow_hugging_face_cache(fdl_allowed_folders *allowed, fdl_arena *arena,
                                        fdl_error *error);

/* Like fdl_file_open(), but `path` must be absolute. If the path leads outside the allowed folders,
 * nothing is opened and the result is FDL_END. The message then says where the path leads, and
 * through which link. */
fdl_status fdl_allowed_open(const fdl_allowed_folders *allowed, fdl_file *file, const char *path,
                            fdl_error *error);

/* Returns the folder that would have to be allowed for a refused path to open. If the path leaves
 * the allowed folders through a link to a folder, this is the link's target. Otherwise it is the
 * folder that really holds the file. The result is empty if the file does not exist. */
fdl_text fdl_folder_to_allow(const fdl_allowed_folders *allowed, const char *path);

#endif
