/* Reads a text file line by line, and converts its bytes to UTF-8.
 *
 * A line ends with LF, and any CRs before the LF are dropped. If the first line ends with a lone
 * CR, then a lone CR also ends the other lines. A byte order mark is dropped from the start of any
 * line, since concatenating files can leave one there. Error messages omit the path. */
#ifndef FDL_FORMATS_TEXT_LINES_H
#define FDL_FORMATS_TEXT_LINES_H

#include <feedline/tensor.h>
#include <xxhash.h>

#include "core/arena.h"
#include "formats/records/format.h"
#include "formats/records/scan_buffer.h"

typedef struct fdl_line {
    fdl_string text; /* as stored, not zero-terminated; valid until the next call */
    int64_t offset;
    int64_t number; /* from 1 */
} fdl_line;

/* Where the next line starts. The caller may save this position and restore it later. */
typedef struct fdl_line_position {
    int64_t offset, lines_before;
} fdl_line_position;

typedef struct fdl_lines {
    fdl_scan_buffer scan_buffer;
    fdl_line_position next;
    bool cr_ends_line; /* a CR alone ends a line */
    const char *encoding;
    int64_t decoded, undecoded; /* lines that are not ASCII, by outcome */
    int64_t first_undecoded;
    XXH3_state_t *hasher; /* has hashed the file's first `hashed_size` bytes */
    int64_t hashed_size;
} fdl_lines;

/* An `encoding` is a name that iconv knows. NULL means that the user named none, and UTF-8 is
 * assumed. */
fdl_status fdl_encoding_check(const char *encoding, fdl_error *error);
bool fdl_encoding_is_utf8(const char *encoding);

/* Leaves UTF-8 text as it is. For any other text, points `*text` to a zero-terminated UTF-8
 * copy. */
fdl_status fdl_encoding_decode(const char *encoding, fdl_string *text, fdl_arena *scratch,
                               fdl_error *error);

/* Refuses a file that is not text. The caller frees `lines`, also on failure. */
fdl_status fdl_lines_open(fdl_lines *lines, const fdl_file *file, const char *encoding,
                          fdl_error *error);

/* Returns FDL_END after the last line. */
fdl_status fdl_lines_next(fdl_lines *lines, fdl_line *line, fdl_error *error);

/* Like fdl_encoding_decode(), but also updates the counts for fdl_lines_check_encoding(). */
fdl_status fdl_lines_decode(fdl_lines *lines, fdl_line *line, fdl_arena *scratch, fdl_error *error);

/* Refuses a file that is in another encoding, as opposed to one with a few damaged lines. */
fdl_status fdl_lines_check_encoding(const fdl_lines *lines, fdl_error *error);

/* Computes the hash of the whole file, for saved states. Reads only the bytes not yet read. */
fdl_status fdl_lines_hash(fdl_lines *lines, uint64_t *hash, fdl_error *error);

void fdl_lines_free(fdl_lines *lines);

/* Returns the text without leading and trailing spaces and tabs. */
fdl_string fdl_trim(fdl_string text);

static inline fdl_extent fdl_line_extent(const fdl_line *line)
{
    return (fdl_extent){line->offset, (int64_t)line->text.size};
}

#endif
