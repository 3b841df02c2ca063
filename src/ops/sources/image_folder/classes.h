/* Assigns a label to each class folder of an image folder. */
#ifndef FDL_OPS_SOURCES_IMAGE_FOLDER_CLASSES_H
#define FDL_OPS_SOURCES_IMAGE_FOLDER_CLASSES_H

#include <feedline/operator.h>

#include "core/arena.h"
#include "io/folder.h"

typedef struct fdl_classes {
    const char **names; /* indexed by label; NULL if the labels are too large to list */
    int64_t count;
    int64_t *labels; /* the label of each folder */
    bool listed;     /* the user listed the names, so their order is deliberate */
} fdl_classes;

/* Labels each folder with the position of its name in `given`. `given` is a list of class names, or
 * the path of another folder of class folders. If `given` is empty, the folders are numbered in
 * their own order. The results are allocated in `arena`. */
fdl_status fdl_classes_by_order(const fdl_names *folders, const fdl_list *given, fdl_arena *arena,
                                fdl_classes *classes, fdl_error *error);

/* Fails if the class names were taken from folders, are all numbers, and are out of numeric order
 * when sorted as text: 0, 1, 10, 2. The labels are then ambiguous. Some datasets mean each name as
 * the label, but torchvision uses the sorted position. */
fdl_status fdl_classes_check_numeric_order(const fdl_classes *classes, fdl_error *error);

/* Parses each folder's name as a number, and uses that number as the label. */
fdl_status fdl_classes_by_number(const fdl_names *folders, fdl_arena *arena, fdl_classes *classes,
                                 fdl_error *error);

#endif
