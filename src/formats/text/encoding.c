#include "formats/text/encoding.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <uniconv.h>

#include "core/error.h"
#include "formats/text/utf8.h"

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

fdl_status fdl_encoding_decode(const char *encoding, fdl_isa isa, fdl_string *text,
                               fdl_arena *scratch, fdl_error *error)
{
    if (fdl_encoding_is_utf8(encoding))
        return fdl_is_utf8(*text, isa)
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
