#include "formats/csv/layout.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "core/base.h"
#include "core/error.h"
#include "formats/csv/header.h"
#include "formats/text/survey.h"

#define DELIMITERS "\t;,|" /* the earlier is the less likely to be part of the cells */

enum {
    MAX_ROWS = 100,
    MIN_ROWS = 8, /* are looked at, however long they are */
    MAX_BYTES = 256 << 10,
    MAX_LINES = 10000,
    MIN_PROOF = 3, /* rows of numbers that make a word above them suspect */
    MAX_ENDING = 5,
};

/* The first rows that are not empty, as one delimiter divides them. */
typedef struct head {
    fdl_dialect dialect;
    fdl_decimal decimal;
    fdl_csv_row rows[MAX_ROWS];
    fdl_line_place after[MAX_ROWS];
    int count;
    int64_t width; /* the commonest */
    int agreeing;  /* rows of that width */
} head;

static bool equal(fdl_string a, fdl_string b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

bool fdl_csv_repeats_header(const fdl_csv_layout *layout, const fdl_csv_row *row)
{
    if (!layout->header || layout->width < 2 || row->count < layout->width)
        return false;
    int64_t same = 0;
    while (same < layout->width && equal(row->cells[same], layout->header[same]))
        same++;
    return same == layout->width;
}

static void find_common_width(head *self, bool first_is_header)
{
    self->width = 1;
    for (int i = 0; i < (first_is_header ? FDL_MIN(self->count, 1) : self->count); i++) {
        int agreeing = 0;
        for (int other = 0; other < self->count; other++)
            agreeing += self->rows[other].count == self->rows[i].count;
        if (self->rows[i].count > 1 && agreeing > self->agreeing) {
            self->width = self->rows[i].count;
            self->agreeing = agreeing;
        }
    }
}

static fdl_status read_head(head *self, fdl_lines *lines, fdl_arena *arena, fdl_error *error)
{
    const fdl_line_place start = lines->next;
    fdl_csv_reader reader = {lines, self->dialect, start.lines_before + MAX_LINES};
    while (self->count < MAX_ROWS &&
           (self->count < MIN_ROWS || lines->next.offset - start.offset < MAX_BYTES)) {
        fdl_csv_row *row = &self->rows[self->count];
        const fdl_status status = fdl_csv_next(&reader, arena, row, error);
        if (status == FDL_END)
            break;
        FDL_TRY(status);
        self->after[self->count] = lines->next;
        self->count += row->filled > 0 || row->misquoted;
        if (self->count > 0 && lines->next.lines_before >= reader.last_line)
            break;
    }
    lines->next = start;
    return FDL_OK;
}

/* The delimiter is the one that gives the most rows one width. If that is a minority without the
 * first row, the file has one column. */
static fdl_status choose_head(const fdl_csv_options *options, char delimiter, fdl_lines *lines,
                              fdl_arena *arena, head **best, fdl_error *error)
{
    const char *candidates = delimiter ? (const char[]){delimiter, '\0'} : DELIMITERS;
    head *fallback = NULL;
    for (const char *candidate = candidates; *candidate; candidate++) {
        head *self = fdl_arena_zeroed(arena, 1, sizeof *self);
        if (!self)
            return fdl_fail_memory(error);
        self->dialect = (fdl_dialect){*candidate, options->quotes != FDL_QUOTES_ARE_TEXT};
        self->decimal = options->decimal;
        FDL_TRY(read_head(self, lines, arena, error));
        find_common_width(self, options->header_line > 0);
        if (self->count > 0 && self->rows[0].count <= 1 && 2 * self->agreeing < self->count) {
            self->width = 1;
            self->agreeing = 0;
        }
        *best = !*best || self->agreeing > (*best)->agreeing ? self : *best;
        fallback = !fallback || *candidate == ',' ? self : fallback;
    }
    *best = *best && (*best)->agreeing > 0 ? *best : fallback;
    return FDL_OK;
}

/* Excel's `sep=;` on the first line, which is then passed. */
static fdl_status read_sep_line(fdl_lines *lines, char *delimiter, fdl_error *error)
{
    fdl_line line;
    FDL_TRY(fdl_lines_next(lines, &line, error));
    const size_t quoted = line.text.size > 0 && line.text.data[0] == '"';
    if (line.text.size != 5 + 2 * quoted || strncasecmp(line.text.data + quoted, "sep=", 4) != 0)
        lines->next = (fdl_line_place){0};
    else if (!*delimiter)
        *delimiter = line.text.data[quoted + 4];
    return FDL_OK;
}

static fdl_status go_to_line(fdl_lines *lines, int64_t number, fdl_error *error)
{
    fdl_line line;
    while (lines->next.lines_before + 1 < number)
        FDL_TRY(fdl_lines_next(lines, &line, error));
    return FDL_OK;
}

static fdl_string cell_at(const head *self, int row, int64_t position)
{
    const bool has = position < FDL_MIN(self->rows[row].count, FDL_MAX_TABLE_COLUMNS);
    return has ? self->rows[row].cells[position] : (fdl_string){"", 0};
}

static bool is_number(const head *self, int row, int64_t position)
{
    return fdl_cell_is_number(fdl_cell_kind_of(cell_at(self, row, position), self->decimal));
}

static bool is_word(const head *self, int row, int64_t position)
{
    const fdl_string cell = cell_at(self, row, position);
    return fdl_cell_kind_of(cell, self->decimal) == FDL_CELL_TEXT && !fdl_cell_means_missing(cell);
}

/* How many numbers a column has below a row; 0 if it has words there too. */
static int numbers_below(const head *self, int row, int64_t position)
{
    int count = 0;
    while (++row < self->count) {
        if (self->rows[row].count == self->width && is_word(self, row, position))
            return 0;
        count += is_number(self, row, position);
    }
    return count;
}

/* Whether the row has a word, and never a number, where so many rows below have numbers. */
static bool heads_numbers(const head *self, int row, int least)
{
    bool found = false;
    for (int64_t i = 0; i < FDL_MIN(self->width, FDL_MAX_TABLE_COLUMNS); i++) {
        if (numbers_below(self, row, i) < least)
            continue;
        if (is_number(self, row, i))
            return false;
        found |= is_word(self, row, i);
    }
    return found;
}

/* How far the rows of the common width have anything in them. */
static int64_t used_width(const head *self)
{
    int64_t used = 1;
    for (int i = 0; i < self->count; i++)
        used = self->rows[i].count == self->width ? FDL_MAX(used, self->rows[i].used) : used;
    return used;
}

static bool is_comment(const head *self, int row)
{
    const char *text = cell_at(self, row, 0).data;
    return text[0] == '#' && (text[1] == ' ' || self->rows[row].count != self->width);
}

/* A header reaches across the table and names most columns, though pandas leaves the first without.
 */
static int find_header(const head *self)
{
    const int64_t used = used_width(self);
    for (int i = 0; i < self->count; i++) {
        const fdl_csv_row *row = &self->rows[i];
        const bool names_most = 2 * row->filled > used || (used == 2 && row->used == 2);
        /* numpy writes its header as a comment, but as the last. */
        const bool fits =
            !is_comment(self, i) ||
            (row->count == self->width &&
             (i + 1 == self->count || !(is_comment(self, i + 1) || heads_numbers(self, i + 1, 1))));
        if ((row->count >= used && names_most && fits) || (row->misquoted && i == 0))
            return i;
    }
    return 0;
}

static fdl_status check_title(const head *self, int header, fdl_error *error)
{
    const int64_t line = self->rows[header].line.number;
    bool comments = true;
    for (int i = 0; i < header; i++)
        comments &= is_comment(self, i);
    if (comments || line > self->after[header - 1].lines_before + 1 ||
        heads_numbers(self, header, 1))
        return FDL_OK;
    const fdl_csv_row *first = &self->rows[0];
    return fdl_fail(error, FDL_ERROR_DATA,
                    "line %" PRId64 " fills %" PRId64 " of the %" PRId64 " columns of line %" PRId64
                    ", so either could be the header; give `header_line: %" PRId64
                    "` or `header_line: %" PRId64 "`",
                    first->line.number, first->filled, self->width, line, first->line.number, line);
}

/* Such as ".jpg", or else empty. */
static fdl_string ending_of(fdl_string cell)
{
    const char *dot = memrchr(cell.data, '.', cell.size);
    const size_t size = dot ? strcspn(dot, " ") : 0;
    return size > 2 && size <= MAX_ENDING ? (fdl_string){dot, size} : (fdl_string){"", 0};
}

/* Whether it has a word with no ending where the next two rows have files of one kind. */
static bool heads_files(const head *self, int row)
{
    for (int64_t i = 0; row + 2 < self->count && i < FDL_MIN(self->width, FDL_MAX_TABLE_COLUMNS);
         i++) {
        const fdl_string ending = ending_of(cell_at(self, row + 1, i));
        if (is_word(self, row, i) && !strchr(cell_at(self, row, i).data, '.') && ending.size > 0 &&
            equal(ending, ending_of(cell_at(self, row + 2, i))))
            return true;
    }
    return false;
}

/* A number above numbers, a code such as 007, a file's name above others, or a value that comes
 * again. */
static bool looks_like_data(const head *self, const fdl_csv_layout *layout, int header,
                            int64_t position)
{
    const fdl_string cell = cell_at(self, header, position), ending = ending_of(cell);
    if (is_number(self, header, position))
        return numbers_below(self, header, position) > 0;
    if (fdl_cell_kind_of(cell, self->decimal) == FDL_CELL_CODE)
        return true;
    for (int row = header + 1; cell.size > 0 && row < self->count; row++) {
        const fdl_string other = cell_at(self, row, position);
        if ((equal(other, cell) || (ending.size > 0 && equal(ending_of(other), ending))) &&
            !fdl_csv_repeats_header(layout, &self->rows[row]))
            return true;
    }
    return false;
}

static fdl_status check_is_header(const head *self, const fdl_csv_layout *layout, int header,
                                  fdl_error *error)
{
    const int64_t line = self->rows[header].line.number;
    if (heads_numbers(self, header, 1))
        return FDL_OK;
    for (int64_t i = 0; i < layout->width; i++) {
        const fdl_string cell = cell_at(self, header, i);
        if (looks_like_data(self, layout, header, i))
            return fdl_fail(error, FDL_ERROR_DATA,
                            "line %" PRId64 " looks like data, not a header, for it has '%.*s'; "
                            "give `names` or `header: false`, or else `header_line: %" PRId64 "`",
                            line, fdl_cell_shown(cell), cell.data, line);
    }
    return FDL_OK;
}

/* A row that does not look like data may still be some, if the table has only text. */
static fdl_status check_header_is_shown(const head *self, const fdl_csv_layout *layout, int header,
                                        fdl_error *error)
{
    if (heads_numbers(self, header, 1) ||
        fdl_csv_shows_header(&self->rows[header], self->count - header, layout->width))
        return FDL_OK;
    const fdl_string first = cell_at(self, header, 0);
    return fdl_fail(error, FDL_ERROR_DATA,
                    "line %" PRId64 ", which starts with '%.*s', could be the header or data; give "
                    "`header: true` if it names the columns, or else `names` or `header: false`",
                    self->rows[header].line.number, fdl_cell_shown(first), first.data);
}

/* Finds units below a header, the true header below what only seemed to be it, or a header where
 * none was to be. */
static fdl_status check_first_rows(const head *self, const fdl_csv_layout *layout, int first,
                                   fdl_error *error)
{
    for (int row = first; row < FDL_MIN(self->count, first + MIN_ROWS); row++) {
        const int64_t line = self->rows[row].line.number;
        if (self->rows[row].count < layout->width)
            continue;
        const bool apart = row > 0 && line > self->after[row - 1].lines_before + 1;
        if ((heads_numbers(self, row, apart ? 1 : MIN_PROOF) ||
             ((apart || row == 0) && heads_files(self, row))) &&
            !fdl_csv_repeats_header(layout, &self->rows[row]))
            return fdl_fail(
                error, FDL_ERROR_DATA,
                "line %" PRId64 " has words where the lines below have numbers or files; give "
                "`header_line: %" PRId64 "` if it is the header, `first_line: %" PRId64
                "` to leave it out, or `first_line: %" PRId64 "` if it is data",
                line, line, self->after[row].lines_before + 1, self->rows[first].line.number);
        for (int64_t i = 0; i < layout->width; i++) {
            if (is_number(self, row, i) && numbers_below(self, row, i) > 0)
                return FDL_OK;
        }
    }
    return FDL_OK;
}

static fdl_status check_readable(const fdl_csv_row *header, fdl_error *error)
{
    if (header->undecoded)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "line %" PRId64 ", the header, is in another encoding; save the file as "
                        "UTF-8, or name its encoding, as in `encoding: windows-1252`",
                        header->line.number);
    if (header->misquoted)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "line %" PRId64 ", the header, has quotes that do not enclose a cell; mend "
                        "them, or give `delimiter`, `header_line` or `quotes: false`",
                        header->line.number);
    return FDL_OK;
}

