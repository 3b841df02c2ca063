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

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define ENCODING_ADVICE \
    "save the file as UTF-8, or name its encoding, as in `encoding: windows-1252`"

enum {
    LONG_LINE = 16 << 20,
    READ_SIZE = 256 << 10,
    SEARCH_STEP = 512, /* bytes per search for CR or LF, so neither runs far ahead */
    DOS_EOF = '\x1a',  /* old programs put this after the last line */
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

static fdl_status decode_non_ascii(const char *encoding, fdl_string *text, fdl_arena *scratch,
                                   fdl_error *error)
{
    if (fdl_encoding_is_utf8(encoding))
        return u8_check((const uint8_t *)text->data, text->size)
                   ? fdl_fail(error, FDL_ERROR_DATA, "it is not UTF-8; " ENCODING_ADVICE)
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
    return is_ascii(*text) ? FDL_OK : decode_non_ascii(encoding, text, scratch, error);
}

fdl_status fdl_lines_decode(fdl_lines *lines, fdl_line *line, fdl_arena *scratch, fdl_error *error)
{
    if (is_ascii(line->text))
        return FDL_OK;
    const fdl_status status = decode_non_ascii(lines->encoding, &line->text, scratch, error);
    lines->decoded += status == FDL_OK;
    if (status != FDL_OK && lines->undecoded++ == 0)
        lines->first_undecoded = line->number;
    return status;
}

fdl_status fdl_lines_check_encoding(const fdl_lines *lines, fdl_error *error)
{
    if (lines->encoding || lines->undecoded <= lines->decoded)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "line %" PRId64 " is not UTF-8; " ENCODING_ADVICE
                    ". `encoding: utf-8` makes such lines bad samples",
                    lines->first_undecoded);
}

static fdl_status check_is_text(fdl_string head, const char *encoding, fdl_error *error)
{
    if (starts_with(head, BYTE_ORDER_MARK) && !fdl_encoding_is_utf8(encoding))
        return fdl_fail(error, FDL_ERROR_USAGE, "it is marked as UTF-8; leave `encoding` out");
    size_t zeros = 0;
    for (size_t i = 0; i < head.size; i++)
        zeros += head.data[i] == '\0';
    if (4 * zeros > head.size)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "it is not text, or is UTF-16 with no byte order mark; save it as UTF-8");
    return FDL_OK;
}

static const char *find_end(const char *from, const char *end, bool cr_ends_line)
{
    if (!cr_ends_line)
        return memchr(from, '\n', (size_t)(end - from));
    for (size_t size = 0; from < end; from += size) {
        size = FDL_MIN((size_t)(end - from), SEARCH_STEP);
        const char *line_feed = memchr(from, '\n', size);
        const char *found = memchr(from, '\r', line_feed ? (size_t)(line_feed - from) : size);
        if (found || line_feed)
            return found ? found : line_feed;
    }
    return NULL;
}

