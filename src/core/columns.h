/* A chunk of samples as columns, while operators' `run_chunk` functions work on it. The rows are
 * one row group (engine/run/row_group.h). Between stages, the same samples are an fdl_chunk.
 *
 * The chunk owns nothing: its memory is in an arena, or in the batch that is being filled. Values
 * that arrive row by row are copied into a column only when an operator reads that column. */
#ifndef FDL_CORE_COLUMNS_H
#define FDL_CORE_COLUMNS_H

#include <feedline/columns.h>

#include "core/sample.h"

typedef struct fdl_column_state {
    fdl_values values;          /* its `data` is NULL until it is read or written */
    const fdl_operator *writer; /* the last operator that wrote it; NULL if it was only read */
    /* Strings that were lent, and have not been read since. `values` then has neither their bytes
     * nor their offsets. */
    const fdl_string *lent;
} fdl_column_state;

/* What an operator has said about one row. */
typedef struct fdl_row_mark {
    const char *failure; /* why it is a bad sample, or NULL */
    bool dropped;
} fdl_row_mark;

struct fdl_columns {
    /* The worker's sample. It has the running operator, and records the first call that fails. */
    fdl_sample *sample;
    fdl_arena *arena;
    int64_t count;
    const fdl_ticket *tickets;
    const int64_t *indices;

    /* Each row's values as they arrived; NULL if the rows start at a source. */
    const fdl_value *const *inputs;
    /* By column id: the place among a row's `inputs`, or -1. NULL if that place is the id. */
    const int *input_places;
    /* The sample's output slots point at the first row, and the others follow it in that batch. */
    bool in_batch;

    fdl_column_state *by_id; /* it starts zeroed */
    int id_count;
    fdl_row_mark *marks; /* by row; NULL until a row is marked */
    fdl_random *randoms; /* by row; NULL until the running operator draws */
};

/* Calls the operator's `run_chunk`, and checks that it has written its columns. */
fdl_status fdl_columns_run(fdl_columns *chunk, fdl_operator *op, fdl_error *error);

#define FDL_MAX_CHUNK_BYTES (16 << 20)

/* For a source whose rows have turned out to take `size` bytes. The engine sizes a chunk by the
 * rows before it, which may have been far smaller. After this error, it calls again with half as
 * many. */
static inline fdl_status fdl_columns_check_size(const fdl_columns *chunk, size_t size,
                                                fdl_error *error)
{
    if (size > FDL_MAX_CHUNK_BYTES && chunk->count > 1)
        return fdl_fail(error, FDL_ERROR_DATA, "the rows are too large to read at once");
    return FDL_OK;
}

/* Gives the chunk's sample one row's outcome. Returns FDL_ERROR_DATA for a bad row. */
fdl_status fdl_columns_load_outcome(const fdl_columns *chunk, int64_t row, fdl_error *error);

/* The same, and also the row's values in the columns that were written. */
fdl_status fdl_columns_load_row(const fdl_columns *chunk, int64_t row, fdl_error *error);

/* Calls `run_chunk` of the sample's operator on that sample alone, in place of `run`. */
fdl_status fdl_columns_run_on_sample(fdl_sample *sample, fdl_error *error);

/* For an operator that goes through all numbers of a column at once: marks the row that one of
 * them is in as bad, with the message in `error`. Returns the index of the next row's first. */
int64_t fdl_columns_fail_element(fdl_columns *chunk, const fdl_values *values, int64_t element,
                                 const fdl_error *error);

/* Like fdl_columns_write_strings(), but the strings stay where they are until the engine copies
 * them to their sample or batch. They need no zero bytes. The array and the bytes must stay valid
 * until the worker next calls this operator, as memory from fdl_columns_scratch() does. */
void fdl_columns_lend_strings(fdl_columns *chunk, int column, const int64_t *shapes,
                              const fdl_string *strings);

/* Like fdl_columns_write() for a column in which no length varies, but the numbers stay where they
 * are, as those strings do. */
void fdl_columns_lend_numbers(fdl_columns *chunk, int column, const void *numbers);

/* The number of elements in the first `rows` rows. */
static inline int64_t fdl_values_count(const fdl_values *values, int64_t rows)
{
    int64_t count = values->offsets ? values->offsets[rows] : rows;
    for (int i = 0; !values->offsets && i < values->column->ndim; i++)
        count *= values->column->shape[i];
    return count;
}

static inline const int64_t *fdl_values_shape(const fdl_values *values, int64_t row)
{
    return values->shapes ? values->shapes + row * values->column->ndim : values->column->shape;
}

/* The numbers of the first `rows` rows, as a tensor of one dimension. */
static inline fdl_tensor fdl_values_flat(const fdl_values *values, int64_t rows)
{
    const int64_t count = fdl_values_count(values, rows);
    return (fdl_tensor){(void *)values->data, values->column->dtype, FDL_HOST, 1, {count}};
}

/* The memory that fdl_column_copy_strings() needs for `count` strings from `first` on. */
size_t fdl_column_strings_size(const fdl_column_state *column, int64_t first, int64_t count);

/* Writes those strings as a tensor's elements. Their bytes follow the elements, end to end. */
void fdl_column_copy_strings(const fdl_column_state *column, int64_t first, int64_t count,
                             fdl_string *to);

#endif
