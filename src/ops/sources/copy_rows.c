#include "ops/sources/copy_rows.h"

#include <string.h>

#include "core/versions.h"

enum {
    /* Enough loads to keep the memory busy. The hardware's own prefetcher serves larger rows. */
    BYTES_AHEAD = 8 << 10,
    MAX_ROWS_AHEAD = 32,
    WRITE_BYTES_AHEAD = 2 << 10, /* a batch's memory has usually left this core's cache */
};

/* Copies each row in pieces, the last of which may overlap the one before. With a constant `piece`,
 * the compiler makes each a few moves. The same piece of a later row is prefetched with each. */
FDL_VERSIONED void copy_in_pieces(char *to, const char *array, size_t size, const int64_t *indices,
                                  int64_t count, size_t piece)
{
    const int64_t ahead = FDL_MIN(FDL_DIVIDE_UP(BYTES_AHEAD, (int64_t)size), MAX_ROWS_AHEAD);
    const size_t last = size - piece;
    for (int64_t row = 0; row < count; row++, to += size) {
        const char *from = array + (size_t)indices[row] * size;
        const char *later = array + (size_t)indices[FDL_MIN(row + ahead, count - 1)] * size;
        for (size_t at = 0; at < last; at += piece) {
            __builtin_prefetch(later + at);
            if (piece == FDL_ALIGNMENT)
                __builtin_prefetch(to + at + WRITE_BYTES_AHEAD, 1);
            memcpy(to + at, from + at, piece);
        }
        __builtin_prefetch(later + last);
        if (piece > sizeof(int64_t))
            __builtin_prefetch(later + size - 1);
        memcpy(to + last, from + last, piece);
    }
}

FDL_VERSIONED void copy_rows(void *to, const char *array, size_t size, const int64_t *indices,
                             int64_t count)
{
    if (size == sizeof(int64_t))
        copy_in_pieces(to, array, sizeof(int64_t), indices, count, sizeof(int64_t));
    else if (size == sizeof(int32_t))
        copy_in_pieces(to, array, sizeof(int32_t), indices, count, sizeof(int32_t));
    else if (size > BYTES_AHEAD)
        for (int64_t row = 0; row < count; row++)
            memcpy((char *)to + (size_t)row * size, array + (size_t)indices[row] * size, size);
    else if (size >= FDL_ALIGNMENT)
        copy_in_pieces(to, array, size, indices, count, FDL_ALIGNMENT);
    else if (size >= 16)
        copy_in_pieces(to, array, size, indices, count, 16);
    else if (size > 4)
        copy_in_pieces(to, array, size, indices, count, 4);
    else if (size > 0)
        copy_in_pieces(to, array, size, indices, count, 1);
}
FDL_DEFINE_VERSIONS(void, copy_rows,
                    (void *to, const char *array, size_t size, const int64_t *indices,
                     int64_t count),
                    copy_rows(to, array, size, indices, count))

void fdl_copy_rows(const fdl_columns *chunk, void *to, const char *array, size_t size)
{
    copy_rows_versions[chunk->sample->op->run->isa](to, array, size, chunk->indices, chunk->count);
}

static bool are_consecutive(const int64_t *indices, int64_t count)
{
    for (int64_t row = 1; row < count; row++) {
        if (indices[row] != indices[0] + row)
            return false;
    }
    return true;
}

void fdl_write_rows(fdl_columns *chunk, int column, const char *array, size_t size)
{
    if (are_consecutive(chunk->indices, chunk->count)) {
        fdl_columns_lend_numbers(chunk, column, array + (size_t)chunk->indices[0] * size);
        return;
    }
    void *to = fdl_columns_write(chunk, column, NULL);
    if (to)
        fdl_copy_rows(chunk, to, array, size);
}
