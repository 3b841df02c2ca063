/* Reads a source's files one after another, so that a file need not be indexed until shortly before
 * it is read.
 *
 * The stream can take over a `shuffle` of files and a `partition` that follow the source. It does
 * so by permuting whole files and assigning them to ranks. Each slot number identifies a file and a
 * record in that file, so a saved state can resume in the middle of a file. */
#ifndef FDL_OPS_SOURCES_FILES_STREAM_H
#define FDL_OPS_SOURCES_FILES_STREAM_H

#include "core/operator.h"
#include "formats/records/record_files.h"

/* A record's index is its file's number times this constant, plus its number within the file. */
#define FDL_RECORDS_PER_FILE 1000000000

typedef struct fdl_file_stream fdl_file_stream;

/* Takes ownership of `paths`. Opens the first file that has records as `first`, or the last file if
 * none has records. The caller frees `*stream`, also on failure. */
fdl_status fdl_file_stream_open(fdl_names *paths, const fdl_format *format, fdl_operator *source,
                                fdl_record_files *first, fdl_file_stream **stream,
                                fdl_error *error);

/* These two functions accept NULL. */
void fdl_file_stream_free(fdl_file_stream *stream);
void fdl_file_stream_interrupt(fdl_file_stream *stream);

/* See `seek` in core/source.h. */
int64_t fdl_file_stream_seek(fdl_file_stream *stream, int64_t pass, int64_t *slot, bool *pause);

/* Sets `*files` to the file that the last seek reached. Returns FDL_END if that seek passed the
 * end, or the seek's error if it failed. */
fdl_status fdl_file_stream_current(const fdl_file_stream *stream, const fdl_record_files **files,
                                   fdl_error *error);

const char *fdl_file_stream_name(const fdl_file_stream *stream, int64_t record);

#endif
