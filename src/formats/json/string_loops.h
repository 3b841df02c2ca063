/* The kernels for strings. The file that includes this one defines:
 *
 * - KERNEL and KERNEL_INLINE, which start a function's definition for its instruction set;
 * - find_byte() and find_between(), which give the mask of a block's bytes that match;
 * - HAS_OWN_REWRITE_BLOCK, if it goes on to define rewrite_block(). */
#include "formats/json/kernels.h"

#define EVEN_BITS UINT64_C(0x5555555555555555)

enum {
    UNICODE_ESCAPE_SIZE = 6, /* \u and four digits */
    IS_HEX = 16,
};

/* The character that each letter stands for after a backslash. */
static const char unescaped[256] = {
    ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
    ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
};

/* IS_HEX plus the digit's value, or 0. */
static const uint8_t hex_digits[256] = {
    ['0'] = 16, 17, 18, 19, 20, 21,         22, 23, 24, 25, ['A'] = 26,
    27,         28, 29, 30, 31, ['a'] = 26, 27, 28, 29, 30, 31,
};

/* Returns the number that four hexadecimal digits spell, or -1. */
KERNEL_INLINE int32_t read_hex(const char *digits)
{
    int32_t number = 0, valid = IS_HEX;
    for (int i = 0; i < 4; i++) {
        const int32_t digit = hex_digits[(uint8_t)digits[i]];
        valid &= digit;
        number = (number << 4) + digit;
    }
    return valid ? number - IS_HEX * 0x1111 : -1;
}

KERNEL_INLINE bool is_surrogate(int32_t code)
{
    return code >> 11 == 0xd800 >> 11;
}

KERNEL_INLINE bool is_second_surrogate(int32_t code)
{
    return code >> 10 == 0xdc00 >> 10;
}

/* The mask of all bytes before the first one in `mask`, or of all bytes if it is empty. */
KERNEL_INLINE uint64_t before_first(uint64_t mask)
{
    return ~mask & (mask - 1);
}

/* Returns the backslashes that start an escape: the first of each run, the third, and so on. They
 * have even positions if the run starts at one, and else odd positions. Adding a run's first bit to
 * the mask flips the whole run, which tells the two kinds of run apart. */
KERNEL_INLINE uint64_t find_escaping(uint64_t backslashes)
{
    const uint64_t even_starts = backslashes & ~(backslashes << 1) & EVEN_BITS;
    const uint64_t in_even_run = (backslashes + even_starts) ^ backslashes;
    return backslashes & (in_even_run ^ ~EVEN_BITS);
}

KERNEL_INLINE uint64_t find_hex(const char *at)
{
    return find_between(at, '0', '9') | find_between(at, 'a', 'f') | find_between(at, 'A', 'F');
}

/* Returns each `u` that four hexadecimal digits follow, of which the first is not `d`, as that of a
 * surrogate is. It reads four bytes more than the block. */
KERNEL_INLINE uint64_t find_plain_unicode(const char *at)
{
    const uint64_t first = find_hex(at + 1), fourth = find_hex(at + 4);
    return find_byte(at, 'u') & first & (first >> 1 | fourth << 2) & (first >> 2 | fourth << 1) &
           fourth & ~(find_byte(at + 1, 'd') | find_byte(at + 1, 'D'));
}

/* Checks the \u escape whose letter is at `letter`, and returns the problem or NULL. `*second` is
 * where the letter of the latest pair's second half is. */
KERNEL_INLINE const char *check_unicode(const char *letter, const char *end, const char **second)
{
    const int32_t code = end - letter > 4 ? read_hex(letter + 1) : -1;
    if (code < 0)
        return "invalid escape";
    if (!is_surrogate(code) || letter == *second)
        return NULL;
    *second = letter + UNICODE_ESCAPE_SIZE;
    const bool paired = !is_second_surrogate(code) && end - *second > 4 &&
                        memcmp(*second - 1, "\\u", 2) == 0 &&
                        is_second_surrogate(read_hex(*second + 1));
    return paired ? NULL : "invalid Unicode: half of a surrogate pair";
}

/* Returns the first block that has the string's end, a control character, or an escape other than
 * \n and \". Those two are so common that a branch on them would often be mispredicted. If the
 * closing quote comes first in that block, it returns the quote instead, and sets `*is_end`. */
KERNEL_INLINE const char *skip_easy_blocks(const char *at, const char *end, uint64_t *carry,
                                           uint64_t *any_escaped, bool *is_end)
{
    for (; end - at >= FDL_JSON_BLOCK; at += FDL_JSON_BLOCK) {
        const uint64_t backslashes = find_byte(at, '\\'), escaped = backslashes << 1 | *carry;
        const uint64_t quotes = find_byte(at, '"'), easy = quotes | (find_byte(at, 'n') & escaped);
        const uint64_t others = (easy ^ escaped) | find_between(at, 0, ' ' - 1);
        if (others) {
            *is_end = others & -others & quotes;
            if (!*is_end)
                break;
            *any_escaped |= escaped & before_first(others);
            return at + __builtin_ctzll(others);
        }
        *any_escaped |= escaped;
        *carry = backslashes >> 63;
    }
    return at;
}

