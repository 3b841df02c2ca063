/* The columns that an Arrow schema gives: structs are flattened, and lists become dimensions. */
#ifndef FDL_FORMATS_ARROW_COLUMNS_H
#define FDL_FORMATS_ARROW_COLUMNS_H

#include "formats/arrow/schema.h"

typedef struct fdl_arrow_column {
    fdl_column column;
    const fdl_arrow_type *type; /* all its ancestors are structs */
    const fdl_arrow_type *bytes,
        *path; /* the type's children, if the column holds files; else NULL */
    /* Each level of lists gives one dimension, or several if it is a tensor. `order` may permute
     * them: dimension i of the column is the stored dimension order[i]. */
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

/* Chooses the columns with these names, in this order, or all columns if no name is given. A
 * struct's name stands for all its fields. The columns live as long as the schema. */
fdl_status fdl_arrow_columns_choose(fdl_arrow_columns *columns, fdl_arrow_schema *schema,
                                    const char *const *names, int name_count, fdl_error *error);

#endif
