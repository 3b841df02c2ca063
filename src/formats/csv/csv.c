#include "formats/csv/csv.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/base.h"
#include "core/error.h"
#include "formats/csv/layout.h"
#include "formats/text/survey.h"

static fdl_status add_columns(const fdl_list *names, const fdl_csv_layout *layout,
                              fdl_survey *survey, fdl_error *error)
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
        int64_t number = fdl_survey_find(survey, name);
        if (number >= 0)
            return fdl_fail(error, FDL_ERROR_DATA,
                            "columns %" PRId64 " and %" PRId64
                            " are both named '%.*s'; rename one, "
                            "or give `names` and `header_line`",
                            number + 1, i + 1, fdl_cell_shown(name), name.data);
        FDL_TRY(fdl_survey_add_column(survey, name, &number, error));
    }
    return FDL_OK;
}

/* A word such as "Total", with nothing before it and only numbers after. */
static bool holds_totals(const fdl_csv_row *row, fdl_decimal decimal)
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

/* The cells that a row's first and last lines would have if quotes were text. */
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

/* Much TSV is written with no regard for quotes. A cell that begins with one and a later cell that
 * ends with one then look like a single cell, which hides the rows between them. */
typedef struct quote_evidence {
    int64_t first_doubtful; /* line */
    bool meant;             /* some row of several lines can be read in no other way */
} quote_evidence;

/* In a file of one column, every line could be a row. Only the file's name, or a quote that is
 * written as `""`, shows that its writer knew of quotes. */
static void weigh_quotes_of_one_column(quote_evidence *evidence, const fdl_csv_row *row,
                                       const fdl_csv_options *options)
{
    if (options->named_csv || options->delimiter == ',' || strchr(row->cells[0].data, '"'))
        evidence->meant = true;
    else if (evidence->first_doubtful == 0)
        evidence->first_doubtful = row->line.number;
}

/* Text is full of commas and semicolons, so whatever writes such files knows of quotes. */
static void weigh_quotes(quote_evidence *evidence, const fdl_csv_row *row,
                         const fdl_csv_layout *layout)
{
    const char delimiter = layout->dialect.delimiter;
    const outer_lines counts = count_outer_lines(row, delimiter);
    if (delimiter == ',' || delimiter == ';' ||
        (!counts.hides_delimiters && row->count == layout->width))
        evidence->meant = true;
    else if (evidence->first_doubtful == 0 && counts.first == layout->width &&
             counts.last == layout->width)
        evidence->first_doubtful = row->line.number;
}

static fdl_status judge_quotes(quote_evidence evidence, fdl_error *error)
{
    if (evidence.meant || evidence.first_doubtful == 0)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "line %" PRId64 " opens a quote that encloses what look like further rows; "
                    "give `quotes: false` if they are, or `quotes: true`",
                    evidence.first_doubtful);
}

static void survey_cells(fdl_survey *survey, const fdl_csv_row *row, fdl_decimal decimal)
{
    for (int64_t i = 0; i < survey->facts.finding_count; i++) {
        fdl_finding *finding = fdl_survey_column(survey, i);
        const fdl_string cell = row->cells[i];
        finding->rows += cell.size > 0;
        /* One word makes a column text, so nothing but the share of numbers is left to learn. */
        const bool settled = finding->cells[FDL_CELL_TEXT] > 0 && cell.data[0] > '9';
        fdl_finding_add_cell(finding, settled ? FDL_CELL_TEXT : fdl_cell_kind_of(cell, decimal),
                             cell, row->line.number);
    }
}

static fdl_status survey_rows(const fdl_csv_options *options, const fdl_csv_layout *layout,
                              fdl_lines *lines, fdl_survey *survey, fdl_arena *scratch,
                              fdl_index *index, fdl_error *error)
{
    fdl_csv_reader reader = {lines, layout->dialect};
    fdl_csv_row row;
    fdl_status status = FDL_OK;
    bool totals = false;
    quote_evidence quotes = {.meant = options->quotes == FDL_QUOTES_ENCLOSE};
    for (; (status = fdl_csv_next(&reader, scratch, &row, error)) == FDL_OK;
         fdl_arena_reset(scratch)) {
        const bool empty =
            row.filled == 0 && !row.misquoted && (layout->width > 1 || row.count > 1);
        if (empty || fdl_csv_repeats_header(layout, &row))
            continue;
        if (row.several_lines && layout->width == 1)
            weigh_quotes_of_one_column(&quotes, &row, options);
        else if (row.several_lines)
            weigh_quotes(&quotes, &row, layout);
        totals = options->totals != FDL_TOTALS_KEEP && holds_totals(&row, options->decimal);
        if (totals && options->totals == FDL_TOTALS_SKIP)
            continue;
        const bool sound = !row.misquoted && !row.undecoded &&
                           fdl_csv_check_width(&row, layout->width, NULL) == FDL_OK;
        if (sound)
            survey_cells(survey, &row, options->decimal);
        FDL_TRY(fdl_survey_add_row(survey, index, &row.line, sound, error));
    }
    if (status == FDL_END)
        FDL_TRY(judge_quotes(quotes, error));
    if (status == FDL_END && totals && options->totals == FDL_TOTALS_REFUSE)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "line %" PRId64 ", the last, looks like a row of totals; give `totals: "
                        "skip` or `totals: keep`",
                        survey->last_line);
    return status;
}

static fdl_status survey_table(const void *context, fdl_lines *lines, fdl_survey *survey,
                               fdl_arena *scratch, fdl_index *index, fdl_error *error)
{
    const fdl_csv_options *options = context;
    fdl_csv_layout layout = {0};
    fdl_arena arena = {0};
    lines->lone_returns = true;
    fdl_status status = fdl_csv_find_layout(options, lines, &arena, &layout, error);
    lines->accented = lines->undecoded = 0;
    survey->facts.delimiter = (unsigned char)layout.dialect.delimiter;

    if (status == FDL_OK)
        status = add_columns(&options->names, &layout, survey, error);
    if (status == FDL_OK)
        status = survey_rows(options, &layout, lines, survey, scratch, index, error);
    fdl_arena_free(&arena);
    return status;
}

fdl_status fdl_csv_scan(const void *options, const fdl_file *file, fdl_index *index,
                        fdl_error *error)
{
    return fdl_survey_scan(survey_table, options, file,
                           ((const fdl_csv_options *)options)->encoding, index, error);
}
