/* The names in a column of labels, and the list of classes that they are numbered by. */
#ifndef FDL_OPS_COLUMNS_LABELS_H
#define FDL_OPS_COLUMNS_LABELS_H

#include <jansson.h>

#include "core/number.h"
#include "core/operator.h"

/* A string as it is, or a number as it would be typed, in `digits`. NaN is empty. */
fdl_string fdl_element_text(const fdl_tensor *tensor, int64_t index, fdl_number_text *digits);

/* Goes through the names in one value, without the spaces around them, and passes over empty ones.
 * The caller sets the first three fields. */
typedef struct fdl_label_walk {
    fdl_tensor tensor;
    const fdl_column *column; /* a number that it has a class for is known by that name */
    const char *separator;    /* between the names in one text; may be NULL */
    int64_t taken;
    fdl_string rest;
    bool in_list; /* of a text such as ['a', 'b'] */
    fdl_number_text digits;
} fdl_label_walk;

/* False after the last. The name need not have a zero byte after it. */
bool fdl_label_next(fdl_label_walk *walk, fdl_string *name);

/* A zeroed one is empty. */
typedef struct fdl_class_list {
    const char **names; /* by number */
    int64_t count;
    json_t *numbers; /* by name */
} fdl_class_list;

/* `given` lists the names, or is the path of a file with one on each line, or of a folder with a
 * folder for each. The array of names lies in the arena. */
fdl_status fdl_class_list_take(fdl_class_list *classes, const fdl_list *given, fdl_arena *arena,
                               fdl_error *error);

/* Lets a column of numbers or bools find a class however its name spells the value: 1.0, 01, True.
 */
fdl_status fdl_class_list_admit(fdl_class_list *classes, fdl_dtype dtype, fdl_error *error);

/* Sorts the names that a column of `op`'s input has in all records of the sources that it comes
 * from, whichever of them reach `op`. */
fdl_status fdl_class_list_gather(fdl_class_list *classes, fdl_operator *op, int column,
                                 const char *separator, fdl_error *error);

/* Refuses two names that differ only as a slip would make them, and a name that is a list. */
fdl_status fdl_class_list_check_distinct(const fdl_class_list *classes, fdl_error *error);

/* The number is -1 if it is none. Any thread may call it. */
fdl_status fdl_class_list_find(const fdl_class_list *classes, fdl_string name, int64_t *number,
                               fdl_error *error);

/* The same, but a name that is not among the classes is bad data. */
fdl_status fdl_class_list_require(const fdl_class_list *classes, fdl_string name, int64_t *number,
                                  fdl_error *error);

void fdl_class_list_free(fdl_class_list *classes);

#endif
