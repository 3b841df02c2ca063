/* All records of a source's files, kept in memory as rows of one size.
 *
 * Even a gathered read costs several times as much as a copy. The workers load the rows a block at
 * a time, in step with the scattered reads that they make. So the first batch is not delayed, and a
 * short run, or one that reads chunks in stored order, loads little. Once all rows are loaded,
 * reading them writes nothing shared. */
#ifndef FDL_OPS_SOURCES_FILES_KEPT_ROWS_H
#define FDL_OPS_SOURCES_FILES_KEPT_ROWS_H

#include "core/operator.h"
#include "ops/sources/files/read_context.h"

typedef struct fdl_row_layout {
    /* Puts `count` records from `first` on into their places in `rows`, which is the memory of all
     * records. After a failure nothing is kept, and the source's usual reads report the cause. */
    fdl_status (*load)(const void *source, fdl_read_context *context, int64_t first, int64_t count,
                       char *rows);
    int64_t row_size;
    int64_t part_size; /* if each row is stored in scattered parts of this size; else 0 */
} fdl_row_layout;

/* A zero-initialised value keeps nothing, and is safe to close. */
typedef struct fdl_kept_rows {
    const char *limit; /* the parameter `keep_records` */
    const void *source;
    const fdl_record_files *files;
    fdl_row_layout layout;
    char *memory;
    int64_t block_rows;
    int64_t bytes_for_read;              /* that each scattered row allows to be loaded */
    atomic_int_fast64_t credit;          /* the bytes that may be loaded so far */
    atomic_int_fast64_t claimed, loaded; /* rows */
    atomic_bool failed;                  /* a file has changed, or could not be read */
} fdl_kept_rows;

/* Keeps nothing if the rows exceed the limit, may have to come from a server, or have a size of 0.
 */
fdl_status fdl_kept_rows_open(fdl_kept_rows *kept, const fdl_record_files *files,
                              fdl_row_layout layout, const fdl_operator *op, fdl_error *error);

void fdl_kept_rows_close(fdl_kept_rows *kept);

static inline bool fdl_kept_rows_are_loaded(const fdl_kept_rows *kept)
{
    return kept->memory && kept->loaded == kept->files->records && !kept->failed;
}

/* The memory of all rows, or NULL if the caller must read these records from the files. Those reads
 * are counted, and the blocks that are then due are loaded. */
const char *fdl_kept_rows_get(fdl_kept_rows *kept, const int64_t *records, int64_t count);

/* Whether the first record's file has changed. It is for a source that takes these records from a
 * copy. To stay cheap it looks only about once in 256 records, and otherwise returns false. */
bool fdl_rows_have_changed(const fdl_record_files *files, const int64_t *records, int64_t count);

#endif
