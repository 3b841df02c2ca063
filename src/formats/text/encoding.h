/* Converts text to UTF-8. An `encoding` is a name that iconv knows. NULL means that the user named
 * none, and UTF-8 is assumed. */
#ifndef FDL_FORMATS_TEXT_ENCODING_H
#define FDL_FORMATS_TEXT_ENCODING_H

#include <feedline/status.h>

#include "core/cpu.h"
#include "formats/text/bytes.h"

#define FDL_ENCODING_ADVICE \
    "save the file as UTF-8, or name its encoding, as in `encoding: windows-1252`"

fdl_status fdl_encoding_check(const char *encoding, fdl_error *error);
bool fdl_encoding_is_utf8(const char *encoding);

/* The text must be padded. */
static inline bool fdl_is_ascii(fdl_string text)
{
    fdl_bytes all = {0};
    for (; text.size > 32; text.data += 32, text.size -= 32)
        all |= fdl_bytes_at(text.data) | fdl_bytes_at(text.data + 16);
    const uint64_t last = fdl_bytes_mask(fdl_bytes_at(text.data)) |
                          fdl_bytes_mask(fdl_bytes_at(text.data + 16)) << 16;
    return (fdl_bytes_mask(all) | (last & fdl_low_bits(text.size))) == 0;
}

/* Checks UTF-8 text and leaves it as it is. For any other text, points `*text` to a UTF-8 copy that
 * is padded with zero bytes. Text that is ASCII needs no call. */
fdl_status fdl_encoding_decode(const char *encoding, fdl_isa isa, fdl_string *text,
                               fdl_arena *scratch, fdl_error *error);

#endif
