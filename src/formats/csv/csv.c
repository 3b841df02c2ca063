#include "formats/csv/csv.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/base.h"
#include "core/error.h"
#include "formats/csv/layout.h"
#include "formats/text/table_stats.h"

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

/* A totals row has a word such as "Total", with nothing before it and only numbers after it. */
static bool is_totals_row(const fdl_csv_row *row, fdl_decimal decimal)
{
    static const char *const words[] = {"total", "totals", "total:", "grand total", "sum"};
    const fdl_string *cell = row->cells;
    const fdl_string *end = cell + FDL_MIN(row->used, FDL_MAX_TABLE_COLUMNS);
    while (cell < end && cell->size == 0)
        cell++;
    bool found = false;
    for (size_t i = 0; cell < end && i < FDL_LENGTH(words); i++)
        found |= cell->size == strlen(words[i]) && strcasecmp(cell->data, words[i]) == 0;
    while (found && ++cell < end)
        found = cell->size == 0 || fdl_cell_is_number(fdl_cell_kind_of(*cell, decimal));
    return found && row->filled > 1;
}

/* How many cells the first and last lines of a multi-line row would have if quotes were plain
 * text. */
typedef struct outer_lines {
    int64_t first, last;
    bool hides_delimiters;
} outer_lines;

static outer_lines count_outer_lines(const fdl_csv_row *row, char delimiter)
{
    outer_lines counts = {0};
    for (int64_t i = 0; i < FDL_MIN(row->count, FDL_MAX_TABLE_COLUMNS); i++) {
        counts.last++;
        for (size_t at = 0; at < row->cells[i].size; at++) {
            const char c = row->cells[i].data[at];
            counts.hides_delimiters |= c == delimiter;
            counts.last += c == delimiter;
            if (c == '\n' || c == '\r') {
                counts.first = counts.first > 0 ? counts.first : counts.last;
                counts.last = 1;
            }
        }
    }
    return counts;
}

/* Many TSV files are written without any quoting rules. If one cell begins with a quote and a later
 * cell ends with a quote, they parse as a single cell that swallows the rows between them. This
 * struct collects evidence of whether a file's quotes really enclose cells. */
typedef struct quote_evidence {
    int64_t first_ambiguous; /* a line number, or 0 */
    bool quoting_proven;     /* some multi-line row makes sense only if quotes enclose cells */
} quote_evidence;

/* In a file with one column, every line could be a row. Only the file's name, or a quote that is
 * escaped as `""`, shows that the writer used quoting. */
static void add_one_column_quote_evidence(quote_evidence *evidence, const fdl_csv_row *row,
                                          const fdl_csv_options *options)
{
    if (options->named_csv || options->delimiter == ',' || strchr(row->cells[0].data, '"'))
        evidence->quoting_proven = true;
    else if (evidence->first_ambiguous == 0)
        evidence->first_ambiguous = row->line.number;
}

/* Commas and semicolons are common in text, so any program that uses them as delimiters also uses
 * quoting. */
static void add_quote_evidence(quote_evidence *evidence, const fdl_csv_row *row,
                               const fdl_csv_layout *layout)
{
    const char delimiter = layout->dialect.delimiter;
    const outer_lines counts = count_outer_lines(row, delimiter);
    if (delimiter == ',' || delimiter == ';' ||
        (!counts.hides_delimiters && row->count == layout->width))
        evidence->quoting_proven = true;
    else if (evidence->first_ambiguous == 0 && counts.first == layout->width &&
             counts.last == layout->width)
        evidence->first_ambiguous = row->line.number;
}

static fdl_status check_quote_evidence(quote_evidence evidence, fdl_error *error)
{
    if (evidence.quoting_proven || evidence.first_ambiguous == 0)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "line %" PRId64 " opens a quote that encloses what look like further rows; "
                    "give `quotes: false` if they are, or `quotes: true`",
                    evidence.first_ambiguous);
}

static void count_cells(fdl_table_stats *stats, const fdl_csv_row *row, fdl_decimal decimal)
{
    for (int64_t i = 0; i < stats->summary.column_count; i++) {
        fdl_column_stats *column = fdl_table_stats_column(stats, i);
        const fdl_string cell = row->cells[i];
        column->rows += cell.size > 0;
        /* One word makes a column text. After that only the share of numbers matters, so a cell
         * that cannot start a number need not be parsed. */
        const bool known_text = column->cells[FDL_CELL_TEXT] > 0 && cell.data[0] > '9';
        fdl_column_stats_add_cell(column,
                                  known_text ? FDL_CELL_TEXT : fdl_cell_kind_of(cell, decimal),
                                  cell, row->line.number);
    }
}

static fdl_status scan_rows(const fdl_csv_options *options, const fdl_csv_layout *layout,
                            fdl_lines *lines, fdl_table_stats *stats, fdl_arena *scratch,
                            fdl_index *index, fdl_error *error)
{
    fdl_csv_reader reader = {lines, layout->dialect};
    fdl_csv_row row;
    fdl_status status = FDL_OK;
    bool totals = false;
    quote_evidence quotes = {.quoting_proven = options->quotes == FDL_QUOTES_ENCLOSE};
    for (; (status = fdl_csv_next(&reader, scratch, &row, error)) == FDL_OK;
         fdl_arena_reset(scratch)) {
        const bool empty =
            row.filled == 0 && !row.misquoted && (layout->width > 1 || row.count > 1);
        if (empty || fdl_csv_repeats_header(layout, &row))
            continue;
        if (row.several_lines && layout->width == 1)
            add_one_column_quote_evidence(&quotes, &row, options);
        else if (row.several_lines)
            add_quote_evidence(&quotes, &row, layout);
        totals = options->totals != FDL_TOTALS_KEEP && is_totals_row(&row, options->decimal);
        if (totals && options->totals == FDL_TOTALS_SKIP)
            continue;
        const bool valid = !row.misquoted && !row.undecoded &&
                           fdl_csv_check_width(&row, layout->width, NULL) == FDL_OK;
        if (valid)
            count_cells(stats, &row, options->decimal);
        FDL_TRY(fdl_table_stats_add_row(stats, index, &row.line, valid, error));
    }
    if (status == FDL_END)
        FDL_TRY(check_quote_evidence(quotes, error));
    if (status == FDL_END && totals && options->totals == FDL_TOTALS_REFUSE)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "line %" PRId64 ", the last, looks like a row of totals; give `totals: "
                        "skip` or `totals: keep`",
                        stats->last_line);
    return status;
}

static fdl_status scan_table(const void *context, fdl_lines *lines, fdl_table_stats *stats,
                             fdl_arena *scratch, fdl_index *index, fdl_error *error)
{
    const fdl_csv_options *options = context;
    fdl_csv_layout layout = {0};
    fdl_arena arena = {0};
    lines->cr_ends_line = true;
    fdl_status status = fdl_csv_find_layout(options, lines, &arena, &layout, error);
    lines->decoded = lines->undecoded = 0;
    stats->summary.delimiter = (unsigned char)layout.dialect.delimiter;

    if (status == FDL_OK)
        status = add_columns(&options->names, &layout, stats, error);
    if (status == FDL_OK)
        status = scan_rows(options, &layout, lines, stats, scratch, index, error);
    fdl_arena_free(&arena);
    return status;
}

fdl_status fdl_csv_scan(const void *options, const fdl_file *file, fdl_index *index,
                        fdl_error *error)
{
    return fdl_table_scan(scan_table, options, file, ((const fdl_csv_options *)options)->encoding,
                          index, error);
}
