#include "formats/csv/csv.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/base.h"
#include "core/error.h"
#include "core/words.h"
#include "formats/csv/quotes.h"

enum {
    /* A place is taken for the start of a row if this many valid rows come just before it. */
    ROWS_TO_FIND_START = 8,
    MAX_LINES_TO_FIND_START = 10000,
};

static const char *const totals_words[] = {"total", "totals", "total:", "grand total", "sum", NULL};

/* What all pieces of one file share. */
typedef struct csv_file {
    const fdl_csv_options *options;
    fdl_csv_layout layout;
    fdl_arena arena; /* holds the header */
    /* The first bytes of the header, of the words for totals, and of a byte order mark. */
    bool starts_other_row[256];
} csv_file;

/* A piece's `state`. */
typedef struct piece_state {
    fdl_quote_evidence quotes;
    bool ends_with_totals;
    fdl_row_traits traits;
    int64_t unclosed_until; /* see fdl_csv_reader */
} piece_state;

static fdl_status add_columns(const fdl_list *names, const fdl_csv_layout *layout,
                              fdl_table_stats *stats, fdl_error *error)
{
    for (int64_t i = 0; i < layout->width; i++) {
        char unnamed[32];
        snprintf(unnamed, sizeof unnamed, FDL_UNNAMED "%" PRId64, i + 1);
        const char *given = i < names->count ? names->texts[i]
                            : layout->header ? layout->header[i].data
                                             : "";
        fdl_string name = fdl_trim((fdl_string){given, strlen(given)});
        if (name.size == 0)
            name = (fdl_string){unnamed, strlen(unnamed)};
        int64_t number = fdl_table_stats_find(stats, name);
        if (number >= 0)
            return fdl_fail(error, FDL_ERROR_DATA,
                            "columns %" PRId64 " and %" PRId64
                            " are both named '%.*s'; rename one, "
                            "or give `names` and `header_line`",
                            number + 1, i + 1, fdl_cell_shown_size(name), name.data);
        FDL_TRY(fdl_table_stats_add_column(stats, name, &number, error));
    }
    return FDL_OK;
}

static fdl_status read_header(void *context, fdl_table_piece *total, fdl_error *error)
{
    csv_file *self = context;
    fdl_lines *lines = &total->lines;
    lines->cr_ends_line = true;
    const fdl_status status =
        fdl_csv_find_layout(self->options, lines, &self->arena, &self->layout, error);
    lines->decoded = lines->undecoded = 0;
    total->stats.summary.delimiter = (unsigned char)self->layout.dialect.delimiter;
    FDL_TRY(status);
    for (size_t i = 0; totals_words[i]; i++) {
        self->starts_other_row[(unsigned char)totals_words[i][0]] = true;
        self->starts_other_row[(unsigned char)totals_words[i][0] & ~' '] = true;
    }
    self->starts_other_row[(unsigned char)FDL_BYTE_ORDER_MARK[0]] = true;
    if (self->layout.header)
        self->starts_other_row[(unsigned char)self->layout.header->data[0]] = true;
    return add_columns(&self->options->names, &self->layout, &total->stats, error);
}

/* A totals row has a word such as "Total", with nothing before it and only numbers after it. */
static inline bool is_totals_row(const fdl_csv_row *row, fdl_decimal decimal)
{
    const fdl_string *cell = row->cells.at;
    const fdl_string *end = cell + FDL_MIN(row->cells.used, FDL_MAX_TABLE_COLUMNS);
    while (cell < end && cell->size == 0)
        cell++;
    if (cell == end || cell->data[0] <= '9' || cell->size > strlen("grand total"))
        return false;
    bool found = fdl_word_is_among(*cell, totals_words);
    while (found && ++cell < end)
        found = cell->size == 0 || fdl_cell_is_number(fdl_cell_kind_of(*cell, decimal));
    return found && fdl_csv_count_filled(row) > 1;
}

static inline bool is_valid(const fdl_csv_row *row, const fdl_csv_layout *layout)
{
    return !row->misquoted && !row->undecoded && fdl_csv_has_width(&row->cells, layout->width);
}

