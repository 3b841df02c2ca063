/* The code shared by all sources that read files of records, such as `tfrecord` and `csv`.
 *
 * This code finds and indexes the files, locates records and prefetches them. Each source supplies
 * a file format, declares its columns, and has a reader function that turns one record into
 * values. */
#ifndef FDL_OPS_SOURCES_FILES_SOURCE_H
#define FDL_OPS_SOURCES_FILES_SOURCE_H

#include <limits.h>

#include "core/operator.h"
#include "ops/sources/files/kept_rows.h"
#include "ops/sources/files/stream.h"
#include "ops/sources/held_out.h"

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
    fdl_kept_rows kept; /* a source with the parameter `keep_records` opens it */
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

/* The parameter `keep_records`. Its `help` starts with what is kept, and may have more at its end.
 */
#define FDL_KEEP_RECORDS_PARAM(rows, more)                                                  \
    .name = "keep_records", .type = FDL_PARAM_TEXT,                                         \
    .offset = offsetof(fdl_file_source, kept.limit), .not_in_state = true,                  \
    .help = rows " that fit in this much memory are kept there. With 0, every epoch reads " \
                 "from files. By default 256M, or less where this rank has little memory" more "."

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

#endif
