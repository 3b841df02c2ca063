/* Detects folders that are not class folders. Datasets also have folders for splits, such as
 * `train` and `val`, and for parts, such as `images` and `labels`.
 *
 * One such name alone proves nothing, since trains and masks can be classes too. The evidence that
 * counts is two names that belong together, two folders whose files have the same names, or a
 * dataset in which no other folder holds images. */
#ifndef FDL_OPS_SOURCES_IMAGE_FOLDER_LAYOUT_H
#define FDL_OPS_SOURCES_IMAGE_FOLDER_LAYOUT_H

#include "io/folder.h"

/* Fails if two of `folders`, the names of the subfolders of `path`, look like different splits. */
fdl_status fdl_folder_layout_refuse_splits(const char *path, const fdl_names *folders,
                                           fdl_error *error);

/* Fails if `folders` look like anything other than classes, such as splits or parts. `images` lists
 * the images folder by folder, and `ends[i]` is the index after the last image of folder i. */
fdl_status fdl_folder_layout_require_classes(const char *path, const fdl_names *folders,
                                             const fdl_names *images, const int64_t *ends,
                                             fdl_error *error);

#endif
