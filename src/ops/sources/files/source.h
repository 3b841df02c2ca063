/* The code shared by all sources that read files of records, such as `tfrecord` and `csv`.
 *
 * This code finds and indexes the files, locates records and prefetches them. Each source supplies
 * a file format, declares its columns, and has a reader function that turns one record into
 * values. */
#ifndef FDL_OPS_SOURCES_FILES_SOURCE_H
#define FDL_OPS_SOURCES_FILES_SOURCE_H

#include <limits.h>

#include "core/operator.h"
#include "io/prefetch_gate.h"
#include "ops/sources/files/stream.h"
#include "ops/sources/held_out.h"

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

/* Turns one record into values. Several threads call it at once. Error messages omit the path. */
typedef fdl_status (*fdl_record_reader)(const void *state, fdl_read_context *context,
                                        fdl_error *error);

typedef enum fdl_stream_choice {
    FDL_STREAM_NEVER,
    FDL_STREAM_ALWAYS,
    FDL_STREAM_IF_REMOTE,
} fdl_stream_choice;

/* The shared part of a file source's state. It must be the first member, named `source`. */
typedef struct fdl_file_source {
    fdl_list path;
    bool all_splits;
    const fdl_operator *op;
    fdl_record_files files;
    fdl_record_reader read;
    /* For a format whose records have a second part besides their extent in the index. The source
     * sets it before opening, so that this part is read ahead too. */
    fdl_extent (*find_other_part)(const fdl_index *index, int64_t number);
    int first_column, column_count; /* the columns have consecutive ids */
    fdl_prefetch_gate prefetch_gate;
    fdl_arena peek_scratch;
    int stream_choice; /* an fdl_stream_choice */
    /* NULL unless the source is a stream. For a stream, `files` holds only the first file that has
     * records. */
    fdl_file_stream *stream;
} fdl_file_source;

/* The parameter `path`, without its `help`. */
#define FDL_FILES_PARAM                                                                \
    .name = "path", .type = FDL_PARAM_TEXT, .offset = offsetof(fdl_file_source, path), \
    .required = true, .max_count = INT_MAX

/* The parameter `stream`. A source can offer it only if the first file determines its columns. */
#define FDL_STREAM_PARAM                                                                         \
    .name = "stream", .type = FDL_PARAM_CHOICE,                                                  \
    .offset = offsetof(fdl_file_source, stream_choice),                                          \
    .choices = (const char *const[]){"false", "true", "auto", NULL}, .fallback = "auto",         \
    .help = "Whether to read file after file, with no count and no random access, and so start " \
            "before all are indexed. By default several URLs do, if the pipeline allows it."

/* The descriptor fields that file sources share. Each source adds its own `open` and `close`. */
#define FDL_FILE_SOURCE FDL_FILE_CHUNK_SOURCE, .run = fdl_file_source_run

/* The same without `run`, for a source that has only `run_chunk` (see chunk.h). */
#define FDL_FILE_CHUNK_SOURCE                                                                    \
    .kind = FDL_SOURCE, .flags_for = fdl_file_source_flags, .record_name = fdl_file_source_name, \
    .peek = fdl_file_source_peek

/* Finds and indexes the files, and sets the operator's shards and fingerprint. Fails if the files
 * have no records. */
fdl_status fdl_file_source_open(fdl_file_source *source, const fdl_format *format,
                                fdl_record_reader read, fdl_operator *op, fdl_error *error);

/* Adds the next column. Fails if a column already has that name. */
fdl_status fdl_file_source_declare(fdl_file_source *source, const fdl_column *column,
                                   fdl_operator *op, fdl_error *error);

/* Returns a context for reading a record, with `values` still NULL. A source's `open` can use it to
 * inspect records. */
fdl_read_context fdl_file_source_locate(const fdl_file_source *source, int64_t record,
                                        fdl_arena *scratch);

/* Points a context at a record while the pipeline runs. Only a stream can fail. */
fdl_status fdl_file_source_find(fdl_file_source *source, int64_t record, fdl_read_context *context,
                                fdl_error *error);

/* An alternative `run`, for a reader that writes directly to the sample. `values` is then NULL. */
fdl_status fdl_file_source_read(void *source, fdl_sample *sample, fdl_error *error);

unsigned fdl_file_source_flags(const void *source);
fdl_status fdl_file_source_run(void *source, fdl_sample *sample, fdl_error *error);
const char *fdl_file_source_name(const void *source, int64_t record);
fdl_status fdl_file_source_peek(void *source, int64_t record, int column, void *value,
                                fdl_error *error);
void fdl_file_source_close(void *source);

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
