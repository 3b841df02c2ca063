#include "formats/json/escapes.h"

#include <stdbool.h>

#include "core/base.h"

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
static inline int32_t read_hex(const char *digits)
{
    int32_t number = 0, valid = IS_HEX;
    for (int i = 0; i < 4; i++) {
        const int32_t digit = hex_digits[(uint8_t)digits[i]];
        valid &= digit;
        number = (number << 4) + digit;
    }
    return valid ? number - IS_HEX * 0x1111 : -1;
}

static bool is_surrogate(int32_t code)
{
    return code >> 11 == 0xd800 >> 11;
}

static bool is_second_surrogate(int32_t code)
{
    return code >> 10 == 0xdc00 >> 10;
}

/* Returns the mask of the bytes that a backslash escapes. `*carry` says whether the block's first
 * byte is escaped, and is set for the next block.
 *
 * In a run of backslashes, every second byte after the first is escaped. So the escaped bytes have
 * odd positions if the run starts at an even one, and the other way round. Adding a run's first bit
 * to the mask flips the whole run and the byte after it, which tells the two kinds of run apart. */
static inline uint64_t find_escaped(uint64_t backslashes, uint64_t *carry)
{
    backslashes &= ~*carry;
    const uint64_t even_starts = backslashes & ~(backslashes << 1) & EVEN_BITS;
    const uint64_t in_even_run = (backslashes + even_starts) ^ backslashes;
    const uint64_t escaping = backslashes & (in_even_run ^ ~EVEN_BITS);
    const uint64_t escaped = escaping << 1 | *carry;
    *carry = escaping >> 63;
    return escaped;
}

/* Checks the \u escape whose letter is at `letter`, and returns the problem or NULL. `*second` is
 * where the letter of the latest pair's second half is. */
static inline const char *check_unicode(const char *letter, const char *end, const char **second)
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

/* The usual escapes, \n, \" and \\, cost no branch. */
fdl_string_check fdl_json_check_string(const char *at, const char *end, fdl_escapes *escapes)
{
    uint64_t carry = 0, any_escaped = 0;
    bool has_long_escapes = false;
    const char *second = NULL;
    for (;; at += FDL_BLOCK_SIZE) {
        const uint64_t escaped = find_escaped(FDL_BLOCK_MASK(at, byte == '\\'), &carry);
        const uint64_t usual = FDL_BLOCK_MASK(at, (byte == 'n') | (byte == '"') | (byte == '\\'));
        const uint64_t stops = (FDL_BLOCK_MASK(at, (byte == '"') | (byte < ' ')) & ~escaped) |
                               fdl_block_past_end(at, end);
        const uint64_t inside = escaped & fdl_block_before_first(stops);
        any_escaped |= inside;
        for (uint64_t others = inside & ~usual; others; others &= others - 1) {
            const char *letter = at + __builtin_ctzll(others);
            const char *problem = *letter == 'u' ? check_unicode(letter, end, &second)
                                  : unescaped[(uint8_t)*letter] ? NULL
                                                                : "invalid escape";
            if (problem)
                return (fdl_string_check){letter - 1, problem};
            has_long_escapes |= *letter == 'u' || *letter == '/';
        }
        if (!stops)
            continue;
        at += __builtin_ctzll(stops);
        *escapes = has_long_escapes ? FDL_ESCAPES_ANY
                   : any_escaped    ? FDL_ESCAPES_SHORT
                                    : FDL_ESCAPES_NONE;
        return (fdl_string_check){at, at == end    ? "a string has no closing quote"
                                      : *at != '"' ? "a string has a control character"
                                                   : NULL};
    }
}

static char *write_escaped(char c, char *to)
{
    static const char letters[128] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
                                      ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};
    if (c != '"' && c != '\\' && (uint8_t)c >= ' ') {
        *to = c;
        return to + 1;
    }
    if (letters[(uint8_t)c])
        return mempcpy(to, (char[]){'\\', letters[(uint8_t)c]}, 2);
    const char digits[] = {(char)('0' + (c >> 4)), "0123456789ABCDEF"[c & 15]};
    return mempcpy(mempcpy(to, "\\u00", 4), digits, sizeof digits);
}

/* Writes a character beyond ASCII in UTF-8. */
static inline char *write_utf8(uint32_t code, char *to)
{
    const uint8_t last = 0x80 | (code & 63), before = 0x80 | (code >> 6 & 63);
    if (code < 0x800)
        return mempcpy(to, (uint8_t[]){0xc0 | code >> 6, last}, 2);
    if (code < 0x10000)
        return mempcpy(to, (uint8_t[]){0xe0 | code >> 12, before, last}, 3);
    return mempcpy(to, (uint8_t[]){0xf0 | code >> 18, 0x80 | (code >> 12 & 63), before, last}, 4);
}

/* Writes the character of the valid escape at `*at`, and moves `*at` past the escape. */
static inline char *rewrite_escape(const char **at, char *to, bool as_json)
{
    const char *escape = *at;
    int32_t code = (uint8_t)unescaped[(uint8_t)escape[1]];
    *at += code ? 2 : UNICODE_ESCAPE_SIZE;
    if (!code)
        code = read_hex(escape + 2);
    if (code < 0x80 && as_json)
        return write_escaped((char)code, to);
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

/* Copies whole blocks, and then writes over what was copied after an escape. */
static inline char *rewrite(fdl_string written, char *to, bool as_json)
{
    const char *at = written.data, *end = at + written.size;
    while (at < end) {
        const uint64_t stops = FDL_BLOCK_MASK(at, byte == '\\') | fdl_block_past_end(at, end);
        memcpy(to, at, FDL_BLOCK_SIZE);
        if (!stops) {
            at += FDL_BLOCK_SIZE;
            to += FDL_BLOCK_SIZE;
            continue;
        }
        at += __builtin_ctzll(stops);
        to += __builtin_ctzll(stops);
        while (at < end && *at == '\\')
            to = rewrite_escape(&at, to, as_json);
    }
    return to;
}

char *fdl_json_unescape(fdl_string written, char *to)
{
    return rewrite(written, to, false);
}

char *fdl_json_minimise_escapes(fdl_string written, char *to)
{
    return rewrite(written, to, true);
}

char *fdl_json_escape(fdl_string text, char *to)
{
    for (size_t i = 0; i < text.size; i++)
        to = write_escaped(text.data[i], to);
    return to;
}
