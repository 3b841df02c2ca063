/* Sources whose records are rows of arrays in memory. */
#ifndef FDL_OPS_SOURCES_ARRAYS_H
#define FDL_OPS_SOURCES_ARRAYS_H

#include <feedline/pipeline.h>

typedef struct fdl_array_set {
    int64_t record_count;
    const fdl_array *arrays;
    int array_count;
} fdl_array_set;

/* The first member of such a source's state. */
typedef struct fdl_array_rows {
    struct fdl_array_rows_column {
        int id;
        bool holds_strings;
        const char *data;
        size_t size;
    } * columns;
    int count;
} fdl_array_rows;

/* Declares the columns and the count. `set` is copied, apart from the arrays' data, which must stay
 * valid. */
fdl_status fdl_array_rows_open(fdl_array_rows *rows, const fdl_array_set *set, fdl_operator *op,
                               fdl_error *error);

/* The descriptor's `run`, `run_chunk`, `prefetch` and `peek`. */
fdl_status fdl_array_rows_run(void *rows, fdl_sample *sample, fdl_error *error);
fdl_status fdl_array_rows_run_chunk(void *rows, fdl_columns *chunk, fdl_error *error);
void fdl_array_rows_prefetch(const void *rows, int64_t index);
fdl_status fdl_array_rows_peek(void *rows, int64_t index, int column, void *value,
                               fdl_error *error);

#endif
