#include "formats/text/lines.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <uniconv.h>
#include <unistr.h>

#include "core/base.h"
#include "core/error.h"

#define ORDER_MARK "\xef\xbb\xbf"
#define NAME_ENCODING "save the file as UTF-8, or name its encoding, as in `encoding: windows-1252`"

enum {
    LONG_LINE = 16 << 20,
    WINDOW = 256 << 10,
    STRIDE = 512, /* of the search for either line end, so that neither runs far past the other */
    DOS_END = '\x1a', /* which old programs put after the last line */
};

static bool starts_with(fdl_string text, const char *start)
{
    return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

fdl_string fdl_trim(fdl_string text)
{
    while (text.size > 0 && (text.data[0] == ' ' || text.data[0] == '\t'))
        text = (fdl_string){text.data + 1, text.size - 1};
    while (text.size > 0 && (text.data[text.size - 1] == ' ' || text.data[text.size - 1] == '\t'))
        text.size--;
    return text;
}

static bool is_ascii(fdl_string text)
{
    uint64_t bits = 0, word = 0;
    size_t i = 0;
    for (; i + sizeof word <= text.size; i += sizeof word) {
        memcpy(&word, text.data + i, sizeof word);
        bits |= word;
    }
    for (; i < text.size; i++)
        bits |= (unsigned char)text.data[i];
    return (bits & UINT64_C(0x8080808080808080)) == 0;
}

bool fdl_encoding_is_utf8(const char *encoding)
{
    return !encoding || strcasecmp(encoding, "utf-8") == 0 || strcasecmp(encoding, "utf8") == 0;
}

fdl_status fdl_encoding_check(const char *encoding, fdl_error *error)
{
    static const char probe[] = "a,\"1\";\t\r\n";
    if (fdl_encoding_is_utf8(encoding))
        return FDL_OK;
    char *same = (char *)u8_strconv_from_encoding(probe, encoding, iconveh_error);
    const int cause = same ? 0 : errno;
    const bool extends_ascii = same && strcmp(same, probe) == 0;
    free(same);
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

static fdl_status decode_accented(const char *encoding, fdl_string *text, fdl_arena *scratch,
                                  fdl_error *error)
{
    if (fdl_encoding_is_utf8(encoding))
        return u8_check((const uint8_t *)text->data, text->size)
                   ? fdl_fail(error, FDL_ERROR_DATA, "it is not UTF-8; " NAME_ENCODING)
                   : FDL_OK;
    size_t size = 0;
    uint8_t *decoded =
        u8_conv_from_encoding(encoding, iconveh_error, text->data, text->size, NULL, NULL, &size);
    if (!decoded && errno != ENOMEM)
        return fdl_fail(error, FDL_ERROR_DATA, "it is not %s, which `encoding` names", encoding);
    const char *copy = decoded ? fdl_arena_copy(scratch, decoded, size) : NULL;
    free(decoded);
    if (!copy)
        return fdl_fail_memory(error);
    *text = (fdl_string){copy, size};
    return FDL_OK;
}

fdl_status fdl_encoding_decode(const char *encoding, fdl_string *text, fdl_arena *scratch,
                               fdl_error *error)
{
    return is_ascii(*text) ? FDL_OK : decode_accented(encoding, text, scratch, error);
}

fdl_status fdl_lines_decode(fdl_lines *lines, fdl_line *line, fdl_arena *scratch, fdl_error *error)
{
    if (is_ascii(line->text))
        return FDL_OK;
    const fdl_status status = decode_accented(lines->encoding, &line->text, scratch, error);
    lines->accented += status == FDL_OK;
    if (status != FDL_OK && lines->undecoded++ == 0)
        lines->first_undecoded = line->number;
    return status;
}

fdl_status fdl_lines_check_encoding(const fdl_lines *lines, fdl_error *error)
{
    if (lines->encoding || lines->undecoded <= lines->accented)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "line %" PRId64 " is not UTF-8; " NAME_ENCODING
                    ". `encoding: utf-8` makes such lines bad samples",
                    lines->first_undecoded);
}

static fdl_status check_is_text(fdl_string head, const char *encoding, fdl_error *error)
{
    if (starts_with(head, ORDER_MARK) && !fdl_encoding_is_utf8(encoding))
        return fdl_fail(error, FDL_ERROR_USAGE, "it is marked as UTF-8; leave `encoding` out");
    size_t zeros = 0;
    for (size_t i = 0; i < head.size; i++)
        zeros += head.data[i] == '\0';
    if (4 * zeros > head.size)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "it is not text, or is UTF-16 with no byte order mark; save it as UTF-8");
    return FDL_OK;
}

static const char *find_end(const char *from, const char *end, bool lone_returns)
{
    if (!lone_returns)
        return memchr(from, '\n', (size_t)(end - from));
    for (size_t size = 0; from < end; from += size) {
        size = FDL_MIN((size_t)(end - from), STRIDE);
        const char *feed = memchr(from, '\n', size);
        const char *found = memchr(from, '\r', feed ? (size_t)(feed - from) : size);
        if (found || feed)
            return found ? found : feed;
    }
    return NULL;
}

/* As fdl_scan_buffer_read(). It also hashes the bytes that the scan_buffer has read for the first
 * time. */