/* Gives the number of the row after the header. */
static fdl_status take_header(const fdl_csv_options *options, const head *self,
                              fdl_csv_layout *layout, int *first, fdl_error *error)
{
    const int header = options->header_line > 0 ? 0 : find_header(self);
    const fdl_csv_row *row = &self->rows[header];
    *first = header + 1;
    /* Empty cells at the header's end are columns only if the rows have them too. */
    const int64_t below = *first < self->count ? self->rows[*first].count : 0;
    layout->width = FDL_MAX(row->used, FDL_MIN(row->count, FDL_MAX(below, used_width(self))));
    layout->header = row->cells;
    FDL_TRY(check_readable(row, error));
    if (options->header_line > 0 || layout->width > FDL_MAX_TABLE_COLUMNS)
        return FDL_OK;
    FDL_TRY(check_title(self, header, error));
    return check_is_header(self, layout, header, error);
}

/* `names` stands in for a missing header, also as the row that is no record. */
static fdl_status apply_names(const fdl_list *names, fdl_arena *arena, fdl_csv_layout *layout,
                              fdl_error *error)
{
    if (names->count > layout->width)
        return fdl_fail(error, FDL_ERROR_USAGE, "it has %" PRId64 " column%s, but `names` has %d%s",
                        layout->width, layout->width == 1 ? "" : "s", names->count,
                        layout->width == 1 ? "; give its `delimiter`, such as `space`" : "");
    if (names->count == 0 || layout->header)
        return FDL_OK;
    fdl_string *header = fdl_arena_alloc(arena, (size_t)layout->width * sizeof *header);
    if (!header)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < layout->width; i++) {
        const char *name = i < names->count ? names->texts[i] : "";
        header[i] = (fdl_string){name, strlen(name)};
    }
    layout->header = header;
    return FDL_OK;
}

