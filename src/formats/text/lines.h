/* Reads a text file line by line, and converts its bytes to UTF-8.
 *
 * A line ends with LF, and any CRs before the LF are dropped. If the first line ends with a lone
 * CR, then a lone CR also ends the other lines. A byte order mark is dropped from the start of any
 * line, since concatenating files can leave one there. Error messages omit the path. */
#ifndef FDL_FORMATS_TEXT_LINES_H
#define FDL_FORMATS_TEXT_LINES_H

#include "formats/records/format.h"
#include "formats/text/encoding.h"

typedef struct fdl_line {
    /* As stored, and valid until the next call. It is padded, and followed by a CR or LF. */
    fdl_string text;
    int64_t offset;
    int64_t number; /* from 1 */
    bool is_ascii;
} fdl_line;

/* Where the next line starts. The caller may save this position and restore it later. */
typedef struct fdl_line_position {
    int64_t offset, lines_before;
} fdl_line_position;

/* Part of a file in memory, with padding after it. A zeroed block is empty. */
typedef struct fdl_text_block {
    int64_t start;
    fdl_blob bytes;
} fdl_text_block;

/* Reads `size` bytes, or those up to the file's end. */
fdl_status fdl_text_block_read(fdl_text_block *block, const fdl_file *file, int64_t offset,
                               size_t size, fdl_error *error);

/* Returns the block's bytes from an offset in the file on, which may be none. */
static inline fdl_string fdl_text_block_from(const fdl_text_block *block, int64_t offset)
{
    const size_t skipped = (size_t)(offset - block->start);
    return skipped < block->bytes.size
               ? (fdl_string){block->bytes.data + skipped, block->bytes.size - skipped}
               : (fdl_string){"", 0};
}

typedef struct fdl_lines {
    const fdl_file *file;
    /* The caller may lend a block that it has read. Lines that lie in that block stay valid as long
     * as it does. All others are read into `own`. */
    fdl_text_block lent, own;
    size_t max_own_size; /* if the caller sets it, a line or a read that needs more fails */
    fdl_line_position next;
    bool cr_ends_line; /* a CR alone ends a line */
    const char *encoding;
    fdl_isa isa;                /* for checking UTF-8; the caller may set it after opening */
    int64_t decoded, undecoded; /* lines that are not ASCII, by outcome */
    int64_t first_undecoded;
    fdl_extent checked; /* what fdl_lines_are_utf8() last looked at */
    bool checked_is_utf8;
} fdl_lines;

/* Refuses a file that is not text. The caller frees `lines`, also on failure. */
fdl_status fdl_lines_open(fdl_lines *lines, const fdl_file *file, const char *encoding,
                          fdl_error *error);

/* Returns FDL_END after the last line. */
fdl_status fdl_lines_next(fdl_lines *lines, fdl_line *line, fdl_error *error);

/* Moves to the first line that starts inside the lent block. False if there is none. */
bool fdl_lines_go_to_lent(fdl_lines *lines);

/* Gives at least `size` padded bytes, which must lie in the file. They are valid as a line is. */
fdl_status fdl_lines_read(fdl_lines *lines, int64_t offset, size_t size, fdl_string *bytes,
                          fdl_error *error);

/* Whether the whole lines between two offsets need no decoding. False means only that each line
 * must be checked, as those outside the lent block must. */
bool fdl_lines_are_utf8(fdl_lines *lines, int64_t start, int64_t end);

fdl_status fdl_lines_decode_non_ascii(fdl_lines *lines, fdl_line *line, fdl_arena *scratch,
                                      fdl_error *error);

/* Like fdl_encoding_decode(), but also updates the counts for fdl_lines_check_encoding(). */
static inline fdl_status fdl_lines_decode(fdl_lines *lines, fdl_line *line, fdl_arena *scratch,
                                          fdl_error *error)
{
    return line->is_ascii ? FDL_OK : fdl_lines_decode_non_ascii(lines, line, scratch, error);
}

/* Refuses a file that is in another encoding, as opposed to one with a few damaged lines. */
fdl_status fdl_lines_check_encoding(const fdl_lines *lines, fdl_error *error);

void fdl_lines_free(fdl_lines *lines);

#define FDL_BYTE_ORDER_MARK "\xef\xbb\xbf"

static inline bool fdl_starts_with_mark(fdl_string text)
{
    const size_t size = strlen(FDL_BYTE_ORDER_MARK);
    return text.size >= size && memcmp(text.data, FDL_BYTE_ORDER_MARK, size) == 0;
}

/* Returns the text without leading and trailing spaces and tabs. */
static inline fdl_string fdl_trim(fdl_string text)
{
    while (text.size > 0 && (text.data[0] == ' ' || text.data[0] == '\t'))
        text = (fdl_string){text.data + 1, text.size - 1};
    while (text.size > 0 && (text.data[text.size - 1] == ' ' || text.data[text.size - 1] == '\t'))
        text.size--;
    return text;
}

#endif
