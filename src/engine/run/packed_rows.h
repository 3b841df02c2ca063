/* A packed row is all of a sample's columns in one value. The stages between a source and its batch
 * then move that one value, however many columns there are. The planner pass pack_rows says where.
 *
 * The columns lie end to end, in the order of the batch's rows. Numbers are their bytes. A string
 * is its size and then its bytes. A size takes one byte, or the byte 255 and then a size_t. */
#ifndef FDL_ENGINE_RUN_PACKED_ROWS_H
#define FDL_ENGINE_RUN_PACKED_ROWS_H

#include "core/columns.h"

/* Makes a packed row the sample's value of the schema's first column. The values are those of a
 * chunk's `row`, or the sample's own if `chunk` is NULL. */
fdl_status fdl_packed_row_make(fdl_sample *sample, const fdl_schema *schema,
                               const fdl_columns *chunk, int64_t row, fdl_error *error);

/* These read the next column of several packed rows, and move each pointer in `rows` past it. The
 * strings point into the rows. */
void fdl_packed_rows_take_numbers(const uint8_t **rows, int64_t count, size_t size, char *to);
void fdl_packed_rows_take_strings(const uint8_t **rows, int64_t count, fdl_string *to);

#endif
