#include "image/codecs/gif_lzw.h"

#include <endian.h>

enum {
    MAX_CODE_BITS = 12,
    MAX_CODES = 1 << MAX_CODE_BITS,
    PIECE = 16, /* bytes that are copied at a time */
};

typedef struct string {
    const uint8_t *start;
    size_t length;
} string;

typedef struct dictionary {
    string strings[MAX_CODES];
    uint8_t values[256 + PIECE]; /* the strings of one value */
} dictionary;

/* Joins the blocks' contents in `to`, unless that is NULL. Returns false if they are cut off. */
static bool join_blocks(fdl_bytes *blocks, uint8_t *to, size_t *size)
{
    *size = 0;
    while (blocks->size > 0 && blocks->data[0] < blocks->size) {
        const size_t length = blocks->data[0];
        if (to)
            memcpy(to + *size, blocks->data + 1, length);
        *size += length;
        *blocks = (fdl_bytes){blocks->data + 1 + length, blocks->size - 1 - length};
        if (length == 0)
            return true;
    }
    return false;
}

/* Writes up to a piece too much. The string ends at or before `to`. */
static inline void copy_string(uint8_t *to, string from)
{
    size_t done = 0;
    do {
        memmove(to + done, from.start + done, PIECE);
        done += PIECE;
    } while (done < from.length);
}

static bool expand(fdl_bytes codes, int value_bits, string *strings, uint8_t *to,
                   const uint8_t *end)
{
    const size_t clear = (size_t)1 << value_bits, first = clear + 2;
    size_t position = 0, bits = (size_t)value_bits + 1, next = first;
    for (string last = {0}; to < end;) {
        uint32_t word = 0;
        memcpy(&word, codes.data + position / 8, sizeof word);
        const size_t code = le32toh(word) >> position % 8 & ((1U << bits) - 1);
        position += bits;
        if (position > 8 * codes.size || code == clear + 1 || code >= next + (last.length > 0))
            return false;
        if (code == clear) {
            bits = (size_t)value_bits + 1;
            next = first;
            last = (string){0};
            continue;
        }
        /* The new string is the last one and the first value of this one, which follows it. */
        const bool is_new = code == next;
        const string found = is_new ? last : strings[code];
        if (last.length > 0 && next < MAX_CODES) {
            strings[next++] = (string){last.start, last.length + 1};
            bits += next == (size_t)1 << bits && bits < MAX_CODE_BITS;
        }
        copy_string(to, found);
        if (is_new)
            to[found.length] = found.start[0];
        last = (string){to, found.length + is_new};
        to += last.length;
    }
    return true;
}

const uint8_t *fdl_gif_expand(fdl_bytes *blocks, int value_bits, size_t count, fdl_arena *scratch)
{
    fdl_bytes rest = *blocks;
    size_t size = 0;
    if (value_bits < 2 || value_bits > 8 || !join_blocks(&rest, NULL, &size))
        return NULL;
    dictionary *known = fdl_arena_alloc(scratch, sizeof *known);
    uint8_t *codes = fdl_arena_alloc(scratch, size + sizeof(uint32_t));
    uint8_t *indexes = fdl_arena_alloc(scratch, count + MAX_CODES + PIECE);
    if (!known || !codes || !indexes)
        return NULL;
    join_blocks(&(fdl_bytes){blocks->data, blocks->size}, codes, &size);
    memset(codes + size, 0, sizeof(uint32_t));
    for (int i = 0; i < 1 << value_bits; i++) {
        known->values[i] = (uint8_t)i;
        known->strings[i] = (string){&known->values[i], 1};
    }
    if (!expand((fdl_bytes){codes, size}, value_bits, known->strings, indexes, indexes + count))
        return NULL;
    *blocks = rest;
    return indexes;
}
