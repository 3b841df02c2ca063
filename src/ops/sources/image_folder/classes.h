/* Which label each class folder gets. */
#ifndef FDL_OPS_SOURCES_IMAGE_FOLDER_CLASSES_H
#define FDL_OPS_SOURCES_IMAGE_FOLDER_CLASSES_H

#include <feedline/operator.h>

#include "core/arena.h"
#include "io/folder.h"

typedef struct fdl_classes {
    const char **names; /* by label; NULL if the labels are too far apart to list */
    int64_t count;
    int64_t *labels; /* by folder */
    bool listed;     /* the user gave the names in order */
} fdl_classes;

/* Numbers the folders by their place in `given`, which lists names or is the path of another
 * folder of classes, or by their own order if it is empty. All is allocated in the arena. */
fdl_status fdl_classes_by_order(const fdl_names *folders, const fdl_list *given, fdl_arena *arena,
                                fdl_classes *classes, fdl_error *error);

/* Refuses classes that were listed from folders named by numbers, if byte order scrambles those:
 * 0, 1, 10, 2. Some datasets mean the names as labels, and torchvision goes by the order. */
fdl_status fdl_classes_refuse_scrambled(const fdl_classes *classes, fdl_error *error);

/* Takes each folder's name as its label. */
fdl_status fdl_classes_by_number(const fdl_names *folders, fdl_arena *arena, fdl_classes *classes,
                                 fdl_error *error);

#endif