fdl_status fdl_csv_find_layout(const fdl_csv_options *options, fdl_lines *lines, fdl_arena *arena,
                               fdl_csv_layout *layout, fdl_error *error)
{
    const bool has_header = options->header_line > 0 ||
                            (options->header != FDL_HAS_NO_HEADER && options->names.count == 0);
    char delimiter = options->delimiter;
    head *self = NULL;
    FDL_TRY(read_sep_line(lines, &delimiter, error));
    FDL_TRY(go_to_line(lines, has_header ? options->header_line : options->first_line, error));
    FDL_TRY(choose_head(options, delimiter, lines, arena, &self, error));
    if (!self || self->count == 0)
        return FDL_END;

    int first = 0;
    *layout = (fdl_csv_layout){self->dialect, self->width};
    if (has_header) {
        FDL_TRY(take_header(options, self, layout, &first, error));
        lines->next = self->after[first - 1];
    }
    if (layout->width > FDL_MAX_TABLE_COLUMNS)
        return fdl_fail(error, FDL_ERROR_DATA, "it has %" PRId64 " columns; the limit is %d",
                        layout->width, FDL_MAX_TABLE_COLUMNS);
    FDL_TRY(apply_names(&options->names, arena, layout, error));
    if (options->first_line == 0)
        FDL_TRY(check_first_rows(self, layout, first, error));
    if (has_header && options->header_line == 0 && options->header != FDL_HAS_HEADER)
        FDL_TRY(check_header_is_shown(self, layout, first - 1, error));
    const fdl_status status = go_to_line(lines, options->first_line, error);
    return status == FDL_END ? FDL_OK : status;
}
