/* What the sources that read files of records share. Each adds a format, its columns, and a
 * function that turns one record into values. */
#ifndef FDL_OPS_SOURCES_FILES_SOURCE_H
#define FDL_OPS_SOURCES_FILES_SOURCE_H

#include <limits.h>

#include "core/operator.h"
#include "io/prefetch_gate.h"
#include "ops/sources/files/stream.h"
#include "ops/sources/held_out.h"

/* The reading of one record. */
typedef struct fdl_reading {
    const fdl_record_files *files;
    const fdl_record_file *file;
    int64_t number;     /* within the file */
    fdl_extent extent;  /* the index's */
    int only;           /* the position of the one column that is needed, or -1 for all */
    fdl_tensor *values; /* by position; the reader sets `data`, and each length that varies */
    fdl_arena *scratch; /* for all that the values point to */
    fdl_sample *sample; /* NULL while the pipeline opens */
    bool skips_columns; /* the plan has dropped some; see fdl_reading_needs() */
    int first_column;   /* the id of the column at position 0 */
    bool timed;
    int64_t nanoseconds; /* spent on reading the file, if `timed` */
    size_t size_read;
    bool decides; /* what it finds shapes the pipeline, so a file that cannot be read is no bad
                     sample */
    bool afresh;  /* from the server, past the cache */
} fdl_reading;

/* Several threads call it at once. Messages leave out the path. */
typedef fdl_status (*fdl_record_reader)(const void *state, fdl_reading *reading, fdl_error *error);

typedef enum fdl_stream_choice {
    FDL_NEVER_A_STREAM,
    FDL_ALWAYS_A_STREAM,
    FDL_A_STREAM_IF_REMOTE,
} fdl_stream_choice;

/* The first member of such a source's state, where it is named `source`. */
typedef struct fdl_file_source {
    fdl_list path;
    bool all_splits;
    const fdl_operator *op;
    fdl_record_files files;
    fdl_record_reader read;
    int first_column, column_count; /* their ids follow each other */
    fdl_prefetch_gate prefetch_gate;
    fdl_arena peeked;
    int stream_choice;       /* an fdl_stream_choice */
    fdl_file_stream *stream; /* if it is one, `files` holds only the first that has records */
} fdl_file_source;

/* Begins the parameter `path`. */
#define FDL_FILES_PARAM                                                                \
    .name = "path", .type = FDL_PARAM_TEXT, .offset = offsetof(fdl_file_source, path), \
    .required = true, .max_count = INT_MAX

/* The parameter `stream`, for a source that takes its columns from its first file alone. */
#define FDL_STREAM_PARAM                                                                         \
    .name = "stream", .type = FDL_PARAM_CHOICE,                                                  \
    .offset = offsetof(fdl_file_source, stream_choice),                                          \
    .choices = (const char *const[]){"false", "true", "auto", NULL}, .fallback = "auto",         \
    .help = "Whether to read file after file, with no count and no random access, and so start " \
            "before all are indexed. By default several URLs do, if the pipeline allows it."

/* The rest of a descriptor, but for `open` and `close`. */
#define FDL_FILE_SOURCE                                                                 \
    .kind = FDL_SOURCE, .flags_for = fdl_file_source_flags, .run = fdl_file_source_run, \
    .record_name = fdl_file_source_name, .peek = fdl_file_source_peek

/* Indexes the files, and gives the operator its shards and fingerprint. There is a record then. */
fdl_status fdl_file_source_open(fdl_file_source *source, const fdl_format *format,
                                fdl_record_reader read, fdl_operator *op, fdl_error *error);

/* Adds the next column. Two of one name are an error. */
fdl_status fdl_file_source_declare(fdl_file_source *source, const fdl_column *column,
                                   fdl_operator *op, fdl_error *error);

/* Readies the reading of a record, but for its values. It lets `open` look at records. */
fdl_reading fdl_file_source_locate(const fdl_file_source *source, int64_t record,
                                   fdl_arena *scratch);

/* For a `run` whose reader writes to the sample itself, and so has no `values`. */
fdl_status fdl_file_source_read(void *source, fdl_sample *sample, fdl_error *error);

/* As `peek`, but for a value of any shape. It lasts until the next peek. */
fdl_status fdl_file_source_peek_tensor(fdl_file_source *source, int64_t record, int column,
                                       fdl_tensor *value, fdl_error *error);

unsigned fdl_file_source_flags(const void *source);
fdl_status fdl_file_source_run(void *source, fdl_sample *sample, fdl_error *error);
const char *fdl_file_source_name(const void *source, int64_t record);
fdl_status fdl_file_source_peek(void *source, int64_t record, int column, void *value,
                                fdl_error *error);
void fdl_file_source_close(void *source);

static inline bool fdl_reading_needs(const fdl_reading *reading, int position)
{
    if (reading->only >= 0)
        return reading->only == position;
    return !reading->skips_columns ||
           fdl_sample_needs(reading->sample, reading->first_column + position);
}

static inline bool fdl_reading_needs_all(const fdl_reading *reading)
{
    return reading->only < 0 && !reading->skips_columns;
}

/* Reads part of the record's file. */
fdl_status fdl_reading_read(fdl_reading *reading, fdl_extent extent, void *bytes, fdl_error *error);

/* The same into aligned scratch memory, with a zero byte after it. */
fdl_status fdl_reading_fetch(fdl_reading *reading, fdl_extent extent, char **bytes,
                             fdl_error *error);
fdl_status fdl_reading_fetch_string(fdl_reading *reading, fdl_extent extent, fdl_string *string,
                                    fdl_error *error);

/* Gives a column a copy of its elements. A string's bytes are not copied. */
fdl_status fdl_reading_set(fdl_reading *reading, int position, const void *elements, size_t size,
                           fdl_error *error);

#endif
