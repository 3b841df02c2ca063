/* Copying a chunk's strings into tensors, where each string has an fdl_string and a zero byte. */
#include <string.h>

#include "core/columns.h"
#include "core/copy.h"

enum {
    STRINGS_PREFETCHED = 24, /* lent strings may lie anywhere, as those of shuffled rows do */
};

size_t fdl_column_strings_size(const fdl_column_state *column, int64_t first, int64_t count)
{
    const int64_t *offsets = column->values.string_offsets;
    size_t size = column->lent ? 0 : (size_t)(offsets[first + count] - offsets[first]);
    for (int64_t i = first; column->lent && i < first + count; i++)
        size += column->lent[i].size;
    return size + (size_t)count * (sizeof(fdl_string) + 1);
}

static void copy_lent(const fdl_string *from, int64_t count, fdl_string *to)
{
    char *bytes = (char *)(to + count);
    for (int64_t i = 0; i < count; i++) {
        __builtin_prefetch(from[FDL_MIN(i + STRINGS_PREFETCHED, count - 1)].data);
        const size_t size = from[i].size;
        fdl_copy_short(bytes, from[i].data, size);
        bytes[size] = '\0';
        to[i] = (fdl_string){bytes, size};
        bytes += size + 1;
    }
}

/* A short string is copied together with the bytes after it, which later strings overwrite. That
 * takes no branch on its size. */
static void copy_joined(const char *from, const int64_t *offsets, int64_t count, fdl_string *to)
{
    char *bytes = (char *)(to + count);
    const int64_t last_start = offsets[count] - FDL_SHORT_COPY;
    for (int64_t i = 0; i < count; i++) {
        const int64_t start = offsets[i];
        const size_t size = (size_t)(offsets[i + 1] - start);
        if (size <= FDL_SHORT_COPY && start <= last_start)
            memcpy(bytes, from + start, FDL_SHORT_COPY);
        else
            fdl_copy_short(bytes, from + start, size);
        bytes[size] = '\0';
        to[i] = (fdl_string){bytes, size};
        bytes += size + 1;
    }
}

void fdl_column_copy_strings(const fdl_column_state *column, int64_t first, int64_t count,
                             fdl_string *to)
{
    if (column->lent)
        copy_lent(column->lent + first, count, to);
    else
        copy_joined(column->values.data, column->values.string_offsets + first, count, to);
}
