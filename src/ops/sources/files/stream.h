/* A source of files as a stream, which needs no file before that file's turn.
 *
 * It stands in for a `shuffle` of files and a `partition` that follow it, by ordering and dealing
 * whole files. Its slots say which turn and which record, so a state resumes within one file. */
#ifndef FDL_OPS_SOURCES_FILES_STREAM_H
#define FDL_OPS_SOURCES_FILES_STREAM_H

#include "core/operator.h"
#include "formats/records/record_files.h"

/* A record's index is its file's number times this, plus its own within the file. */
#define FDL_RECORDS_PER_FILE 1000000000

typedef struct fdl_file_stream fdl_file_stream;

/* Takes over `paths`, and opens the first file that has records as `first`, or else the last one.
 * The caller frees `*stream`, also on failure. */
fdl_status fdl_file_stream_open(fdl_names *paths, const fdl_format *format, fdl_operator *source,
                                fdl_record_files *first, fdl_file_stream **stream,
                                fdl_error *error);

/* These two take NULL. */
void fdl_file_stream_free(fdl_file_stream *stream);
void fdl_file_stream_interrupt(fdl_file_stream *stream);

/* See `seek` in core/source.h. */
int64_t fdl_file_stream_seek(fdl_file_stream *stream, int64_t pass, int64_t *slot, bool *pause);

/* The file that the last seek came to, or FDL_END, or why it failed. */
fdl_status fdl_file_stream_file(const fdl_file_stream *stream, const fdl_record_files **files,
                                fdl_error *error);

const char *fdl_file_stream_name(const fdl_file_stream *stream, int64_t record);

#endif
