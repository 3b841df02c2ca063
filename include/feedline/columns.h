/* A chunk of samples, as columns: what the function `run_chunk` of a source or transform works on.
 *
 * Each sample is one row. One call serves many rows, which pays where samples are cheap or calls
 * are costly. Empty slots and samples that have already failed are never among the rows.
 *
 * EACH ROW'S RESULT MUST DEPEND ON THAT ROW ALONE. Where a chunk ends depends on timing and on the
 * number of workers, and any call may get just one row. A function that looks at other rows, for
 * example to pad to the longest, gives different output from run to run.
 *
 * The chunk, and every pointer taken from it, belongs to the calling thread until the function
 * returns. When one of these calls fails, the chunk remembers why, and the run fails with that
 * cause whatever the function returns. */
#ifndef FEEDLINE_COLUMNS_H
#define FEEDLINE_COLUMNS_H

#include "sample.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdl_columns fdl_columns;

/* Reads and writes the columns of a chunk. It marks a bad row with fdl_columns_fail(), and still
 * returns FDL_OK. FDL_ERROR_DATA says that some row is bad, but not which: Feedline then calls the
 * function again on fewer of the same rows, until it has found the bad ones. Any other error is
 * narrowed down in the same way, and then ends the run. A source that is a stream gets one row in
 * each call, and returns FDL_END as usual. */
typedef fdl_status (*fdl_chunk_fn)(void *context, fdl_columns *chunk, fdl_error *error);

/* One column's values in all rows. Arrays of offsets start with 0, and end with the total. */
typedef struct fdl_values {
    const fdl_column *column; /* the type of one row's value */
    /* The numbers of all rows as one dense array; or the bytes of all strings, with no zero bytes
     * between them. */
    const void *data;
    /* For strings: string i is the bytes from string_offsets[i] up to string_offsets[i + 1]. In a
     * column of one string, i is the row. NULL for numbers. */
    const int64_t *string_offsets;
    /* Where a length varies: row r has the numbers or strings from offsets[r] up to offsets[r + 1],
     * and its shape starts at shapes[r * ndim]. Both are NULL if no length varies. */
    const int64_t *offsets, *shapes;
} fdl_values;

/* The number of rows, which is at least 1. */
FDL_API int64_t fdl_columns_row_count(const fdl_columns *chunk);

/* Each row's fdl_sample_index(), which tells a source what to read. They come in any order. */
FDL_API const int64_t *fdl_columns_indices(const fdl_columns *chunk);

/* The id of the column with this name, which is the same for every chunk; -1 on failure. */
FDL_API int fdl_columns_find(fdl_columns *chunk, const char *name);

/* A column's present values, which must not be changed. All fields are NULL on failure. */
FDL_API fdl_values fdl_columns_read(fdl_columns *chunk, int column);

/* Gives a numeric column new values, and returns their memory, which the caller fills row after
 * row; NULL on failure. `shapes` has each row's shape, and is copied. It may be NULL if no length
 * varies. A bad or dropped row needs a valid shape, but need not be filled. What was read before
 * stays readable. */
FDL_API void *fdl_columns_write(fdl_columns *chunk, int column, const int64_t *shapes);

/* The same for a column of strings: returns the memory for their bytes. `string_offsets` is as in
 * fdl_values, and is copied. */
FDL_API char *fdl_columns_write_strings(fdl_columns *chunk, int column, const int64_t *shapes,
                                        const int64_t *string_offsets);

/* Marks one row as a bad sample. `on_error` applies to that row alone. If a row is marked twice,
 * the first message counts. */
FDL_API void fdl_columns_fail(fdl_columns *chunk, int64_t row, const char *format, ...)
    FDL_PRINTF(3, 4);

/* Each of these does for one row what its namesake in sample.h does for a sample, with the same
 * result. */
FDL_API void fdl_columns_drop(fdl_columns *chunk, int64_t row);
FDL_API double fdl_columns_random(fdl_columns *chunk, int64_t row);
FDL_API uint64_t fdl_columns_key(fdl_columns *chunk, int64_t row);
FDL_API int64_t fdl_columns_epoch(fdl_columns *chunk, int64_t row);

/* Each of these does for the chunk what its namesake in sample.h does for a sample. */
FDL_API const fdl_column *fdl_columns_input(const fdl_columns *chunk, int position);
FDL_API bool fdl_columns_needs(const fdl_columns *chunk, int column);
FDL_API void *fdl_columns_scratch(fdl_columns *chunk, size_t size);
FDL_API void **fdl_columns_local(fdl_columns *chunk);
FDL_API bool fdl_columns_cancelled(const fdl_columns *chunk);

#ifdef __cplusplus
}
#endif
#endif
