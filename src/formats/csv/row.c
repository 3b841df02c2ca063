#include "formats/csv/row.h"

#include <csv.h>
#include <inttypes.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "formats/text/table_stats.h"

#define QUOTE_ADVICE                                                                            \
    "within quotes, write a quote as \"\"; if quotes mean nothing in this file, give `quotes: " \
    "false`"

enum {
    NO_QUOTE = 0xff, /* this byte never occurs in UTF-8 */
    BUFFER_STEP = 64 << 10,
};

typedef struct splitter {
    struct csv_parser parser;
    fdl_csv_row *row; /* NULL when only searching for the row's end */
    char *text;       /* where the next cell goes */
    bool ended;
} splitter;

static void start_parser(splitter *self, fdl_dialect dialect)
{
    csv_init(&self->parser, CSV_STRICT);
    csv_set_delim(&self->parser, (unsigned char)dialect.delimiter);
    csv_set_quote(&self->parser, dialect.quotes ? CSV_QUOTE : NO_QUOTE);
}

static void add_cell(void *bytes, size_t size, void *context)
{
    splitter *self = context;
    fdl_csv_row *row = self->row;
    if (!row)
        return;
    if (row->count < FDL_MAX_TABLE_COLUMNS) {
        row->cells[row->count] = (fdl_string){self->text, size};
        self->text = mempcpy(self->text, bytes, size);
        *self->text++ = '\0';
    }
    row->count++;
    row->filled += size > 0;
    row->used = size > 0 ? row->count : row->used;
}

static void end_row(int terminator, void *context)
{
    ((splitter *)context)->ended = true;
}

/* Strict mode is the only one in which libcsv stops at text after a closing quote, which would
 * swallow the next cells. It also stops at a quote inside an unquoted cell. That quote is harmless,
 * so it is fed with strict mode turned off. */
static fdl_status feed(splitter *self, fdl_string text)
{
    struct csv_parser *parser = &self->parser;
    for (size_t done = 0;; done++) {
        done += csv_parse(parser, text.data + done, text.size - done, add_cell, end_row, self);
        if (done == text.size)
            return FDL_OK;
        if (csv_error(parser) != CSV_EPARSE)
            return FDL_ERROR_SYSTEM;
        if (parser->quoted)
            return FDL_ERROR_DATA;
        csv_set_opts(parser, 0);
        csv_parse(parser, text.data + done, 1, add_cell, end_row, self);
        csv_set_opts(parser, CSV_STRICT);
    }
}

static fdl_status feed_line(splitter *self, fdl_string text)
{
    FDL_TRY(feed(self, text));
    return feed(self, (fdl_string){"\n", 1});
}

fdl_status fdl_csv_split(fdl_dialect dialect, fdl_string text, fdl_arena *scratch, fdl_csv_row *row,
                         fdl_error *error)
{
    /* The parser gets a buffer that is large enough for any cell, so it allocates nothing. */
    const size_t capacity = text.size + 2, max_cells = FDL_MIN(capacity, FDL_MAX_TABLE_COLUMNS);
    *row = (fdl_csv_row){fdl_arena_alloc(scratch, max_cells * sizeof(fdl_string) + 2 * capacity)};
    if (!row->cells)
        return fdl_fail_memory(error);
    splitter self = {.row = row, .text = (char *)(row->cells + max_cells)};
    start_parser(&self, dialect);
    self.parser.entry_buf = (unsigned char *)self.text + capacity;
    self.parser.entry_size = capacity;

    if (feed_line(&self, text) != FDL_OK)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "its cell %" PRId64 " goes on after the closing quote; " QUOTE_ADVICE,
                        row->count + 1);
    row->open = self.parser.quoted;
    if (row->open)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "its cell %" PRId64 " opens a quote that is not closed; " QUOTE_ADVICE,
                        row->count + 1);
    return FDL_OK;
}

fdl_status fdl_csv_check_width(const fdl_csv_row *row, int64_t width, fdl_error *error)
{
    if (row->count >= width && row->used <= width)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "it has %" PRId64 " cell%s, but the table has %" PRId64 " column%s%s",
                    row->count, row->count == 1 ? "" : "s", width, width == 1 ? "" : "s",
                    row->count > width ? "; put quotes around a cell that holds the delimiter"
                                       : "");
}

static fdl_status split_line(fdl_csv_reader *reader, fdl_line line, fdl_arena *scratch,
                             fdl_csv_row *row, fdl_error *error)
{
    fdl_line decoded = line;
    const fdl_status decoding = fdl_lines_decode(reader->lines, &decoded, scratch, NULL);
    const fdl_status status = fdl_csv_split(reader->dialect, decoded.text, scratch, row, NULL);
    row->line = line;
    row->undecoded = decoding != FDL_OK;
    row->misquoted = status != FDL_OK;
    return decoding == FDL_ERROR_SYSTEM || status == FDL_ERROR_SYSTEM ? fdl_fail_memory(error)
                                                                      : FDL_OK;
}

/* Reads from the first line of a row up to the line that ends the row, or up to the line that shows
 * that the row has no valid end. */
static fdl_status find_last_line(fdl_csv_reader *reader, splitter *search, fdl_line *line,
                                 fdl_error *error)
{
    const int64_t start = line->offset;
    for (;;) {
        const fdl_status status = feed_line(search, line->text);
        if (status == FDL_ERROR_SYSTEM)
            return fdl_fail_memory(error);
        search->parser.entry_pos = 0; /* discard the text, which could be all of a huge file */
        if (status != FDL_OK || search->ended || line->number == reader->last_line ||
            reader->lines->next.offset - start > FDL_MAX_FOREIGN_RECORD_SIZE)
            return FDL_OK;
        FDL_TRY(fdl_lines_next(reader->lines, line, error));
    }
}

/* Extends a row that ends inside quotes with the following lines, if they close the quote. */
static fdl_status extend_quoted_row(fdl_csv_reader *reader, fdl_arena *scratch, fdl_csv_row *row,
                                    fdl_error *error)
{
    fdl_lines *lines = reader->lines;
    const fdl_line_position second = lines->next;
    fdl_line whole = row->line, last = row->line;
    splitter search = {0};
    start_parser(&search, reader->dialect);
    csv_set_blk_size(&search.parser, BUFFER_STEP);
    const fdl_status status = find_last_line(reader, &search, &last, error);
    csv_free(&search.parser);
    if (status != FDL_OK && status != FDL_END)
        return status;
    if (!search.ended) {
        reader->unclosed_until = last.number;
        lines->next = second;
        return FDL_OK;
    }
    whole.text.size = (size_t)(last.offset - whole.offset) + last.text.size;
    FDL_TRY(fdl_scan_buffer_read(&lines->scan_buffer, whole.offset, whole.text.size,
                                 &whole.text.data, error));
    FDL_TRY(split_line(reader, whole, scratch, row, error));
    row->several_lines = true;
    return FDL_OK;
}

fdl_status fdl_csv_next(fdl_csv_reader *reader, fdl_arena *scratch, fdl_csv_row *row,
                        fdl_error *error)
{
    fdl_line line;
    do
        FDL_TRY(fdl_lines_next(reader->lines, &line, error));
    while (fdl_trim(line.text).size == 0);
    FDL_TRY(split_line(reader, line, scratch, row, error));
    const bool continues =
        row->open && reader->dialect.quotes && line.number >= reader->unclosed_until;
    return continues ? extend_quoted_row(reader, scratch, row, error) : FDL_OK;
}