static fdl_status look(fdl_lines *lines, int64_t offset, size_t size, const char **bytes,
                       fdl_error *error)
{
    fdl_scan_buffer *scan_buffer = &lines->scan_buffer;
    FDL_TRY(fdl_scan_buffer_read(scan_buffer, offset, size, bytes, error));
    const int64_t known = lines->hashed_size - scan_buffer->start;
    if (known >= 0 && known < (int64_t)scan_buffer->bytes.size) {
        XXH3_64bits_update(lines->hasher, scan_buffer->bytes.data + known,
                           scan_buffer->bytes.size - (size_t)known);
        lines->hashed_size = scan_buffer->start + (int64_t)scan_buffer->bytes.size;
    }
    return FDL_OK;
}

fdl_status fdl_lines_open(fdl_lines *lines, const fdl_file *file, const char *encoding,
                          fdl_error *error)
{
    *lines = (fdl_lines){{file}, .encoding = encoding, .hasher = XXH3_createState()};
    if (!lines->hasher)
        return fdl_fail_memory(error);
    XXH3_64bits_reset(lines->hasher);
    const size_t size = FDL_MIN(file->size, WINDOW);
    const char *head = "";
    if (size > 0)
        FDL_TRY(look(lines, 0, size, &head, error));
    const char *end = find_end(head, head + size, true);
    while (end && end < head + size && *end == '\r')
        end++;
    lines->lone_returns = end && end < head + size && *end != '\n';
    return check_is_text((fdl_string){head, FDL_MIN(size, FDL_HEAD_SIZE)}, encoding, error);
}

/* Looks for the next line's end a window at a time, so that one past the limit takes no memory. */
static fdl_status check_length(fdl_lines *lines, fdl_error *error)
{
    for (int64_t done = 0; done < FDL_MAX_RECORD; done += WINDOW) {
        const char *bytes = NULL;
        FDL_TRY(look(lines, lines->next.offset + done, WINDOW, &bytes, error));
        if (find_end(bytes, bytes + WINDOW, lines->lone_returns))
            return FDL_OK;
    }
    return fdl_fail(error, FDL_ERROR_DATA, "line %" PRId64 " is over 1 GiB, the limit",
                    lines->next.lines_before + 1);
}

/* Gives all that the scan_buffer holds of the next line and beyond, which is a byte more than the
 * line and its end unless the file ends first. */
static fdl_status look_ahead(fdl_lines *lines, fdl_string *ahead, size_t *size, fdl_error *error)
{
    const fdl_scan_buffer *scan_buffer = &lines->scan_buffer;
    const int64_t offset = lines->next.offset,
                  held_end = scan_buffer->start + (int64_t)scan_buffer->bytes.size;
    const size_t left = scan_buffer->file->size - (size_t)offset;
    ahead->size = offset >= scan_buffer->start && offset < held_end ? (size_t)(held_end - offset)
                                                                    : FDL_MIN(left, WINDOW);
    for (bool fits = left <= FDL_MAX_RECORD;;
         ahead->size = FDL_MIN(left, FDL_MAX(2 * ahead->size, WINDOW))) {
        if (!fits && ahead->size > LONG_LINE) {
            FDL_TRY(check_length(lines, error));
            fits = true;
        }
        FDL_TRY(look(lines, offset, ahead->size, &ahead->data, error));
        const char *end = find_end(ahead->data, ahead->data + ahead->size, lines->lone_returns);
        *size = end ? (size_t)(end - ahead->data) : ahead->size;
        if (*size + 1 < ahead->size || ahead->size == left)
            return FDL_OK;
    }
}

fdl_status fdl_lines_next(fdl_lines *lines, fdl_line *line, fdl_error *error)
{
    if ((size_t)lines->next.offset >= lines->scan_buffer.file->size)
        return FDL_END;
    fdl_string ahead = {0};
    size_t size = 0;
    FDL_TRY(look_ahead(lines, &ahead, &size, error));
    if (ahead.size == 1 && ahead.data[0] == DOS_END)
        return FDL_END;
    const bool pair = size + 1 < ahead.size && memcmp(ahead.data + size, "\r\n", 2) == 0;
    const size_t mark = starts_with(ahead, ORDER_MARK) ? strlen(ORDER_MARK) : 0;
    *line = (fdl_line){{ahead.data + mark, size - mark},
                       lines->next.offset + (int64_t)mark,
                       ++lines->next.lines_before};
    lines->next.offset += (int64_t)size + 1 + pair;
    while (line->text.size > 0 && line->text.data[line->text.size - 1] == '\r')
        line->text.size--;
    return FDL_OK;
}

fdl_status fdl_lines_hash(fdl_lines *lines, uint64_t *hash, fdl_error *error)
{
    for (size_t left = 0; (left = lines->scan_buffer.file->size - (size_t)lines->hashed_size) > 0;)
        FDL_TRY(
            look(lines, lines->hashed_size, FDL_MIN(left, WINDOW), &(const char *){NULL}, error));
    *hash = XXH3_64bits_digest(lines->hasher);
    return FDL_OK;
}

void fdl_lines_free(fdl_lines *lines)
{
    XXH3_freeState(lines->hasher);
    fdl_scan_buffer_free(&lines->scan_buffer);
}
