/* The kernels for lists of integers. The including file defines what string_loops.h says. */
#include "formats/json/kernels.h"
#include "formats/text/decimal.h"

/* Whether the mask has 16 bits in a row. */
KERNEL_INLINE bool has_long_run(uint64_t mask)
{
    for (int length = 1; length < 16; length *= 2)
        mask &= mask >> length;
    return mask != 0;
}

/* Each block starts at an element, and is checked up to its last comma. So no state passes from one
 * block to the next. */
KERNEL const char *check_integer_list(const char *at, const char *end, uint32_t *count)
{
    for (*count = 0;;) {
        const uint64_t digits = find_between(at, '0', '9'), zeros = find_byte(at, '0'),
                       commas = find_byte(at, ','), spaces = find_byte(at, ' '),
                       signs = find_byte(at, '-');
        const uint64_t stops = ~(digits | commas | spaces | signs) | fdl_json_past_end(at, end);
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

/* The masks give the places of all numbers in a block, so no conversion waits for another. */
KERNEL void read_integer_list(fdl_string list, int64_t *to)
{
    for (const char *at = list.data, *end = at + list.size;;) {
        const uint64_t digits = find_between(at, '0', '9') & ~fdl_json_past_end(at, end);
        uint64_t starts = digits & ~(digits << 1), ends = ~digits & digits << 1;
        const int last = ends ? 63 - __builtin_clzll(ends) : 0;
        for (; ends; starts &= starts - 1, ends &= ends - 1) {
            const size_t start = (size_t)__builtin_ctzll(starts);
            const size_t count = (size_t)__builtin_ctzll(ends) - start;
            const fdl_decimal_number number = {at + start, count, count, .is_integer = true};
            uint64_t magnitude = fdl_decimal_eight(&number, 0, FDL_MIN(count, 8));
            if (__builtin_expect(count > 8, false))
                fdl_decimal_digits(&number, &magnitude);
            *to++ = number.digits[-1] == '-' ? -(int64_t)magnitude : (int64_t)magnitude;
        }
        if (end - at <= FDL_JSON_BLOCK)
            return;
        at += last;
    }
}
