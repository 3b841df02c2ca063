/* Numbered files, each opened when it is first wanted.
 *
 * All such sets of a process together hold at most about half of its descriptors. One with more
 * files than its share closes those that it opened longest ago. Any thread may borrow. */
#ifndef FDL_IO_OPEN_FILES_H
#define FDL_IO_OPEN_FILES_H

#include <feedline/status.h>
#include <stdint.h>

typedef struct fdl_open_files fdl_open_files;

/* Gives a new descriptor. It is called outside locks, perhaps twice at once for one file. */
typedef fdl_status (*fdl_opener)(const void *context, int *descriptor, fdl_error *error);

/* Of `count` files, at most `most` stay open. NULL when out of memory. */
fdl_open_files *fdl_open_files_new(int64_t count, int64_t most);

/* Takes NULL. */
void fdl_open_files_free(fdl_open_files *files);

/* With no `open`, a file that is closed gives FDL_END. */
fdl_status fdl_open_files_borrow(fdl_open_files *files, int64_t number, fdl_opener open,
                                 const void *context, int *descriptor, fdl_error *error);

void fdl_open_files_give_back(fdl_open_files *files, int64_t number, int descriptor);

#endif
