#include "formats/text/lines.h"

#include <inttypes.h>

#include "core/base.h"
#include "core/error.h"
#include "formats/text/utf8.h"

enum {
    LONG_LINE = 16 << 20,
    HEAD_SIZE = 256 << 10, /* the first line's end is looked for this far */
    READ_SIZE = 64 << 10,
    DOS_EOF = '\x1a', /* old programs put this after the last line */
};

/* Checking the rest of the block at once is much faster than checking each line. */
bool fdl_lines_are_utf8(fdl_lines *lines, int64_t start, int64_t end)
{
    if (start >= lines->checked.offset + lines->checked.size || start < lines->checked.offset) {
        fdl_string rest = fdl_text_block_from(&lines->lent, start);
        while (rest.size > 0 && rest.data[rest.size - 1] & 0x80)
            rest.size--; /* the block may end inside a character */
        lines->checked = (fdl_extent){start, (int64_t)rest.size};
        lines->checked_is_utf8 =
            rest.size > 0 && fdl_encoding_is_utf8(lines->encoding) && fdl_is_utf8(rest, lines->isa);
    }
    return lines->checked_is_utf8 && end <= lines->checked.offset + lines->checked.size;
}

fdl_status fdl_lines_decode_non_ascii(fdl_lines *lines, fdl_line *line, fdl_arena *scratch,
                                      fdl_error *error)
{
    const fdl_status status =
        fdl_lines_are_utf8(lines, line->offset, line->offset + (int64_t)line->text.size)
            ? FDL_OK
            : fdl_encoding_decode(lines->encoding, lines->isa, &line->text, scratch, error);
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
                    "line %" PRId64 " is not UTF-8; " FDL_ENCODING_ADVICE
                    ". `encoding: utf-8` makes such lines bad samples",
                    lines->first_undecoded);
}

static fdl_status check_is_text(fdl_string head, const char *encoding, fdl_error *error)
{
    if (fdl_starts_with_mark(head) && !fdl_encoding_is_utf8(encoding))
        return fdl_fail(error, FDL_ERROR_USAGE, "it is marked as UTF-8; leave `encoding` out");
    size_t zeros = 0;
    for (size_t i = 0; i < head.size; i++)
        zeros += head.data[i] == '\0';
    if (4 * zeros > head.size)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "it is not text, or is UTF-16 with no byte order mark; save it as UTF-8");
    return FDL_OK;
}

/* The padding is line feeds, at which every search for a line's end stops. */
fdl_status fdl_text_block_read(fdl_text_block *block, const fdl_file *file, int64_t offset,
                               size_t size, fdl_error *error)
{
    size = FDL_MIN(size, file->size - (size_t)offset);
    block->bytes.size = 0;
    if (!fdl_blob_extend(&block->bytes, size + FDL_TEXT_PADDING))
        return fdl_fail_memory(error);
    block->bytes.size = 0;
    FDL_TRY(fdl_read_at(file->descriptor, offset, block->bytes.data, size, error));
    memset(block->bytes.data + size, '\n', FDL_TEXT_PADDING);
    block->start = offset;
    block->bytes.size = size;
    return FDL_OK;
}

fdl_status fdl_lines_read(fdl_lines *lines, int64_t offset, size_t size, fdl_string *bytes,
                          fdl_error *error)
{
    *bytes = fdl_text_block_from(&lines->lent, offset);
    if (bytes->size < size)
        *bytes = fdl_text_block_from(&lines->own, offset);
    if (bytes->size >= size)
        return FDL_OK;
    if (lines->max_own_size > 0 && size > lines->max_own_size)
        return fdl_fail_memory(error);
    FDL_TRY(fdl_text_block_read(&lines->own, lines->file, offset, FDL_MAX(size, READ_SIZE), error));
    *bytes = fdl_text_block_from(&lines->own, offset);
    return FDL_OK;
}

/* Returns the distance from a byte of a block to the next end of a line, or to the block's end. */
static inline size_t find_end(const char *from, bool cr_ends_line, bool *is_ascii)
{
    const int8_t other_end = cr_ends_line ? '\r' : '\n';
    fdl_bytes passed = {0};
    for (size_t size = 0;; size += 32) {
        const fdl_bytes low = fdl_bytes_at(from + size), high = fdl_bytes_at(from + size + 16);
        const uint64_t ends = fdl_bytes_mask((low == '\n') | (low == other_end)) |
                              fdl_bytes_mask((high == '\n') | (high == other_end)) << 16;
        if (ends) {
            const uint64_t last = fdl_bytes_mask(low) | fdl_bytes_mask(high) << 16;
            *is_ascii = (fdl_bytes_mask(passed) | (last & (ends ^ (ends - 1)))) == 0;
            return size + (size_t)__builtin_ctzll(ends);
        }
        passed |= low | high;
    }
}

