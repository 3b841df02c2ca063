/* Checks and converts JSON's integers, with a fast path for lists such as a text's tokens. At least
 * FDL_BLOCK_SIZE bytes after any text that is passed here must be readable. */
#ifndef FDL_FORMATS_JSON_INTEGERS_H
#define FDL_FORMATS_JSON_INTEGERS_H

#include <stdbool.h>

#include "formats/json/block.h"

/* Recognises a list of integers as programs write it: it is not empty, its numbers have at most 15
 * digits, none is -0, and its only whitespace is one space before a number. `at` is the byte after
 * the opening bracket. Returns the closing bracket, or NULL if the list is of any other form. */
const char *fdl_json_check_integer_list(const char *at, const char *end, uint32_t *count);

/* Converts the valid integer at `*at`, and moves `*at` past it. The integer must fit, and the row
 * must go on after it. */
static inline int64_t fdl_json_read_integer(const char **at)
{
    const bool negative = **at == '-';
    const char *digits = *at + negative;
    uint64_t word;
    memcpy(&word, digits, sizeof word);
    /* Of the bytes that may follow a number, none has bit 4 set and bit 6 clear, as digits do. */
    const uint64_t others = (~word | word >> 2) & UINT64_C(0x1010101010101010);
    const int count = others ? __builtin_ctzll(others) / 8 : 8;
    /* Each step joins neighbours: digits into pairs, then into fours, then into one number. */
    word = word << (64 - 8 * count) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    word = word * (10 << 8 | 1) >> 8 & UINT64_C(0x00ff00ff00ff00ff);
    word = word * (100 << 16 | 1) >> 16 & UINT64_C(0x0000ffff0000ffff);
    word = word * (UINT64_C(10000) << 32 | 1) >> 32;
    for (digits += count; !others && *digits >= '0' && *digits <= '9'; digits++)
        word = word * 10 + (uint64_t)(*digits - '0');
    *at = digits;
    return (int64_t)(negative ? -word : word);
}

/* Converts the next `count` numbers of a recognised list. `*at` starts after the opening bracket,
 * and is moved past each number and its comma. */
void fdl_json_read_integers(const char **at, int64_t *to, size_t count);

#endif
