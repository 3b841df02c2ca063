/* Files that a test makes for itself. */
#ifndef FDL_TESTS_FILES_H
#define FDL_TESTS_FILES_H

#include <stddef.h>

/* Changes to a new, empty folder, which is removed when the test's process exits. */
void enter_scratch_folder(void);

/* These make the folders on the way, too. */
void put_bytes(const char *path, const void *bytes, size_t size);
void put_file(const char *path, const char *text);

#endif
