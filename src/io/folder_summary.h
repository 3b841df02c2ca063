/* A Bloom filter of the names in a folder, so that looking for a missing name usually needs no
 * system call.
 *
 * The filter reflects the folder at the time when it was read. Any thread may query it. */
#ifndef FDL_IO_FOLDER_SUMMARY_H
#define FDL_IO_FOLDER_SUMMARY_H

#include <stdbool.h>
#include <stdint.h>

typedef struct fdl_folder_summary {
    uint8_t bits[1024];
} fdl_folder_summary;

/* If the folder is large or cannot be listed, the filter matches every name. */
void fdl_folder_summary_read(fdl_folder_summary *summary, const char *folder);

/* Returns false only if the folder lacked the first component of this relative path. */
bool fdl_folder_summary_may_hold(const fdl_folder_summary *summary, const char *path);

#endif
