/* Going through a text file line by line, and turning its bytes into UTF-8.
 *
 * A line ends with LF, after any CRs. A CR alone ends lines too if it ends the first. A byte order
 * mark is no part of a line, wherever joining files has left it. Messages leave out the path. */
#ifndef FDL_FORMATS_TEXT_LINES_H
#define FDL_FORMATS_TEXT_LINES_H

#include <feedline/tensor.h>
#include <xxhash.h>

#include "core/arena.h"
#include "formats/records/format.h"
#include "formats/records/scan_buffer.h"

typedef struct fdl_line {
    fdl_string text; /* as stored, with no zero byte after it; it lasts until the next call */
    int64_t offset;
    int64_t number; /* from 1 */
} fdl_line;

/* Where the next line starts. The caller may save this, and put it back. */
typedef struct fdl_line_place {
    int64_t offset, lines_before;
} fdl_line_place;

typedef struct fdl_lines {
    fdl_scan_buffer scan_buffer;
    fdl_line_place next;
    bool lone_returns; /* a CR alone ends a line */
    const char *encoding;
    int64_t accented, undecoded; /* lines beyond ASCII that were sound, and those that were not */
    int64_t first_undecoded;
    XXH3_state_t *hasher; /* has taken the file's first `hashed_size` bytes */
    int64_t hashed_size;
} fdl_lines;

/* An `encoding` is a name that iconv knows, or NULL for UTF-8 that the user has not vouched for. */
fdl_status fdl_encoding_check(const char *encoding, fdl_error *error);
bool fdl_encoding_is_utf8(const char *encoding);

/* Leaves UTF-8 as it is, and points any other text to a copy with a zero byte after it. */
fdl_status fdl_encoding_decode(const char *encoding, fdl_string *text, fdl_arena *scratch,
                               fdl_error *error);

/* Refuses a file that is not text. It is freed also on failure. */
fdl_status fdl_lines_open(fdl_lines *lines, const fdl_file *file, const char *encoding,
                          fdl_error *error);

/* FDL_END after the last. */
fdl_status fdl_lines_next(fdl_lines *lines, fdl_line *line, fdl_error *error);

/* fdl_encoding_decode(), which also keeps the counts for the next function. */
fdl_status fdl_lines_decode(fdl_lines *lines, fdl_line *line, fdl_arena *scratch, fdl_error *error);

/* Refuses a file that is in another encoding, as opposed to one with a few damaged lines. */
fdl_status fdl_lines_check_encoding(const fdl_lines *lines, fdl_error *error);

/* The hash of every byte, for saved states. It reads only what the lines so far have left unread.
 */
fdl_status fdl_lines_hash(fdl_lines *lines, uint64_t *hash, fdl_error *error);

void fdl_lines_free(fdl_lines *lines);

/* Without the spaces and tabs around it. */
fdl_string fdl_trim(fdl_string text);

static inline fdl_extent fdl_line_extent(const fdl_line *line)
{
    return (fdl_extent){line->offset, (int64_t)line->text.size};
}

#endif
