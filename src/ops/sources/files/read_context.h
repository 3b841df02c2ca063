/* What the reader of a file source gets for one record, and the calls with which it reads. */
#ifndef FDL_OPS_SOURCES_FILES_READ_CONTEXT_H
#define FDL_OPS_SOURCES_FILES_READ_CONTEXT_H

#include "core/arena.h"
#include "formats/records/record_files.h"
#include "io/prefetch_gate.h"

#define FDL_MAX_READY_PARTS 2

/* A part of a record that was read ahead. */
typedef struct fdl_ready_part {
    fdl_extent extent;
    char *bytes;
} fdl_ready_part;

/* The inputs and outputs of a reader while it reads one record. */
typedef struct fdl_read_context {
    const fdl_record_files *files;
    const fdl_record_file *file;
    int64_t number;    /* the record's number within the file */
    fdl_extent extent; /* where the record lies in the file, according to the record index */
    /* If only one column is needed, its position among the source's columns. Otherwise -1. */
    int only_column;
    /* One tensor for each column, by position. The reader sets `data` and each variable length. */
    fdl_tensor *values;
    fdl_arena *scratch;      /* holds the memory that the values point to */
    fdl_sample *sample;      /* NULL while the pipeline opens */
    bool skips_columns;      /* the planner dropped some columns; see fdl_read_needs_column() */
    int first_column;        /* the id of the column at position 0 */
    fdl_prefetch_gate *gate; /* NULL for a stream, and while the pipeline opens */
    bool timed;
    int64_t nanoseconds; /* time spent reading the file, if `timed` */
    size_t size_read;
    const fdl_ready_part *ready;
    int ready_count;
    /* Set when the record's contents determine the pipeline, for example its columns. A failure to
     * read the file is then not a bad sample that could be skipped. */
    bool errors_are_fatal;
    bool bypass_cache; /* read from the server, not from the disk cache */
} fdl_read_context;

static inline bool fdl_read_needs_column(const fdl_read_context *context, int position)
{
    if (context->only_column >= 0)
        return context->only_column == position;
    return !context->skips_columns ||
           fdl_sample_needs(context->sample, context->first_column + position);
}

static inline bool fdl_read_needs_all_columns(const fdl_read_context *context)
{
    return context->only_column < 0 && !context->skips_columns;
}

/* Reads part of the record's file into the caller's buffer. */
fdl_status fdl_read_into(fdl_read_context *context, fdl_extent extent, void *bytes,
                         fdl_error *error);

/* Tells the prefetch gate how long the timed reads since the last call took. */
void fdl_read_report_time(fdl_read_context *context);

/* Returns the bytes of an extent if they have been read ahead, and otherwise NULL. */
char *fdl_read_find_ready(const fdl_read_context *context, fdl_extent extent);

/* Fails if the extent is too large to be read into memory. */
fdl_status fdl_read_check_size(fdl_extent extent, fdl_error *error);

/* Like fdl_read_into(), but these allocate aligned scratch memory and append a zero byte. */
fdl_status fdl_read_bytes(fdl_read_context *context, fdl_extent extent, char **bytes,
                          fdl_error *error);
fdl_status fdl_read_string(fdl_read_context *context, fdl_extent extent, fdl_string *string,
                           fdl_error *error);

/* Sets a column's value to a copy of `elements`. The bytes that a string points to are not
 * copied. */
fdl_status fdl_read_set_value(fdl_read_context *context, int position, const void *elements,
                              size_t size, fdl_error *error);

#endif
