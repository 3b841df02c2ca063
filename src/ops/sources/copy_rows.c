#include "ops/sources/copy_rows.h"

#include <string.h>

enum {
    ROWS_PREFETCHED = 4,
};

/* With a constant size, the compiler makes each copy one move. */
static inline void copy_small(char *to, const char *array, size_t size, const int64_t *indices,
                              int64_t count)
{
    for (int64_t row = 0; row < count; row++, to += size)
        memcpy(to, array + (size_t)indices[row] * size, size);
}

static void copy_large(char *to, const char *array, size_t size, const int64_t *indices,
                       int64_t count)
{
    for (int64_t row = 0; row < count; row++, to += size) {
        const size_t later = (size_t)indices[FDL_MIN(row + ROWS_PREFETCHED, count - 1)];
        fdl_prefetch_row(array + later * size, size);
        memcpy(to, array + (size_t)indices[row] * size, size);
    }
}

void fdl_copy_rows(void *to, const char *array, size_t size, const int64_t *indices, int64_t count)
{
    if (size == sizeof(int64_t))
        copy_small(to, array, sizeof(int64_t), indices, count);
    else if (size == sizeof(int32_t))
        copy_small(to, array, sizeof(int32_t), indices, count);
    else
        copy_large(to, array, size, indices, count);
}
