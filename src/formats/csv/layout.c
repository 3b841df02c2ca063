#include "formats/csv/layout.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "core/base.h"
#include "core/error.h"
#include "formats/csv/header.h"
#include "formats/text/table_stats.h"

#define DELIMITERS "\t;,|" /* an earlier one is less likely to occur inside cells */

enum {
    MAX_ROWS = 100,
    MIN_ROWS = 8, /* this many rows are examined, however long they are */
    MAX_BYTES = 256 << 10,
    MAX_LINES = 10000,
    MIN_NUMBER_ROWS = 3, /* a word above this many numbers is probably not data */
    MAX_ENDING = 5,
};

/* The first non-empty rows of the file, split with one candidate delimiter. */
typedef struct preview {
    fdl_dialect dialect;
    fdl_decimal decimal;
    fdl_csv_row rows[MAX_ROWS];
    fdl_line_position after[MAX_ROWS];
    int count;
    int64_t width;     /* the most common number of cells */
    int matching_rows; /* how many rows have that width */
} preview;

static bool equal(fdl_string a, fdl_string b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static void find_common_width(preview *self, bool first_is_header)
{
    self->width = 1;
    for (int i = 0; i < (first_is_header ? FDL_MIN(self->count, 1) : self->count); i++) {
        int matching_rows = 0;
        for (int other = 0; other < self->count; other++)
            matching_rows += self->rows[other].cells.count == self->rows[i].cells.count;
        if (self->rows[i].cells.count > 1 && matching_rows > self->matching_rows) {
            self->width = self->rows[i].cells.count;
            self->matching_rows = matching_rows;
        }
    }
}

/* Unless it `keeps_cells`, only the rows' numbers of cells may be used afterwards. */
static fdl_status read_preview(preview *self, fdl_lines *lines, bool keeps_cells, fdl_string *cells,
                               fdl_arena *arena, fdl_error *error)
{
    self->count = 0;
    const fdl_line_position start = lines->next;
    fdl_csv_reader reader = {lines, self->dialect, INT64_MAX, start.lines_before + MAX_LINES};
    while (self->count < MAX_ROWS &&
           (self->count < MIN_ROWS || lines->next.offset - start.offset < MAX_BYTES)) {
        fdl_csv_row *row = &self->rows[self->count];
        const fdl_status status = fdl_csv_next(&reader, cells, arena, row, error);
        if (status == FDL_END)
            break;
        FDL_TRY(status);
        if (keeps_cells)
            FDL_TRY(fdl_csv_keep_cells(row, arena, error));
        self->after[self->count] = lines->next;
        self->count += row->cells.used > 0 || row->misquoted;
        if (self->count > 0 && lines->next.lines_before >= reader.last_line)
            break;
    }
    lines->next = start;
    return FDL_OK;
}

/* Chooses the delimiter that gives the most rows the same width. If those rows are a minority, and
 * the delimiter does not split the first row, the file counts as having one column. */
static fdl_status choose_delimiter(const fdl_csv_options *options, char delimiter, fdl_lines *lines,
                                   fdl_arena *arena, preview **best, fdl_error *error)
{
    const char *candidates = delimiter ? (const char[]){delimiter, '\0'} : DELIMITERS;
    const char usual = options->named_delimiter == '\t' ? '\t' : ',';
    preview *fallback = NULL;
    fdl_string *cells = fdl_arena_alloc(arena, FDL_MAX_TABLE_COLUMNS * sizeof *cells);
    for (const char *candidate = candidates; *candidate; candidate++) {
        preview *self = fdl_arena_zeroed(arena, 1, sizeof *self);
        if (!self || !cells)
            return fdl_fail_memory(error);
        self->dialect = (fdl_dialect){*candidate, options->quotes != FDL_QUOTES_ARE_TEXT};
        self->decimal = options->decimal;
        FDL_TRY(read_preview(self, lines, delimiter != 0, cells, arena, error));
        find_common_width(self, options->header_line > 0);
        if (self->count > 0 && self->rows[0].cells.count <= 1 &&
            2 * self->matching_rows < self->count) {
            self->width = 1;
            self->matching_rows = 0;
        }
        *best = !*best || self->matching_rows > (*best)->matching_rows ? self : *best;
        fallback = !fallback || *candidate == usual ? self : fallback;
    }
    *best = *best && (*best)->matching_rows > 0 ? *best : fallback;
    return delimiter ? FDL_OK : read_preview(*best, lines, true, cells, arena, error);
}

/* Reads and skips Excel's `sep=;` line, if the file starts with one. */
static fdl_status read_sep_line(fdl_lines *lines, char *delimiter, fdl_error *error)
{
    fdl_line line;
    FDL_TRY(fdl_lines_next(lines, &line, error));
    const size_t quoted = line.text.size > 0 && line.text.data[0] == '"';
    if (line.text.size != 5 + 2 * quoted || strncasecmp(line.text.data + quoted, "sep=", 4) != 0)
        lines->next = (fdl_line_position){0};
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

static fdl_string cell_at(const preview *self, int row, int64_t position)
{
    const bool has = position < FDL_MIN(self->rows[row].cells.count, FDL_MAX_TABLE_COLUMNS);
    return has ? self->rows[row].cells.at[position] : (fdl_string){"", 0};
}

static bool is_number(const preview *self, int row, int64_t position)
{
    return fdl_cell_is_number(fdl_cell_kind_of(cell_at(self, row, position), self->decimal));
}

static bool is_word(const preview *self, int row, int64_t position)
{
    const fdl_string cell = cell_at(self, row, position);
    return fdl_cell_kind_of(cell, self->decimal) == FDL_CELL_TEXT && !fdl_cell_means_missing(cell);
}

/* Returns how many numbers a column has below a row, or 0 if it also has words there. */
static int numbers_below(const preview *self, int row, int64_t position)
{
    int count = 0;
    while (++row < self->count) {
        if (self->rows[row].cells.count == self->width && is_word(self, row, position))
            return 0;
        count += is_number(self, row, position);
    }
    return count;
}

/* Looks at the columns that have at least `min_numbers` numbers below the row. Returns whether the
 * row has a word in one of those columns, and a number in none. */
static bool is_above_numbers(const preview *self, int row, int min_numbers)
{
    bool found = false;
    for (int64_t i = 0; i < FDL_MIN(self->width, FDL_MAX_TABLE_COLUMNS); i++) {
        const bool has_number = is_number(self, row, i);
        if ((found && !has_number) || numbers_below(self, row, i) < min_numbers)
            continue;
        if (has_number)
            return false;
        found |= is_word(self, row, i);
    }
    return found;
}

/* Returns the width up to the last non-empty cell, over the rows that have the common width. */
static int64_t used_width(const preview *self)
{
    int64_t used = 1;
    for (int i = 0; i < self->count; i++)
        used = self->rows[i].cells.count == self->width ? FDL_MAX(used, self->rows[i].cells.used)
                                                        : used;
    return used;
}

static bool is_comment(const preview *self, int row)
{
    const char *text = cell_at(self, row, 0).data;
    return text[0] == '#' && (text[1] == ' ' || self->rows[row].cells.count != self->width);
}

/* A header spans the table and names most columns. pandas leaves the first column unnamed. */
static int find_header(const preview *self)
{
    const int64_t used = used_width(self);
    for (int i = 0; i < self->count; i++) {
        const fdl_csv_row *row = &self->rows[i];
        const bool names_most =
            2 * fdl_csv_count_filled(row) > used || (used == 2 && row->cells.used == 2);
        /* NumPy writes its header as a comment, but it is always the last comment. */
        const bool fits = !is_comment(self, i) ||
                          (row->cells.count == self->width &&
                           (i + 1 == self->count ||
                            !(is_comment(self, i + 1) || is_above_numbers(self, i + 1, 1))));
        if ((row->cells.count >= used && names_most && fits) || (row->misquoted && i == 0))
            return i;
    }
    return 0;
}

static fdl_status check_title(const preview *self, int header, fdl_error *error)
{
    const int64_t line = self->rows[header].line.number;
    bool comments = true;
    for (int i = 0; i < header; i++)
        comments &= is_comment(self, i);
    if (comments || line > self->after[header - 1].lines_before + 1 ||
        is_above_numbers(self, header, 1))
        return FDL_OK;
    const fdl_csv_row *first = &self->rows[0];
    return fdl_fail(error, FDL_ERROR_DATA,
                    "line %" PRId64 " fills %" PRId64 " of the %" PRId64 " columns of line %" PRId64
                    ", so either could be the header; give `header_line: %" PRId64
                    "` or `header_line: %" PRId64 "`",
                    first->line.number, fdl_csv_count_filled(first), self->width, line,
                    first->line.number, line);
}

/* Returns a file extension such as ".jpg", or an empty string. */
static fdl_string ending_of(fdl_string cell)
{
    const char *dot = memrchr(cell.data, '.', cell.size);
    const size_t size = dot ? strcspn(dot, " ") : 0;
    return size > 2 && size <= MAX_ENDING ? (fdl_string){dot, size} : (fdl_string){"", 0};
}

/* Whether the row has a word without an extension in a column where the next two rows have file
 * names with the same extension. */
static bool is_above_file_names(const preview *self, int row)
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

/* A cell looks like data if it is a number above numbers, a code such as 007, a file name above
 * similar names, or a value that is repeated below. */
static bool looks_like_data(const preview *self, const fdl_csv_layout *layout, int header,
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

static fdl_status check_is_header(const preview *self, const fdl_csv_layout *layout, int header,
                                  fdl_error *error)
{
    const int64_t line = self->rows[header].line.number;
    if (is_above_numbers(self, header, 1))
        return FDL_OK;
    for (int64_t i = 0; i < layout->width; i++) {
        const fdl_string cell = cell_at(self, header, i);
        if (looks_like_data(self, layout, header, i))
            return fdl_fail(error, FDL_ERROR_DATA,
                            "line %" PRId64 " looks like data, not a header, for it has '%.*s'; "
                            "give `names` or `header: false`, or else `header_line: %" PRId64 "`",
                            line, fdl_cell_shown_size(cell), cell.data, line);
    }
    return FDL_OK;
}

/* In a table with only text, a row may be data even if it does not look like data. So a header
 * needs positive evidence. */
static fdl_status check_header_evidence(const preview *self, const fdl_csv_layout *layout,
                                        int header, fdl_error *error)
{
    if (is_above_numbers(self, header, 1) ||
        fdl_csv_looks_like_header(&self->rows[header], self->count - header, layout->width))
        return FDL_OK;
    const fdl_string first = cell_at(self, header, 0);
    return fdl_fail(error, FDL_ERROR_DATA,
                    "line %" PRId64 ", which starts with '%.*s', could be the header or data; give "
                    "`header: true` if it names the columns, or else `names` or `header: false`",
                    self->rows[header].line.number, fdl_cell_shown_size(first), first.data);
}

/* Refuses a first data row that looks like a header. It may be a row of units below the header, the
 * real header below a title, or a header in a file that was said to have none. */
static fdl_status check_first_rows(const preview *self, const fdl_csv_layout *layout, int first,
                                   fdl_error *error)
{
    for (int row = first; row < FDL_MIN(self->count, first + MIN_ROWS); row++) {
        const int64_t line = self->rows[row].line.number;
        if (self->rows[row].cells.count < layout->width)
            continue;
        const bool after_gap = row > 0 && line > self->after[row - 1].lines_before + 1;
        if ((is_above_numbers(self, row, after_gap ? 1 : MIN_NUMBER_ROWS) ||
             ((after_gap || row == 0) && is_above_file_names(self, row))) &&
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

/* Sets `*first` to the number of the row after the header. */
static fdl_status read_header(const fdl_csv_options *options, const preview *self,
                              fdl_csv_layout *layout, int *first, fdl_error *error)
{
    const int header = options->header_line > 0 ? 0 : find_header(self);
    const fdl_csv_row *row = &self->rows[header];
    *first = header + 1;
    /* Empty cells at the header's end are columns only if the rows have them too. */
    const int64_t below = *first < self->count ? self->rows[*first].cells.count : 0;
    layout->width =
        FDL_MAX(row->cells.used, FDL_MIN(row->cells.count, FDL_MAX(below, used_width(self))));
    layout->header = row->cells.at;
    FDL_TRY(check_readable(row, error));
    if (options->header_line > 0 || layout->width > FDL_MAX_TABLE_COLUMNS)
        return FDL_OK;
    FDL_TRY(check_title(self, header, error));
    return check_is_header(self, layout, header, error);
}

/* If the file has no header, `names` acts as the header. A row that repeats the names is then
 * skipped. */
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
    preview *self = NULL;
    FDL_TRY(read_sep_line(lines, &delimiter, error));
    FDL_TRY(go_to_line(lines, has_header ? options->header_line : options->first_line, error));
    FDL_TRY(choose_delimiter(options, delimiter, lines, arena, &self, error));
    if (!self || self->count == 0)
        return FDL_END;

    int first = 0;
    *layout = (fdl_csv_layout){self->dialect, self->width};
    if (has_header) {
        FDL_TRY(read_header(options, self, layout, &first, error));
        lines->next = self->after[first - 1];
    }
    if (layout->width > FDL_MAX_TABLE_COLUMNS)
        return fdl_fail(error, FDL_ERROR_DATA, "it has %" PRId64 " columns; the limit is %d",
                        layout->width, FDL_MAX_TABLE_COLUMNS);
    FDL_TRY(apply_names(&options->names, arena, layout, error));
    if (options->first_line == 0)
        FDL_TRY(check_first_rows(self, layout, first, error));
    if (has_header && options->header_line == 0 && options->header != FDL_HAS_HEADER)
        FDL_TRY(check_header_evidence(self, layout, first - 1, error));
    const fdl_status status = go_to_line(lines, options->first_line, error);
    return status == FDL_END ? FDL_OK : status;
}
