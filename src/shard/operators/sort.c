/* A radix sort that passes over the bytes in which all keys agree. So labels take one or two
 * passes. */
#include "shard/operators/sort.h"

#include <stdlib.h>
#include <string.h>

/* An entry starts with its key. Flipping the sign puts negative keys first. */
static inline uint64_t key_at(const char *entries, size_t index, size_t size)
{
    uint64_t key = 0;
    memcpy(&key, entries + index * size, sizeof key);
    return key ^ UINT64_C(1) << 63;
}

static inline void sort_by_byte(const char *from, char *to, size_t count, size_t size, int shift)
{
    size_t starts[257] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(key_at(from, i, size) >> shift & 255) + 1]++;
    for (int byte = 1; byte < 256; byte++)
        starts[byte] += starts[byte - 1];
    for (size_t i = 0; i < count; i++)
        memcpy(to + starts[key_at(from, i, size) >> shift & 255]++ * size, from + i * size, size);
}

static inline __attribute__((always_inline)) bool sort(char *entries, size_t count, size_t size)
{
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= key_at(entries, i, size) ^ key_at(entries, 0, size);
    if (!differing)
        return true;
    char *spare = malloc(count * size), *sorted = entries;
    if (!spare)
        return false;
    for (int shift = 0; shift < 64; shift += 8) {
        if (differing >> shift & 255) {
            char *to = sorted == entries ? spare : entries;
            sort_by_byte(sorted, to, count, size, shift);
            sorted = to;
        }
    }
    if (sorted != entries)
        memcpy(entries, sorted, count * size);
    free(spare);
    return true;
}

bool fdl_keyed_sort(fdl_keyed *entries, int64_t count)
{
    return sort((char *)entries, (size_t)count, sizeof *entries);
}

bool fdl_positions_sort(int64_t *positions, int64_t count)
{
    return sort((char *)positions, (size_t)count, sizeof *positions);
}
