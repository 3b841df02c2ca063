/* A cache of descriptors for a numbered set of files. Each file is opened on first use.
 *
 * All such sets together use at most about half of the process's descriptor limit. If a set has
 * more files than its quota allows, it closes the files that it opened longest ago. Any thread may
 * acquire a descriptor. */
#ifndef FDL_IO_OPEN_FILES_H
#define FDL_IO_OPEN_FILES_H

#include <feedline/status.h>
#include <stdint.h>

typedef struct fdl_open_files fdl_open_files;

/* Opens a new descriptor. It is called with no lock held, and two threads may call it for the same
 * file at once. */
typedef fdl_status (*fdl_opener)(const void *context, int *descriptor, fdl_error *error);

/* At most `max_open` of the `count` files stay open. Returns NULL when out of memory. */
fdl_open_files *fdl_open_files_new(int64_t count, int64_t max_open);

/* Accepts NULL. */
void fdl_open_files_free(fdl_open_files *files);

/* Gets a descriptor for file `number`, which the caller must then release. If the file is not open
 * and `open` is NULL, the result is FDL_END. */
fdl_status fdl_open_files_acquire(fdl_open_files *files, int64_t number, fdl_opener open,
                                  const void *context, int *descriptor, fdl_error *error);

void fdl_open_files_release(fdl_open_files *files, int64_t number, int descriptor);

#endif
