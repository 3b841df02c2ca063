/* Reading parts of a source's files in bulk, with as few system calls as their places allow. */
#ifndef FDL_OPS_SOURCES_FILES_PARTS_H
#define FDL_OPS_SOURCES_FILES_PARTS_H

#include "ops/sources/files/read_context.h"

/* This many bytes after a record may be read. They may belong to another record. */
#define FDL_RECORD_PADDING 64

/* Says that `count` records will be read in `run_count` parts. Long runs are left to the kernel's
 * own readahead, which prefetches of single records would only disturb. */
static inline void fdl_read_expect_runs(fdl_read_context *context, int64_t count, int64_t run_count)
{
    if (count >= 4 * run_count)
        context->gate = NULL;
}

/* Copies parts of `context->files` to `to`, end to end. On failure, `context->file` is the file
 * that failed. */
fdl_status fdl_read_parts(fdl_read_context *context, const fdl_file_part *parts, int64_t count,
                          char *to, fdl_error *error);

/* Like fdl_read_parts(), but reads into scratch memory, and points each of `bytes` at a copy of its
 * part. The copies lie in order in one allocation. Parts that lie close together are read as one. A
 * copy and the byte after it may be overwritten, unless those bytes of the file are in the next
 * part too. `parts` is overwritten. */
fdl_status fdl_read_near_parts(fdl_read_context *context, fdl_file_part *parts, int64_t count,
                               char **bytes, fdl_error *error);

/* fdl_read_near_parts() for `count` whole records from `first` on. `*bytes` is in scratch memory.
 */
fdl_status fdl_read_record_range(fdl_read_context *context, int64_t first, int64_t count,
                                 char ***bytes, fdl_error *error);

#endif