/* The valid rows of a tile. */
typedef struct tile {
    fdl_string *cells; /* row after row */
    int64_t lines[FDL_MAX_CELL_ROWS];
    int64_t count;
} tile;

static void count_cells(fdl_table_stats *stats, const tile *rows, const fdl_csv_options *options)
{
    const int64_t width = stats->summary.column_count;
    for (int64_t i = 0; i < width; i++) {
        fdl_column_stats *column = fdl_table_stats_column(stats, i);
        const fdl_cells cells = {rows->cells + i, width};
        const int64_t empty_before = column->cells[FDL_CELL_EMPTY];
        uint64_t left =
            options->kernels->count_cells
                ? options->kernels->count_cells(cells, rows->count, options->decimal, column->cells)
                : fdl_first_rows(rows->count);
        fdl_cell_kind kind = FDL_CELL_EMPTY;
        for (;
             left && (left = fdl_cells_count(cells, left, options->decimal, column->cells, &kind));
             left &= left - 1) {
            const int row = __builtin_ctzll(left);
            fdl_column_stats_keep_first(column, kind, fdl_cells_at(cells, row), rows->lines[row]);
        }
        column->rows += rows->count - (column->cells[FDL_CELL_EMPTY] - empty_before);
    }
}

/* `start` is where the search for the row began. */
static inline fdl_status add_row(const csv_file *self, fdl_table_piece *piece,
                                 const fdl_csv_row *row, int64_t start, tile *rows,
                                 fdl_error *error)
{
    const fdl_csv_options *options = self->options;
    const fdl_csv_layout *layout = &self->layout;
    piece_state *state = piece->state;
    const bool empty =
        row->cells.used == 0 && !row->misquoted && (layout->width > 1 || row->cells.count > 1);
    if (empty || fdl_csv_repeats_header(layout, row))
        return FDL_OK;
    if (row->several_lines)
        fdl_quote_evidence_add(&state->quotes, row, layout, options);
    state->ends_with_totals =
        options->totals != FDL_TOTALS_KEEP && is_totals_row(row, options->decimal);
    if (state->ends_with_totals && options->totals == FDL_TOTALS_SKIP)
        return FDL_OK;
    const bool valid = is_valid(row, layout);
    if (valid)
        rows->lines[rows->count++] = row->line.number;
    if (!valid || row->line.offset != start || row->cells.count != layout->width)
        state->traits |= FDL_ROWS_ARE_IRREGULAR;
    if (fdl_row_traits_are_regular(state->traits))
        state->traits |= fdl_row_traits_of(row, layout->dialect);
    return fdl_table_stats_add_row(&piece->stats, &piece->index, &row->line, valid, error);
}

/* Whether a row with these cells is certainly not empty, the header or a row of totals, and has no
 * byte order mark. */
static inline bool is_clearly_data(const csv_file *self, fdl_string *cells)
{
    const int64_t width = self->layout.width;
    if (!self->starts_other_row[(unsigned char)cells->data[0]] && cells->size > 0)
        return true;
    fdl_csv_row row;
    row.cells = (fdl_csv_cells){cells, width, width, width};
    while (row.cells.used > 0 && cells[row.cells.used - 1].size == 0)
        row.cells.used--;
    return row.cells.used > 0 && !fdl_starts_with_mark(*cells) &&
           !fdl_csv_repeats_header(&self->layout, &row) &&
           !is_totals_row(&row, self->options->decimal);
}

