#include "formats/csv/quotes.h"

#include <inttypes.h>

#include "core/base.h"
#include "core/error.h"

/* How many cells the first and last lines of a multi-line row would have if quotes were plain
 * text. */
typedef struct outer_lines {
    int64_t first, last;
    bool hides_delimiters;
} outer_lines;

static outer_lines count_outer_lines(const fdl_csv_row *row, char delimiter)
{
    outer_lines counts = {0};
    for (int64_t i = 0; i < FDL_MIN(row->cells.count, FDL_MAX_TABLE_COLUMNS); i++) {
        counts.last++;
        for (size_t at = 0; at < row->cells.at[i].size; at++) {
            const char c = row->cells.at[i].data[at];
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

/* In a file with one column, every line could be a row. Only the file's name, or a quote that is
 * escaped as `""`, shows that the writer used quoting. */
static void add_one_column_evidence(fdl_quote_evidence *evidence, const fdl_csv_row *row,
                                    const fdl_csv_options *options)
{
    const fdl_string cell = row->cells.at[0];
    if (options->named_delimiter == ',' || options->delimiter == ',' ||
        memchr(cell.data, '"', strnlen(cell.data, cell.size)))
        evidence->quoting_proven = true;
    else if (evidence->first_ambiguous == 0)
        evidence->first_ambiguous = row->line.number;
}

/* Commas and semicolons are common in text, so any program that uses them as delimiters also uses
 * quoting. */
static void add_evidence(fdl_quote_evidence *evidence, const fdl_csv_row *row,
                         const fdl_csv_layout *layout)
{
    const char delimiter = layout->dialect.delimiter;
    const outer_lines counts = count_outer_lines(row, delimiter);
    if (delimiter == ',' || delimiter == ';' ||
        (!counts.hides_delimiters && row->cells.count == layout->width))
        evidence->quoting_proven = true;
    else if (evidence->first_ambiguous == 0 && counts.first == layout->width &&
             counts.last == layout->width)
        evidence->first_ambiguous = row->line.number;
}

void fdl_quote_evidence_add(fdl_quote_evidence *evidence, const fdl_csv_row *row,
                            const fdl_csv_layout *layout, const fdl_csv_options *options)
{
    if (!evidence->quoting_proven && layout->width == 1)
        add_one_column_evidence(evidence, row, options);
    else if (!evidence->quoting_proven)
        add_evidence(evidence, row, layout);
}

fdl_status fdl_quote_evidence_check(fdl_quote_evidence evidence, fdl_error *error)
{
    if (evidence.quoting_proven || evidence.first_ambiguous == 0)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "line %" PRId64 " opens a quote that encloses what look like further rows; "
                    "give `quotes: false` if they are, or `quotes: true`",
                    evidence.first_ambiguous);
}