KERNEL fdl_string_check check_string(const char *at, const char *end, fdl_escapes *escapes)
{
    uint64_t carry = 0; /* 1 if the block's first byte is escaped */
    uint64_t any_escaped = 0;
    bool has_long_escapes = false;
    const char *second = NULL;
    for (;; at += FDL_JSON_BLOCK) {
        bool is_end = false;
        at = skip_easy_blocks(at, end, &carry, &any_escaped, &is_end);
        if (is_end)
            break;
        const uint64_t backslashes = find_byte(at, '\\'), quotes = find_byte(at, '"');
        const uint64_t escaping = find_escaping(backslashes & ~carry),
                       escaped = escaping << 1 | carry;
        carry = escaping >> 63;
        const uint64_t stops =
            ((quotes | find_between(at, 0, ' ' - 1)) & ~escaped) | fdl_json_past_end(at, end);
        const uint64_t inside = escaped & before_first(stops);
        any_escaped |= inside;
        uint64_t others = inside & ~(backslashes | quotes | find_byte(at, 'n'));
        if (others & (others - 1) && end - at > FDL_JSON_BLOCK + 4) {
            const uint64_t unicode = others & find_plain_unicode(at);
            has_long_escapes |= unicode != 0;
            others ^= unicode;
        }
        for (; others; others &= others - 1) {
            const char *letter = at + __builtin_ctzll(others), *problem = NULL;
            if (*letter == 'u')
                problem = check_unicode(letter, end, &second);
            else if (!unescaped[(uint8_t)*letter])
                problem = "invalid escape";
            if (problem)
                return (fdl_string_check){letter - 1, problem};
            has_long_escapes |= *letter == 'u' || *letter == '/';
        }
        if (stops) {
            at += __builtin_ctzll(stops);
            break;
        }
    }
    *escapes = has_long_escapes ? FDL_ESCAPES_ANY
               : any_escaped    ? FDL_ESCAPES_SHORT
                                : FDL_ESCAPES_NONE;
    return (fdl_string_check){at, at == end    ? "a string has no closing quote"
                                  : *at != '"' ? "a string has a control character"
                                               : NULL};
}

/* Writes a character beyond ASCII in UTF-8. */
KERNEL_INLINE char *write_utf8(uint32_t code, char *to)
{
    const uint32_t last = 0x80 | (code & 63), last_two = 0x80 | (code >> 6 & 63) | last << 8;
    uint32_t bytes = code < 0x800 ? 0x40 | last_two : 0xe0 | code >> 12 | last_two << 8;
    if (code >= 0x10000)
        bytes = 0xf0 | code >> 18 | (0x80 | (code >> 12 & 63)) << 8 | last_two << 16;
    memcpy(to, &bytes, sizeof bytes);
    return to + 2 + (code >= 0x800) + (code >= 0x10000);
}

/* Writes the character of the valid escape at `*at`, and moves `*at` past the escape. */
KERNEL_INLINE char *rewrite_escape(const char **at, char *to, bool as_json)
{
    const char *escape = *at;
    int32_t code = (uint8_t)unescaped[(uint8_t)escape[1]];
    *at += 2;
    if (escape[1] == 'u') {
        code = read_hex(*at);
        *at += 4;
    }
    if (code < 0x80 && as_json)
        return fdl_json_write_escaped((char)code, to);
    if (code < 0x80) {
        *to = (char)code;
        return to + 1;
    }
    if (is_surrogate(code)) {
        code = 0x10000 + ((code - 0xd800) << 10) + read_hex(*at + 2) - 0xdc00;
        *at += UNICODE_ESCAPE_SIZE;
    }
    return write_utf8((uint32_t)code, to);
}

/* Rewrites a block that starts at a character, and moves `*to`. Returns a mask whose first byte is
 * where it stopped: at the string's end, or at an escape that it leaves to the caller. */
KERNEL_INLINE uint64_t rewrite_block(const char *at, const char *end, char **to, bool as_json);

#ifdef HAS_OWN_REWRITE_BLOCK
#define ESCAPES_AT_A_STOP 1
#else
#define ESCAPES_AT_A_STOP SIZE_MAX
KERNEL_INLINE uint64_t rewrite_block(const char *at, const char *end, char **to, bool as_json)
{
    uint64_t stops = find_byte(at, '\\');
    if (as_json) {
        const uint64_t long_ones = (find_byte(at, 'u') | find_byte(at, '/')) >> 1;
        stops = find_escaping(stops) & (long_ones | UINT64_C(1) << 63);
    }
    stops |= fdl_json_past_end(at, end);
    memcpy(*to, at, FDL_JSON_BLOCK);
    *to += stops ? __builtin_ctzll(stops) : FDL_JSON_BLOCK;
    return stops;
}
#endif

KERNEL_INLINE char *rewrite(fdl_string written, char *to, bool as_json)
{
    const char *at = written.data, *end = at + written.size;
    while (at < end) {
        const uint64_t stops = rewrite_block(at, end, &to, as_json);
        if (__builtin_expect(!stops, true)) {
            at += FDL_JSON_BLOCK;
            continue;
        }
        at += __builtin_ctzll(stops);
        for (size_t i = 0; i < ESCAPES_AT_A_STOP && at < end && *at == '\\'; i++)
            to = rewrite_escape(&at, to, as_json);
    }
    return to;
}

KERNEL char *unescape(fdl_string written, char *to)
{
    return rewrite(written, to, false);
}

KERNEL char *minimise_escapes(fdl_string written, char *to)
{
    return rewrite(written, to, true);
}
