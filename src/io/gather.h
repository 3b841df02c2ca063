/* Reads many small parts of a set of files with one system call.
 *
 * The files are mapped into memory, but the process never touches the mappings: the kernel copies
 * from them. So a file that is cut, or a disk that fails, makes the call fail and raises no signal.
 *
 * This pays only for files in the page cache. Gathering pauses when it has to wait for the disk,
 * and files that do not fit in memory are never mapped. Any thread may gather. */
#ifndef FDL_IO_GATHER_H
#define FDL_IO_GATHER_H

#include <stdbool.h>

#include "io/open_files.h"

/* For larger parts, a system call for each costs little beside the copy. */
#define FDL_MAX_GATHERED_SIZE (16 << 10)

typedef struct fdl_gather fdl_gather;

typedef struct fdl_file_part {
    int64_t file; /* its number in the set */
    int64_t offset, size;
} fdl_file_part;

/* Calls fdl_open_files_acquire() for one of the files. */
typedef fdl_status (*fdl_file_acquirer)(const void *context, int64_t file, int *descriptor,
                                        fdl_error *error);

/* For `count` files that have `size` bytes together. Returns NULL when out of memory. */
fdl_gather *fdl_gather_new(fdl_open_files *files, int64_t count, int64_t size,
                           fdl_file_acquirer acquire, const void *context);

/* Accepts NULL. */
void fdl_gather_free(fdl_gather *gather);

/* Copies the parts to `to`, end to end, and returns how many it copied. The caller reads the others
 * in the usual way, which also finds the cause of any error.
 *
 * If a file has been cut, the rest of its last page is copied as zeros. So the caller must then
 * check the file's size, or a checksum. */
int64_t fdl_gather_read(fdl_gather *gather, const fdl_file_part *parts, int64_t count, char *to);

#endif