/* Adds the simple rows that come next in the piece, up to one that add_row() must look at. */
static fdl_status add_simple_rows(const csv_file *self, fdl_table_piece *piece, int64_t max_count,
                                  tile *rows, fdl_error *error)
{
    fdl_lines *lines = &piece->lines;
    const int64_t width = self->layout.width, offset = lines->next.offset;
    fdl_string text = fdl_text_block_from(&lines->lent, offset);
    text.size = FDL_MIN(text.size, (size_t)FDL_MAX(piece->end - offset, 0));
    if (text.size == 0)
        return FDL_OK;
    fdl_simple_rows simple = {rows->cells + rows->count * width, width, max_count,
                              .finds_non_ascii = true};
    self->options->kernels->split_simple_rows(self->layout.dialect, text, &simple);
    if (simple.count <= 0)
        return FDL_OK;
    fdl_extent extents[FDL_MAX_CELL_ROWS];
    for (int64_t i = 0; i < simple.count; i++) {
        const fdl_string row = fdl_simple_row_text(&simple, i);
        extents[i] = (fdl_extent){offset + (row.data - text.data), (int64_t)row.size};
    }
    piece_state *state = piece->state;
    if (fdl_simple_rows_clean(&simple))
        state->traits |= FDL_ROWS_HAVE_QUOTED_CELL;

    int64_t count = 0, limit = simple.count;
    if (simple.non_ascii &&
        !fdl_lines_are_utf8(lines, offset, extents[limit - 1].offset + extents[limit - 1].size))
        limit = __builtin_ctzll(simple.non_ascii);
    int64_t *line_numbers = rows->lines + rows->count;
    for (const int64_t first_line = lines->next.lines_before + 1;
         count < limit && is_clearly_data(self, simple.cells + count * width); count++)
        line_numbers[count] = first_line + count;
    lines->decoded += __builtin_popcountll(simple.non_ascii & fdl_first_rows(count));
    if (count == 0)
        return FDL_OK;
    FDL_TRY(fdl_table_stats_add_valid_rows(&piece->stats, &piece->index, extents, count,
                                           lines->next.lines_before + 1, error));
    const int64_t end = extents[count - 1].offset + extents[count - 1].size;
    lines->next = (fdl_line_position){end + 1 + (text.data[end - offset] == '\r'),
                                      lines->next.lines_before + count};
    rows->count += count;
    state->ends_with_totals = false;
    return FDL_OK;
}

/* A row outside the lent block ends the tile, since the next row may overwrite its text. */
static fdl_status read_tile(const csv_file *self, fdl_table_piece *piece, fdl_csv_reader *reader,
                            tile *rows, fdl_error *error)
{
    const int64_t width = self->layout.width, max_rows = fdl_csv_tile_rows(width);
    const fdl_blob *lent = &piece->lines.lent.bytes;
    rows->count = 0;
    fdl_arena_reset(&piece->scratch);
    rows->cells = fdl_arena_alloc(
        &piece->scratch, (size_t)(max_rows * width + FDL_MAX_TABLE_COLUMNS) * sizeof(fdl_string));
    if (!rows->cells)
        return fdl_fail_memory(error);
    /* After a try that found no simple row, ever more rows are read without one. */
    for (int64_t others = 0, next_try = 0; rows->count < max_rows && others < max_rows; others++) {
        const int64_t before = rows->count;
        if (others >= next_try) {
            FDL_TRY(add_simple_rows(self, piece, max_rows - rows->count, rows, error));
            next_try = rows->count > before ? 0 : 2 * others + 1;
        }
        if (rows->count == max_rows)
            break;
        fdl_csv_row row;
        const int64_t start = piece->lines.next.offset;
        FDL_TRY(
            fdl_csv_next(reader, rows->cells + rows->count * width, &piece->scratch, &row, error));
        FDL_TRY(add_row(self, piece, &row, start, rows, error));
        if ((uintptr_t)row.line.text.data - (uintptr_t)lent->data >= lent->size)
            break;
    }
    return FDL_OK;
}

static fdl_status scan_rows(const void *context, fdl_table_piece *piece, fdl_error *error)
{
    const csv_file *self = context;
    piece_state *state = piece->state;
    fdl_csv_reader reader = {&piece->lines, self->layout.dialect, piece->end,
                             .unclosed_until = state->unclosed_until};
    fdl_status status = FDL_OK;
    for (tile rows; status == FDL_OK;) {
        status = read_tile(self, piece, &reader, &rows, error);
        if (status == FDL_OK || status == FDL_END)
            count_cells(&piece->stats, &rows, self->options);
    }
    state->unclosed_until = reader.unclosed_until;
    return status;
}

/* A piece may start inside quotes. The rest of that row is then unlikely to look like valid rows,
 * and the rows after it are read correctly. */