static bool has_end(fdl_string bytes, bool cr_ends_line)
{
    return bytes.size > 0 && find_end(bytes.data, cr_ends_line, &(bool){false}) < bytes.size;
}

fdl_status fdl_lines_open(fdl_lines *lines, const fdl_file *file, const char *encoding,
                          fdl_error *error)
{
    *lines = (fdl_lines){file, .encoding = encoding};
    const fdl_blob *own = &lines->own.bytes;
    FDL_TRY(fdl_text_block_read(&lines->own, file, 0, READ_SIZE, error));
    if (own->size < file->size && !memchr(own->data, '\n', own->size))
        FDL_TRY(fdl_text_block_read(&lines->own, file, 0, HEAD_SIZE, error));
    const fdl_string head = {own->data, own->size};
    const char *end = head.data + find_end(head.data, true, &(bool){false});
    lines->cr_ends_line = end[strspn(end, "\r")] != '\n';
    return check_is_text((fdl_string){head.data, FDL_MIN(head.size, FDL_HEAD_SIZE)}, encoding,
                         error);
}

/* Searches for the next line's end one block at a time, so that a line over the limit is refused
 * without being held in memory. */
static fdl_status check_length(fdl_lines *lines, fdl_error *error)
{
    for (int64_t done = 0; done < FDL_MAX_FOREIGN_RECORD_SIZE; done += HEAD_SIZE) {
        FDL_TRY(fdl_text_block_read(&lines->own, lines->file, lines->next.offset + done, HEAD_SIZE,
                                    error));
        if (has_end(fdl_text_block_from(&lines->own, lines->own.start), lines->cr_ends_line))
            return FDL_OK;
    }
    return fdl_fail(error, FDL_ERROR_DATA, "line %" PRId64 " is over 1 GiB, the limit",
                    lines->next.lines_before + 1);
}

/* Replaces `*buffered`, the bytes from the start of the next line on, with more of them. */
static fdl_status buffer_more(fdl_lines *lines, fdl_string *buffered, bool *checked,
                              fdl_error *error)
{
    const size_t left = lines->file->size - (size_t)lines->next.offset;
    const size_t size = FDL_CLAMP(2 * buffered->size, 1, left);
    if (left > FDL_MAX_FOREIGN_RECORD_SIZE && size > LONG_LINE && !*checked) {
        FDL_TRY(check_length(lines, error));
        *checked = true;
    }
    return fdl_lines_read(lines, lines->next.offset, size, buffered, error);
}

fdl_status fdl_lines_next(fdl_lines *lines, fdl_line *line, fdl_error *error)
{
    const int64_t offset = lines->next.offset;
    if ((size_t)offset >= lines->file->size)
        return FDL_END;
    /* The buffered bytes must include the line's end and one more byte, unless the file ends. */
    fdl_string buffered = fdl_text_block_from(&lines->lent, offset);
    size_t size = 0;
    for (bool checked = false;;) {
        size = buffered.size ? find_end(buffered.data, lines->cr_ends_line, &line->is_ascii) : 0;
        if (size + 1 < buffered.size || buffered.size == lines->file->size - (size_t)offset)
            break;
        fdl_string more = buffered;
        FDL_TRY(buffer_more(lines, &more, &checked, error));
        buffered = more;
    }
    if (buffered.size == 1 && buffered.data[0] == DOS_EOF)
        return FDL_END;
    const bool crlf = size + 1 < buffered.size && memcmp(buffered.data + size, "\r\n", 2) == 0;
    lines->next.offset += (int64_t)size + 1 + crlf;
    while (size > 0 && buffered.data[size - 1] == '\r')
        size--;
    line->text = (fdl_string){buffered.data, size};
    line->offset = offset;
    line->number = ++lines->next.lines_before;
    if (!line->is_ascii && fdl_starts_with_mark(line->text)) {
        line->text.data += strlen(FDL_BYTE_ORDER_MARK);
        line->text.size -= strlen(FDL_BYTE_ORDER_MARK);
        line->offset += (int64_t)strlen(FDL_BYTE_ORDER_MARK);
        line->is_ascii = fdl_is_ascii(line->text);
    }
    return FDL_OK;
}

bool fdl_lines_go_to_lent(fdl_lines *lines)
{
    fdl_line line;
    lines->next = (fdl_line_position){lines->lent.start};
    return has_end(fdl_text_block_from(&lines->lent, lines->lent.start), lines->cr_ends_line) &&
           fdl_lines_next(lines, &line, NULL) == FDL_OK;
}

void fdl_lines_free(fdl_lines *lines)
{
    fdl_blob_free(&lines->own.bytes);
}
