/* Which axes of a column are lengths, for the operators that pad, group or cut by length.
 *
 * A column's type may leave an axis open although all samples agree on it, as the type of a nested
 * list or of a Python function's array does. So an axis that may vary is not always a length. The
 * lengths are chosen when the pipeline opens, and never by the samples that happen to share a
 * batch.
 *
 * A set of axes has bit `i` for axis `i`. */
#ifndef FDL_OPS_BATCH_AXES_H
#define FDL_OPS_BATCH_AXES_H

#include <limits.h>

#include "core/operator.h"

/* Begins the parameter `axis`, which is an fdl_list in the state. */
#define FDL_AXIS_PARAM(state)                                                                  \
    FDL_PARAM(state, axis, TEXT), .max_count = INT_MAX, .named = true, .names_optional = true, \
                                  .not_in_state = true

/* The axes that the column's type leaves open. */
unsigned fdl_axes_varying(const fdl_column *column);

/* What some of a column's values have shown of its axes. It begins zeroed. */
typedef struct fdl_seen_shapes {
    int64_t last[FDL_MAX_DIMS];
    unsigned seen, varied; /* the axes that have had a size, and more than one */
} fdl_seen_shapes;

void fdl_seen_shapes_add(fdl_seen_shapes *shapes, const fdl_tensor *value);

/* A column's lengths, as far as its type and the operators that wrote it tell. */
fdl_length_axes fdl_field_lengths(const fdl_field *field);

/* Refuses an entry of `axis` that names no column of the schema. */
fdl_status fdl_axes_check_names(const fdl_list *axis, const fdl_schema *schema, fdl_error *error);

/* Gives a column's lengths: the entries of `axis` that have the column's name decide first. If
 * there are none and `takes_unnamed` is true, the entries without a name decide. Otherwise
 * fdl_field_lengths() does. */
fdl_status fdl_axes_find(const fdl_list *axis, const fdl_field *field, bool takes_unnamed,
                         fdl_length_axes *lengths, fdl_error *error);

/* Fails with a message that asks for `axis`. `action` is such as "to pad". */
fdl_status fdl_axes_fail_unknown(const fdl_column *column, const char *action, fdl_error *error);

#endif
