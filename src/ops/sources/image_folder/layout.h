/* Tells class folders from the other folders that datasets have: splits such as `train` and `val`,
 * and parts such as `images` and `labels`.
 *
 * One such name alone proves nothing, since trains and masks are classes too. It takes two that
 * belong together, two folders with files of the same names, or a dataset in which nothing else
 * holds images. */
#ifndef FDL_OPS_SOURCES_IMAGE_FOLDER_LAYOUT_H
#define FDL_OPS_SOURCES_IMAGE_FOLDER_LAYOUT_H

#include "io/folder.h"

/* Refuses the folders in `path`, given by name, if two of them are different splits. */
fdl_status fdl_layout_refuse_splits(const char *path, const fdl_names *folders, fdl_error *error);

/* Refuses them if they are not classes, for that or any other reason. `ends` has, for each folder,
 * the number of `images` in it and in those before it. */
fdl_status fdl_layout_require_classes(const char *path, const fdl_names *folders,
                                      const fdl_names *images, const int64_t *ends,
                                      fdl_error *error);

#endif