static void find_row(const void *context, fdl_table_piece *piece)
{
    const csv_file *self = context;
    fdl_csv_reader reader = {&piece->lines, self->layout.dialect, piece->end,
                             MAX_LINES_TO_FIND_START};
    const int64_t far = (piece->lines.next.offset * 15 + piece->end) / 16;
    fdl_csv_row row;
    for (int valid_rows = 0; reader.dialect.quotes && valid_rows < ROWS_TO_FIND_START;) {
        fdl_arena_reset(&piece->scratch);
        fdl_string *cells = fdl_arena_alloc(&piece->scratch, FDL_MAX_TABLE_COLUMNS * sizeof *cells);
        if (!cells || fdl_csv_next(&reader, cells, &piece->scratch, &row, NULL) != FDL_OK)
            return;
        valid_rows = is_valid(&row, &self->layout) ? valid_rows + 1 : 0;
        if ((valid_rows > 0 && (row.several_lines || piece->lines.next.offset > far)) ||
            piece->lines.next.lines_before >= MAX_LINES_TO_FIND_START)
            return;
    }
}

/* A piece cannot know that a column already has text, after which `true` and `nan` count as text
 * too (see fdl_cells_count()). Its bools can be counted again, but `nan` cannot be told from
 * `-inf`. */
static bool join_columns(fdl_table_stats *total, const fdl_table_stats *piece)
{
    for (int64_t i = 0; i < total->summary.column_count; i++) {
        if (fdl_table_stats_column(total, i)->cells[FDL_CELL_TEXT] > 0 &&
            fdl_table_stats_column(piece, i)->cells[FDL_CELL_NOT_FINITE] > 0)
            return false;
    }
    for (int64_t i = 0; i < total->summary.column_count; i++) {
        int64_t *counts = fdl_table_stats_column(total, i)->cells;
        const int64_t bools =
            counts[FDL_CELL_TEXT] > 0 ? fdl_table_stats_column(piece, i)->cells[FDL_CELL_BOOL] : 0;
        counts[FDL_CELL_BOOL] -= bools;
        counts[FDL_CELL_TEXT] += bools;
    }
    return true;
}

static bool join_piece(const void *context, fdl_table_piece *total, const fdl_table_piece *piece)
{
    piece_state *state = total->state;
    const piece_state *added = piece->state;
    if (state->unclosed_until > total->lines.next.offset ||
        !join_columns(&total->stats, &piece->stats))
        return false;
    state->unclosed_until = added->unclosed_until;
    state->traits |= added->traits;
    state->quotes.quoting_proven |= added->quotes.quoting_proven;
    if (state->quotes.first_ambiguous == 0 && added->quotes.first_ambiguous > 0)
        state->quotes.first_ambiguous =
            total->lines.next.lines_before + added->quotes.first_ambiguous;
    if (piece->index.count > 0)
        state->ends_with_totals = added->ends_with_totals;
    return true;
}

static fdl_status finish_scan(const void *context, fdl_table_piece *total, fdl_error *error)
{
    const fdl_csv_options *options = ((const csv_file *)context)->options;
    const piece_state *state = total->state;
    total->index.has_quoted_cells = state->traits & FDL_ROWS_HAVE_QUOTED_CELL;
    total->index.has_regular_rows =
        fdl_row_traits_are_regular(state->traits) && total->stats.summary.line_mark_count == 1 &&
        (total->lines.decoded == 0 || fdl_encoding_is_utf8(total->lines.encoding));
    if (options->quotes != FDL_QUOTES_ENCLOSE)
        FDL_TRY(fdl_quote_evidence_check(state->quotes, error));
    if (state->ends_with_totals && options->totals == FDL_TOTALS_REFUSE)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "line %" PRId64 ", the last, looks like a row of totals; give `totals: "
                        "skip` or `totals: keep`",
                        total->stats.last_line);
    return FDL_OK;
}

fdl_status fdl_csv_scan(const void *options, const fdl_file *file, fdl_index *index,
                        fdl_error *error)
{
    static const fdl_table_scanner scanner = {sizeof(piece_state), read_header, find_row,
                                              scan_rows,           join_piece,  finish_scan};
    csv_file self = {options};
    const fdl_status status =
        fdl_table_scan(&scanner, &self, self.options->settings, file, index, error);
    fdl_arena_free(&self.arena);
    return status;
}
