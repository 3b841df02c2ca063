/* Reads the class names in a column of labels, and maps class names to class numbers. */
#ifndef FDL_OPS_COLUMNS_LABELS_H
#define FDL_OPS_COLUMNS_LABELS_H

#include <jansson.h>

#include "core/number.h"
#include "core/operator.h"

/* One element of a tensor as text. A string is returned unchanged. A number is formatted into
 * `digits`, and NaN gives an empty string. */
fdl_string fdl_element_text(const fdl_tensor *tensor, int64_t index, fdl_number_text *digits);

/* Iterates over the class names in one value. It trims the spaces around each name, and skips empty
 * names. The caller sets the first three fields, and zeroes the rest. */
typedef struct fdl_label_iterator {
    fdl_tensor tensor;
    const fdl_column *column; /* if the column has classes, a class number yields its name */
    const char *separator;    /* separates several names in one text; may be NULL */
    int64_t next_index;
    fdl_string rest;
    bool in_list; /* `rest` is the remainder of a text such as ['a', 'b'] */
    fdl_number_text digits;
} fdl_label_iterator;

/* Returns false when no names are left. The name may lack a terminating zero byte. */
bool fdl_label_next(fdl_label_iterator *walk, fdl_string *name);

/* A zeroed list is empty. */
typedef struct fdl_class_list {
    const char **names; /* indexed by class number */
    int64_t count;
    json_t *numbers; /* a JSON object, used as a hash table from names to class numbers */
} fdl_class_list;

/* Loads the classes that the user gave. `given` is a list of names, the path of a file with one
 * name on each line, or the path of a folder with one subfolder for each class. The names are
 * allocated in `arena`. */
fdl_status fdl_class_list_load(fdl_class_list *classes, const fdl_list *given, fdl_arena *arena,
                               fdl_error *error);

/* For a column of numbers or bools: also registers each class under the standard spelling of its
 * value. The values 1 and true then match classes that are named 1.0, 01 or True. */
fdl_status fdl_class_list_add_aliases(fdl_class_list *classes, fdl_dtype dtype, fdl_error *error);

/* Collects and sorts all names in a column of `op`'s input. It looks at every record of the sources
 * that the column comes from, including records that never reach `op`. */
fdl_status fdl_class_list_collect(fdl_class_list *classes, fdl_operator *op, int column,
                                  const char *separator, fdl_error *error);

/* Fails if two names differ only by a likely typo, such as letter case. Also fails if a name looks
 * like a list. */
fdl_status fdl_class_list_check_distinct(const fdl_class_list *classes, fdl_error *error);

/* Sets `*number` to the class number of `name`, or to -1 if there is no such class. Thread-safe. */
fdl_status fdl_class_list_find(const fdl_class_list *classes, fdl_string name, int64_t *number,
                               fdl_error *error);

/* Like fdl_class_list_find(), but an unknown name is a data error. */
fdl_status fdl_class_list_require(const fdl_class_list *classes, fdl_string name, int64_t *number,
                                  fdl_error *error);

void fdl_class_list_free(fdl_class_list *classes);

#endif
