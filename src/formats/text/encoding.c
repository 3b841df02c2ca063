#include "formats/text/encoding.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <uniconv.h>

#include "core/base.h"
#include "core/error.h"

enum {
    BEHIND = 3, /* a byte can belong to a character that starts this far before it */
    STEP = 64,
};

bool fdl_encoding_is_utf8(const char *encoding)
{
    return !encoding || strcasecmp(encoding, "utf-8") == 0 || strcasecmp(encoding, "utf8") == 0;
}

fdl_status fdl_encoding_check(const char *encoding, fdl_error *error)
{
    static const char probe[] = "a,\"1\";\t\r\n";
    if (fdl_encoding_is_utf8(encoding))
        return FDL_OK;
    char *converted = (char *)u8_strconv_from_encoding(probe, encoding, iconveh_error);
    const int cause = converted ? 0 : errno;
    const bool extends_ascii = converted && strcmp(converted, probe) == 0;
    free(converted);
    if (extends_ascii)
        return FDL_OK;
    if (cause == ENOMEM)
        return fdl_fail_memory(error);
    return fdl_fail(
        error, FDL_ERROR_USAGE,
        "encoding: '%s' is not iconv's name for one that extends ASCII, as windows-1252, latin1, "
        "gbk and cp932 are; UTF-8, and UTF-16 with a byte order mark, need no `encoding`",
        encoding);
}

static inline fdl_bytes starts_at_least(fdl_bytes bytes, int first)
{
    return (bytes < 0) & (bytes >= (int8_t)first);
}

/* Marks those of 16 bytes that UTF-8 does not allow after the three bytes before them. */
static inline fdl_bytes find_wrong_bytes(const char *at)
{
    const fdl_bytes bytes = fdl_bytes_at(at), previous = fdl_bytes_at(at - 1);
    const fdl_bytes must_continue = starts_at_least(previous, 0xc0) |
                                    starts_at_least(fdl_bytes_at(at - 2), 0xe0) |
                                    starts_at_least(fdl_bytes_at(at - 3), 0xf0);
    const fdl_bytes continues = bytes < (int8_t)0xc0;
    const fdl_bytes below_90 = bytes < (int8_t)0x90, below_a0 = bytes < (int8_t)0xa0;
    const fdl_bytes overlong = ((bytes | 1) == (int8_t)0xc1) |
                               ((previous == (int8_t)0xe0) & below_a0) |
                               ((previous == (int8_t)0xf0) & below_90);
    const fdl_bytes surrogate = (previous == (int8_t)0xed) & ~below_a0;
    const fdl_bytes too_large =
        starts_at_least(bytes, 0xf5) | ((previous == (int8_t)0xf4) & ~below_90);
    return (must_continue ^ continues) | overlong | surrogate | too_large;
}

static inline bool is_utf8_step(const char *at)
{
    fdl_bytes all = fdl_bytes_at(at - BEHIND), wrong = {0};
    for (int i = 0; i < STEP; i += 16)
        all |= fdl_bytes_at(at + i);
    for (int i = 0; fdl_bytes_mask(all) && i < STEP; i += 16)
        wrong |= find_wrong_bytes(at + i);
    return fdl_bytes_mask(wrong) == 0;
}

/* Checks the first or the last step in a copy, where zero bytes surround the text. */
static bool is_utf8_edge(fdl_string text, size_t from)
{
    char copy[BEHIND + STEP] = {0};
    const size_t behind = FDL_MIN(from, BEHIND);
    memcpy(copy + BEHIND - behind, text.data + from - behind,
           behind + FDL_MIN(text.size - from, STEP));
    return is_utf8_step(copy + BEHIND);
}

static bool is_utf8(fdl_string text)
{
    bool valid = is_utf8_edge(text, 0);
    size_t done = STEP;
    for (; valid && done + STEP <= text.size; done += STEP)
        valid = is_utf8_step(text.data + done);
    return valid && (done > text.size || is_utf8_edge(text, done));
}

fdl_status fdl_encoding_decode(const char *encoding, fdl_string *text, fdl_arena *scratch,
                               fdl_error *error)
{
    if (fdl_encoding_is_utf8(encoding))
        return is_utf8(*text)
                   ? FDL_OK
                   : fdl_fail(error, FDL_ERROR_DATA, "it is not UTF-8; " FDL_ENCODING_ADVICE);
    size_t size = 0;
    char *decoded = (char *)u8_conv_from_encoding(encoding, iconveh_error, text->data, text->size,
                                                  NULL, NULL, &size);
    if (!decoded && errno != ENOMEM)
        return fdl_fail(error, FDL_ERROR_DATA, "it is not %s, which `encoding` names", encoding);
    const char *copy = decoded ? fdl_padded_copy(scratch, (fdl_string){decoded, size}) : NULL;
    free(decoded);
    if (!copy)
        return fdl_fail_memory(error);
    *text = (fdl_string){copy, size};
    return FDL_OK;
}
