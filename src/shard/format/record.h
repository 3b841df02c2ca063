/* The stored form of a record. docs/shards.md gives the format byte for byte.
 *
 * A record has three parts, so that the small parts can be read without the large one:
 * - Its scalar numbers are at the end of its row in the shard's table.
 * - Its scalar texts come after the table's last row.
 * - All other values form its payload.
 *
 * Within each part, the values are in column order. */
#ifndef FDL_SHARD_FORMAT_RECORD_H
#define FDL_SHARD_FORMAT_RECORD_H

#include "core/arena.h"
#include "core/tensor.h"

#define FDL_MAX_RECORD_SIZE INT32_MAX
#define FDL_PART_ALIGNMENT 8 /* of rows and payloads, in the file and in memory */
#define FDL_STRING_FRAME_SIZE (sizeof(uint32_t) + 1) /* a size before, and a zero byte after */

typedef enum fdl_part {
    FDL_PART_NUMBERS,
    FDL_PART_TEXT,
    FDL_PART_PAYLOAD,
    FDL_PART_COUNT,
} fdl_part;

/* The fixed start of a row. The record's scalar numbers follow it. */
typedef struct fdl_row {
    uint64_t checksum; /* see fdl_row_checksum() */
    uint64_t payload_checksum;
    uint8_t hash[16];
    uint64_t payload_offset; /* in the file */
    uint64_t text_offset;    /* in the table */
    uint32_t payload_size, text_size;
} fdl_row;

_Static_assert(sizeof(fdl_row) == 56 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "rows are stored as they lie in memory");

typedef struct fdl_stored_column {
    fdl_column column;
    fdl_part part;
    bool content;     /* the column is included in the content hash */
    bool fixed;       /* numeric, with a fixed shape */
    size_t size;      /* of one value, if fixed */
    size_t alignment; /* of a value, from the start of its part */
} fdl_stored_column;

typedef struct fdl_layout {
    fdl_stored_column *columns;
    int count;
    size_t row_size;
    size_t payload_stride; /* the size of a payload with its padding; 0 if sizes vary */
} fdl_layout;

typedef struct fdl_byte_span {
    const char *start, *end;
} fdl_byte_span;

/* A view of a record's parts. Decoding a value consumes it from the front of its part. */
typedef struct fdl_record {
    fdl_byte_span parts[FDL_PART_COUNT];
} fdl_record;

static inline size_t fdl_byte_span_size(fdl_byte_span span)
{
    return (size_t)(span.end - span.start);
}

/* Checks and copies the columns. */
fdl_status fdl_layout_make(fdl_layout *layout, const fdl_column *columns, int count,
                           fdl_arena *arena, fdl_error *error);

/* The checksum covers the rest of the row, the record's text, the shard's id and the record's
 * number in the shard. */
uint64_t fdl_row_checksum(const fdl_row *row, size_t row_size, const char *text, uint64_t shard_id,
                          int64_t number);

/* Checks the values against their columns, and gives the size of each part. */
fdl_status fdl_record_measure(const fdl_layout *layout, const fdl_tensor *values,
                              size_t sizes[FDL_PART_COUNT], fdl_error *error);

/* Writes the values into parts of the sizes that fdl_record_measure() gave, and computes the
 * content hash. */
void fdl_record_encode(const fdl_layout *layout, const fdl_tensor *values,
                       char *const parts[FDL_PART_COUNT], uint8_t hash[16]);

/* Seek indexes follow the columns in a payload, encoded as a sequence of strings. There is one for
 * each column that holds files, up to the last column that has a seek index. */
size_t fdl_seek_indexes_size(const fdl_tensor *indexes);
void fdl_seek_indexes_encode(const fdl_tensor *indexes, char *to);

/* Consumes the next seek index. All columns must have been consumed first. After the last seek
 * index, `*index` is empty. */
fdl_status fdl_record_take_seek_index(fdl_record *record, fdl_string *index, fdl_error *error);

/* Consumes the next value, whose column must be `fixed`. Returns NULL if its part is too short. */
static inline const void *fdl_record_take_fixed(fdl_record *record, const fdl_stored_column *column)
{
    fdl_byte_span *part = &record->parts[column->part];
    const size_t padding = -(uintptr_t)part->start & (column->alignment - 1);
    if (padding + column->size > fdl_byte_span_size(*part))
        return NULL;
    part->start += padding + column->size;
    return part->start - column->size;
}

/* Consumes the next value, of any column. The value points into the record and, for strings, also
 * into `scratch`. */
fdl_status fdl_record_take(fdl_record *record, const fdl_stored_column *column, fdl_arena *scratch,
                           fdl_tensor *value, fdl_error *error);

#endif
