/* The state of the source `arrow`, which arrow.c and arrow_chunks.c share. */
#ifndef FDL_OPS_SOURCES_ARROW_TABLE_H
#define FDL_OPS_SOURCES_ARROW_TABLE_H

#include <inttypes.h>

#include "core/error.h"
#include "formats/arrow/cells.h"
#include "formats/arrow/stream.h"
#include "formats/arrow/value.h"
#include "ops/columns/named_files.h"

/* One record batch, and the table's row at which it starts. */
typedef struct part {
    struct ArrowArray batch;
    int64_t first;
} part;

typedef struct arrow {
    const fdl_arrow_source *table; /* valid only until the source has opened */
    fdl_list columns;
    fdl_named_files files;

    fdl_arrow_reader reader;
    fdl_arrow_columns chosen;
    int first_id; /* of the chosen columns, whose ids are consecutive */

    /* All of a resident table's record batches, of which none is empty. A stream has one. */
    part *parts;
    int64_t part_count;
    /* By chosen column and part, if chunks are read. NULL for a column that is not needed. */
    fdl_arrow_cells **cells;
    bool is_resident;
    fdl_arena peek_arena; /* for a resident table */
    bool has_begun;       /* for a stream */
} arrow;

static inline const part *find_part(const arrow *self, int64_t row)
{
    int64_t low = 0;
    for (int64_t count = self->part_count; count > 1; count -= count / 2)
        low += self->parts[low + count / 2].first <= row ? count / 2 : 0;
    return &self->parts[low];
}

static inline fdl_status find_value(const arrow *self, const part *rows, int64_t row, int position,
                                    fdl_arena *scratch, fdl_arrow_value *value, fdl_error *error)
{
    return fdl_arrow_value_find(&self->chosen.at[position], &rows->batch, row - rows->first,
                                scratch, value, error);
}

static inline fdl_status blame(const arrow *self, int64_t row, int position, fdl_status status,
                               fdl_error *error)
{
    return fdl_fail_within(error, status, "column '%s', row %" PRId64 ": ",
                           self->chosen.at[position].column.name, row);
}

/* Prepares for chunks. It takes `run_chunk` away if a column that is needed holds files. */
fdl_status fdl_arrow_start_chunks(arrow *self, fdl_operator *op, fdl_error *error);

/* Brings `cells` up to date with `parts`. */
void fdl_arrow_find_cells(arrow *self);

/* The chunk's rows must be in `parts`. */
fdl_status fdl_arrow_read_chunk(const arrow *self, fdl_columns *chunk, fdl_error *error);

#endif