/* Like fdl_scan_buffer_read(), but also hashes the bytes that are read for the first time. */
static fdl_status read_and_hash(fdl_lines *lines, int64_t offset, size_t size, const char **bytes,
                                fdl_error *error)
{
    fdl_scan_buffer *buffer = &lines->scan_buffer;
    FDL_TRY(fdl_scan_buffer_read(buffer, offset, size, bytes, error));
    const int64_t already_hashed = lines->hashed_size - buffer->start;
    if (already_hashed >= 0 && already_hashed < (int64_t)buffer->bytes.size) {
        XXH3_64bits_update(lines->hasher, buffer->bytes.data + already_hashed,
                           buffer->bytes.size - (size_t)already_hashed);
        lines->hashed_size = buffer->start + (int64_t)buffer->bytes.size;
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
    const size_t size = FDL_MIN(file->size, READ_SIZE);
    const char *head = "";
    if (size > 0)
        FDL_TRY(read_and_hash(lines, 0, size, &head, error));
    const char *end = find_end(head, head + size, true);
    while (end && end < head + size && *end == '\r')
        end++;
    lines->cr_ends_line = end && end < head + size && *end != '\n';
    return check_is_text((fdl_string){head, FDL_MIN(size, FDL_HEAD_SIZE)}, encoding, error);
}

/* Searches for the next line's end one block at a time, so that a line over the limit is refused
 * without being held in memory. */
static fdl_status check_length(fdl_lines *lines, fdl_error *error)
{
    for (int64_t done = 0; done < FDL_MAX_FOREIGN_RECORD_SIZE; done += READ_SIZE) {
        const char *bytes = NULL;
        FDL_TRY(read_and_hash(lines, lines->next.offset + done, READ_SIZE, &bytes, error));
        if (find_end(bytes, bytes + READ_SIZE, lines->cr_ends_line))
            return FDL_OK;
    }
    return fdl_fail(error, FDL_ERROR_DATA, "line %" PRId64 " is over 1 GiB, the limit",
                    lines->next.lines_before + 1);
}

/* Sets `*buffered` to all buffered bytes from the start of the next line, and `*size` to the line's
 * length. The bytes include the line's end and at least one more byte, unless the file ends
 * first. */
static fdl_status buffer_next_line(fdl_lines *lines, fdl_string *buffered, size_t *size,
                                   fdl_error *error)
{
    const fdl_scan_buffer *buffer = &lines->scan_buffer;
    const int64_t offset = lines->next.offset,
                  buffered_end = buffer->start + (int64_t)buffer->bytes.size;
    const size_t left = buffer->file->size - (size_t)offset;
    buffered->size = offset >= buffer->start && offset < buffered_end
                         ? (size_t)(buffered_end - offset)
                         : FDL_MIN(left, READ_SIZE);
    for (bool fits = left <= FDL_MAX_FOREIGN_RECORD_SIZE;;
         buffered->size = FDL_MIN(left, FDL_MAX(2 * buffered->size, READ_SIZE))) {
        if (!fits && buffered->size > LONG_LINE) {
            FDL_TRY(check_length(lines, error));
            fits = true;
        }
        FDL_TRY(read_and_hash(lines, offset, buffered->size, &buffered->data, error));
        const char *end =
            find_end(buffered->data, buffered->data + buffered->size, lines->cr_ends_line);
        *size = end ? (size_t)(end - buffered->data) : buffered->size;
        if (*size + 1 < buffered->size || buffered->size == left)
            return FDL_OK;
    }
}

fdl_status fdl_lines_next(fdl_lines *lines, fdl_line *line, fdl_error *error)
{
    if ((size_t)lines->next.offset >= lines->scan_buffer.file->size)
        return FDL_END;
    fdl_string buffered = {0};
    size_t size = 0;
    FDL_TRY(buffer_next_line(lines, &buffered, &size, error));
    if (buffered.size == 1 && buffered.data[0] == DOS_EOF)
        return FDL_END;
    const bool crlf = size + 1 < buffered.size && memcmp(buffered.data + size, "\r\n", 2) == 0;
    const size_t bom_size = starts_with(buffered, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    *line = (fdl_line){{buffered.data + bom_size, size - bom_size},
                       lines->next.offset + (int64_t)bom_size,
                       ++lines->next.lines_before};
    lines->next.offset += (int64_t)size + 1 + crlf;
    while (line->text.size > 0 && line->text.data[line->text.size - 1] == '\r')
        line->text.size--;
    return FDL_OK;
}

fdl_status fdl_lines_hash(fdl_lines *lines, uint64_t *hash, fdl_error *error)
{
    for (size_t left = 0; (left = lines->scan_buffer.file->size - (size_t)lines->hashed_size) > 0;)
        FDL_TRY(read_and_hash(lines, lines->hashed_size, FDL_MIN(left, READ_SIZE),
                              &(const char *){NULL}, error));
    *hash = XXH3_64bits_digest(lines->hasher);
    return FDL_OK;
}

void fdl_lines_free(fdl_lines *lines)
{
    XXH3_freeState(lines->hasher);
    fdl_scan_buffer_free(&lines->scan_buffer);
}
