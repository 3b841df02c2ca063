/* Reading all the records of a chunk at once, for the `run_chunk` of a file source. */
#ifndef FDL_OPS_SOURCES_FILES_CHUNK_H
#define FDL_OPS_SOURCES_FILES_CHUNK_H

#include <feedline/columns.h>

#include "ops/sources/files/parts.h"
#include "ops/sources/files/source.h"

typedef struct fdl_chunk_record {
    const fdl_record_file *file;
    int64_t number; /* within the file */
    /* The row's own copy, in the chunk's scratch memory; see fdl_read_near_parts(). It may be
     * changed. It is not aligned, and has no zero byte after it. */
    char *bytes;
    size_t size;
} fdl_chunk_record;

/* Writes the chunk's columns from one record for each row, and marks the bad rows. Several threads
 * call it at once. Error messages omit the path. */
typedef fdl_status (*fdl_chunk_parser)(const void *state, fdl_columns *chunk,
                                       const fdl_chunk_record *records, fdl_error *error);

/* Reads the chunk's records and passes them to `parse`, with `source` as its state. If a remote
 * record is bad, it is read again from the server, and `parse` is called again. */
fdl_status fdl_file_source_parse_chunk(fdl_file_source *source, fdl_columns *chunk,
                                       fdl_chunk_parser parse, fdl_error *error);

/* If the chunk's records are many neighbours in a file that `has_regular_rows`, reads them as one
 * record with the number of the first. Returns FDL_END for any other chunk. */
fdl_status fdl_file_source_read_regular_rows(fdl_file_source *source, fdl_columns *chunk,
                                             fdl_chunk_record *all, fdl_error *error);

#endif
