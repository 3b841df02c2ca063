/* Keeps validation and test data ("held-out" data) out of a training set. TensorFlow Datasets,
 * nanoGPT and llm.c put all splits of a dataset in one folder, so a folder or a pattern can easily
 * match both training files and held-out files. */
#ifndef FDL_OPS_SOURCES_HELD_OUT_H
#define FDL_OPS_SOURCES_HELD_OUT_H

#include <feedline/operator.h>

#include "io/folder.h"

/* Defines the parameter `all_splits`. The struct `state` must have a bool of that name. */
#define FDL_ALL_SPLITS_PARAM(state)                                                              \
    .name = "all_splits", .type = FDL_PARAM_BOOL, .offset = offsetof(state, all_splits),         \
    .fallback = "false", .not_in_state = true,                                                   \
    .help = "Whether a folder or pattern may take in files that are named as training data and " \
            "files that are named as held-out data, such as `train` and `val`."

/* Fails if some of `paths` are named like training data and others like held-out data. `given` is
 * the parameter that the paths were expanded from.
 *
 * The mix is allowed if `given` itself names the held-out data. It is also allowed if words such as
 * `train` only describe what the files are about, as in train_travel.txt. */
fdl_status fdl_held_out_check(const fdl_list *given, const fdl_names *paths, fdl_error *error);

#endif
