/* All rows of a source's NumPy files, kept in memory as one array in C's order.
 *
 * Even a gathered read costs several times as much as a copy, and Fortran's order needs one for
 * each element. The workers load the array a block at a time, in step with the scattered reads that
 * they make. So the first batch is not delayed, and a short run or a run in stored order loads
 * little. Once the array is whole, reading it writes nothing shared. */
#ifndef FDL_OPS_SOURCES_FILES_NPY_KEPT_H
#define FDL_OPS_SOURCES_FILES_NPY_KEPT_H

#include "formats/records/record_files.h"

/* A zero-initialised value keeps nothing, and is safe to close. */
typedef struct fdl_npy_kept {
    const fdl_record_files *files;
    char *memory;
    int64_t row_size, block_rows;
    int64_t bytes_for_part;              /* that each scattered read allows to be loaded */
    atomic_int_fast64_t credit;          /* the bytes that may be loaded so far */
    atomic_int_fast64_t claimed, loaded; /* rows */
    atomic_bool failed;                  /* a file has changed, or could not be read */
} fdl_npy_kept;

/* Keeps nothing unless the rows fit in `limit` bytes. The files must be as fdl_npy_read_rows()
 * needs them. */
fdl_status fdl_npy_kept_open(fdl_npy_kept *kept, const fdl_record_files *files, size_t limit,
                             fdl_error *error);

void fdl_npy_kept_close(fdl_npy_kept *kept);

/* Counts parts that were read from the files, and loads the blocks that are then due. */
void fdl_npy_kept_advance(fdl_npy_kept *kept, int64_t part_count);

/* The array, or NULL if the rows must be read from the files. */
static inline const char *fdl_npy_kept_rows(const fdl_npy_kept *kept)
{
    return kept->memory && kept->loaded == kept->files->records && !kept->failed ? kept->memory
                                                                                 : NULL;
}

/* Gives up the array if the record's file has changed, so that the next read reports that. */
void fdl_npy_kept_check(fdl_npy_kept *kept, int64_t record);

#endif
