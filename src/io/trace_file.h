/* Writes a file of trace events in the JSON format that Perfetto reads.
 *
 * Writers that have joined a file at the same time add to one trace, even from different processes.
 * The first writer to join empties the file. After every write, the file is a complete JSON array.
 * Error messages omit the path. */
#ifndef FDL_IO_TRACE_FILE_H
#define FDL_IO_TRACE_FILE_H

#include <feedline/status.h>
#include <stddef.h>

/* Opens or creates the file without changing its content. Refuses a file that holds anything but a
 * trace. The caller closes `*file` unless it is -1. */
fdl_status fdl_trace_file_open(const char *path, int *file, fdl_error *error);

/* Call this before appending the first events. */
fdl_status fdl_trace_file_join(int file, fdl_error *error);

/* Each event in `events` must be preceded by a comma. Fails once the file exceeds 1 GiB. Only one
 * thread may call this at a time. */
fdl_status fdl_trace_file_append(int file, const char *events, size_t size, fdl_error *error);

#endif
