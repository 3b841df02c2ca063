/* Reading parts of a source's files in bulk, with as few system calls as their places allow. */
#ifndef FDL_OPS_SOURCES_FILES_PARTS_H
#define FDL_OPS_SOURCES_FILES_PARTS_H

#include "ops/sources/files/source.h"

/* This many bytes after a record may be read. They may belong to another record. */
#define FDL_RECORD_PADDING 64

/* Copies parts of `context->files` to `to`, end to end. On failure, `context->file` is the file
 * that failed. */
fdl_status fdl_read_parts(fdl_read_context *context, const fdl_file_part *parts, int64_t count,
                          char *to, fdl_error *error);

/* Like fdl_read_parts(), but reads into scratch memory, and sets each of `bytes` to its part's own
 * copy. The byte after a copy may be overwritten, unless the next part starts right there in the
 * file. Parts that lie close together are read as one. The copies lie in order in one
 * allocation. `parts` is overwritten. */
fdl_status fdl_read_near_parts(fdl_read_context *context, fdl_file_part *parts, int64_t count,
                               char **bytes, fdl_error *error);

/* The source's `read_ahead` (see core/source.h). It gives each record an array of fdl_ready_part.
 */
void fdl_file_source_read_ahead(void *source, const int64_t *records, int count, fdl_arena *arena,
                                void **data);

#endif
