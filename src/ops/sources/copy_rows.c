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

void fdl_write_strings(fdl_columns *chunk, int column, const fdl_string *strings, int64_t count)
{
    int64_t *offsets = fdl_columns_scratch(chunk, (size_t)(count + 1) * sizeof *offsets);
    if (!offsets)
        return;
    offsets[0] = 0;
    for (int64_t i = 0; i < count; i++) {
        offsets[i + 1] = offsets[i] + (int64_t)strings[i].size;
        __builtin_prefetch(strings[i].data);
    }
    char *bytes = fdl_columns_write_strings(chunk, column, NULL, offsets);

    /* Strings that lie end to end, as a table's do in stored order, are copied together. */
    for (int64_t first = 0, end = 1; bytes && first < count; first = end++) {
        while (end < count && (uintptr_t)strings[end].data ==
                                  (uintptr_t)strings[end - 1].data + strings[end - 1].size)
            end++;
        if (offsets[end] > offsets[first])
            memcpy(bytes + offsets[first], strings[first].data,
                   (size_t)(offsets[end] - offsets[first]));
    }
}
