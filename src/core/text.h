/* A line of text that is built up in place, and passed by value. What does not fit is cut off. */
#ifndef FDL_CORE_TEXT_H
#define FDL_CORE_TEXT_H

#include <feedline/status.h>

typedef struct fdl_text {
    char chars[2048];
} fdl_text;

void fdl_text_set(fdl_text *text, const char *format, ...) FDL_PRINTF(2, 3);
void fdl_text_append(fdl_text *text, const char *format, ...) FDL_PRINTF(2, 3);

/* The start of a small file such as those in /proc, with zero bytes after it. Empty if the file
 * cannot be read. */
fdl_text fdl_text_read(const char *path);

#endif
