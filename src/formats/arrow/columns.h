/* The columns that an Arrow schema gives: structs are flattened, and lists become dimensions. */
#ifndef FDL_FORMATS_ARROW_COLUMNS_H
#define FDL_FORMATS_ARROW_COLUMNS_H

#include "formats/arrow/schema.h"

typedef struct fdl_arrow_column {
    fdl_column column;
    const fdl_arrow_type *type;         /* it has only structs above it */
    const fdl_arrow_type *bytes, *path; /* its children, if it is a file; else NULL */
    /* Each list has one dimension, or for a tensor several, which `order` may permute: dimension i
     * of the column is dimension order[i] of those that are stored. */
    int list_count;
    struct fdl_arrow_list {
        int64_t length; /* or FDL_VARIES */
        int ndim;
    } lists[FDL_MAX_DIMS];
    int64_t stored_shape[FDL_MAX_DIMS];
    int order[FDL_MAX_DIMS];
    bool permuted;
} fdl_arrow_column;

typedef struct fdl_arrow_columns {
    fdl_arrow_column *at;
    int count;
} fdl_arrow_columns;

/* Those with these names, in this order, or else all. A struct's name stands for all its fields.
 * They live as long as the schema. */
fdl_status fdl_arrow_columns_choose(fdl_arrow_columns *columns, fdl_arrow_schema *schema,
                                    const char *const *names, int name_count, fdl_error *error);

#endif
