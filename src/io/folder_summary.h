/* Which names a folder may hold, so that looking for one that it lacks takes no system call.
 *
 * This is a Bloom filter of the folder's entries at the time when it was read. Any thread may ask.
 */
#ifndef FDL_IO_FOLDER_SUMMARY_H
#define FDL_IO_FOLDER_SUMMARY_H

#include <stdbool.h>
#include <stdint.h>

typedef struct fdl_folder_summary {
    uint8_t bits[1024];
} fdl_folder_summary;

/* A folder that is large or cannot be listed may hold any name. */
void fdl_folder_summary_read(fdl_folder_summary *summary, const char *folder);

/* False only if the folder lacked the first part of this relative path. */
bool fdl_folder_summary_may_hold(const fdl_folder_summary *summary, const char *path);

#endif
