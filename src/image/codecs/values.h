/* Reads and writes one channel value in a row of depth 1 or 2. The row need not be aligned. */
#ifndef FDL_IMAGE_CODECS_VALUES_H
#define FDL_IMAGE_CODECS_VALUES_H

#include <stdint.h>
#include <string.h>

static inline uint32_t fdl_value_get(const uint8_t *row, size_t index, int depth)
{
    if (depth == 1)
        return row[index];
    uint16_t value;
    memcpy(&value, row + 2 * index, sizeof value);
    return value;
}

static inline void fdl_value_set(uint8_t *row, size_t index, int depth, uint32_t value)
{
    const uint16_t wide = (uint16_t)value;
    if (depth == 1)
        row[index] = (uint8_t)value;
    else
        memcpy(row + 2 * index, &wide, sizeof wide);
}

#endif
