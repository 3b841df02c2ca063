/* A file of trace events in the JSON form that Perfetto reads.
 *
 * Whoever has joined one file at the same time, in any process, adds to one trace; the first to
 * come empties it. The file is a whole JSON array after every write. Messages leave out the path.
 */
#ifndef FDL_IO_TRACE_FILE_H
#define FDL_IO_TRACE_FILE_H

#include <feedline/status.h>
#include <stddef.h>

/* Refuses a file that holds anything but a trace, and changes none. The caller closes `*file`,
 * unless it is -1. */
fdl_status fdl_trace_file_open(const char *path, int *file, fdl_error *error);

/* Comes before the first events. */
fdl_status fdl_trace_file_join(int file, fdl_error *error);

/* Each of the events follows a comma. Past 1 GiB, this fails. One thread calls it at a time. */
fdl_status fdl_trace_file_append(int file, const char *events, size_t size, fdl_error *error);

#endif
