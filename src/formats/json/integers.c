#include "formats/json/integers.h"

/* Whether the mask has 16 bits in a row. */
static bool has_long_run(uint64_t mask)
{
    for (int length = 1; length < 16; length *= 2)
        mask &= mask >> length;
    return mask != 0;
}

/* Each block starts at an element, and is checked up to its last comma. So no state passes from one
 * block to the next. */
const char *fdl_json_check_integer_list(const char *at, const char *end, uint32_t *count)
{
    for (*count = 0;;) {
        const uint64_t digits = FDL_BLOCK_MASK(at, byte - '0' < 10),
                       zeros = FDL_BLOCK_MASK(at, byte == '0'),
                       commas = FDL_BLOCK_MASK(at, byte == ','),
                       spaces = FDL_BLOCK_MASK(at, byte == ' '),
                       signs = FDL_BLOCK_MASK(at, byte == '-');
        const uint64_t stops = ~(digits | commas | spaces | signs) | fdl_block_past_end(at, end);
        if (!stops && !commas)
            return NULL;
        const int last = stops ? __builtin_ctzll(stops) : 63 - __builtin_clzll(commas);
        const uint64_t checked = ~UINT64_C(0) >> (63 - last), ends = (commas | stops) & checked;
        const uint64_t starts = commas << 1 | 1, first_zeros = zeros & ~(digits << 1);
        const uint64_t wrong = (ends & ~(digits << 1)) | (spaces & ~starts) |
                               (signs & ~(starts | spaces << 1)) | (zeros & signs << 1) |
                               (digits & first_zeros << 1);
        if (wrong & checked || has_long_run(digits & checked))
            return NULL;
        *count += (uint32_t)__builtin_popcountll(ends);
        at += last;
        if (stops)
            return at < end && *at == ']' ? at : NULL;
        at++;
    }
}

void fdl_json_read_integers(const char **at, int64_t *to, size_t count)
{
    const char *next = *at;
    for (size_t i = 0; i < count; i++, next++) {
        next += *next == ' ';
        to[i] = fdl_json_read_integer(&next);
    }
    *at = next;
}
