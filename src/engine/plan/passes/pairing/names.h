/* Matching the file names of two lists, such as images/7.jpg and masks/007_mask.png.
 *
 * A name's key is what distinguishes it from the other names in its list. So the key leaves out the
 * extension, whatever all names begin or end with, leading zeros and letter case. Names with equal
 * keys match. */
#ifndef FDL_ENGINE_PLAN_PASSES_PAIRING_NAMES_H
#define FDL_ENGINE_PLAN_PASSES_PAIRING_NAMES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct fdl_name_list {
    const void *context;
    int64_t count;
    const char *(*at)(const void *context, int64_t position); /* valid until the next call */
} fdl_name_list;

typedef struct fdl_misplaced_name {
    int64_t position; /* in the first list; -1 if there is no such name */
    int64_t partner;  /* the position of its match in the second list */
} fdl_misplaced_name;

/* Finds the first name of the first list that does not match the name at the same position of the
 * second list, but matches another name there. False when out of memory. */
bool fdl_names_find_misplaced(const fdl_name_list lists[2], fdl_misplaced_name *found);

#endif
