/* A fixed-size string buffer that can be passed by value. Text that does not fit is cut off. */
#ifndef FDL_CORE_TEXT_H
#define FDL_CORE_TEXT_H

#include <feedline/status.h>

typedef struct fdl_text {
    char chars[2048];
} fdl_text;

void fdl_text_set(fdl_text *text, const char *format, ...) FDL_PRINTF(2, 3);
void fdl_text_append(fdl_text *text, const char *format, ...) FDL_PRINTF(2, 3);

/* Reads the start of a small file, such as those in /proc. The rest of the buffer is zeroed. The
 * result is empty if the file cannot be read. */
fdl_text fdl_text_read(const char *path);

#endif
