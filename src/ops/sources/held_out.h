/* Keeping held-out data out of a training set. TensorFlow Datasets, nanoGPT and llm.c put all
 * splits of a dataset in one folder, so a folder or a pattern easily takes in both kinds of file.
 */
#ifndef FDL_OPS_SOURCES_HELD_OUT_H
#define FDL_OPS_SOURCES_HELD_OUT_H

#include <feedline/operator.h>

#include "io/folder.h"

/* The parameter `all_splits`, which is stored in the bool of that name in `state`. */
#define FDL_ALL_SPLITS_PARAM(state)                                                              \
    .name = "all_splits", .type = FDL_PARAM_BOOL, .offset = offsetof(state, all_splits),         \
    .fallback = "false", .not_in_state = true,                                                   \
    .help = "Whether a folder or pattern may take in files that are named as training data and " \
            "files that are named as held-out data, such as `train` and `val`."

/* Refuses `paths` if some are named as training data and some as held-out data, unless the user has
 * named the held-out data in `given`, the parameter that they were expanded from, or the
 * words are just part of the files' topics. */
fdl_status fdl_held_out_check(const fdl_list *given, const fdl_names *paths, fdl_error *error);

#endif
