/* Copying bytes that are usually few. */
#ifndef FDL_CORE_COPY_H
#define FDL_CORE_COPY_H

#include <string.h>

#define FDL_SHORT_COPY 32 /* bytes that are quicker to move than to call memcpy() for */

/* Copies from `width` to twice `width` bytes, as two moves that may overlap. */
static inline void fdl_copy_ends(char *to, const char *from, size_t size, size_t width)
{
    memcpy(to, from, width);
    memcpy(to + size - width, from + size - width, width);
}

/* Like memcpy(), but the pointers may be NULL if `size` is 0. */
static inline void fdl_copy_short(void *to, const void *from, size_t size)
{
    if (size > FDL_SHORT_COPY)
        memcpy(to, from, size);
    else if (size >= 16)
        fdl_copy_ends(to, from, size, 16);
    else if (size >= 8)
        fdl_copy_ends(to, from, size, 8);
    else if (size >= 4)
        fdl_copy_ends(to, from, size, 4);
    else if (size >= 2)
        fdl_copy_ends(to, from, size, 2);
    else if (size == 1)
        memcpy(to, from, 1);
}

#endif
