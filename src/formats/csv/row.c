#include "formats/csv/row.h"

#include "core/base.h"
#include "core/error.h"
#include "formats/text/table_stats.h"

/* Splits the row's `line`, and sets `*end` to how it ends. */
static inline fdl_status split_row(fdl_lines *lines, fdl_dialect dialect, fdl_arena *scratch,
                                   fdl_csv_row *row, fdl_row_end *end, fdl_error *error)
{
    fdl_line decoded = row->line;
    const fdl_status decoding = fdl_lines_decode(lines, &decoded, scratch, NULL);
    *end = fdl_csv_split(dialect, decoded.text, scratch, &row->cells);
    row->undecoded = decoding != FDL_OK;
    row->misquoted = *end != FDL_ROW_COMPLETE;
    return decoding == FDL_ERROR_SYSTEM || *end == FDL_ROW_OUT_OF_MEMORY ? fdl_fail_memory(error)
                                                                         : FDL_OK;
}

/* Reads from the first line of a row up to the line that ends the row, or up to the line that shows
 * that the row has no valid end. */
static fdl_status find_last_line(fdl_csv_reader *reader, fdl_line *line, fdl_row_end *end,
                                 fdl_error *error)
{
    const int64_t start = line->offset;
    while (*end == FDL_ROW_IN_QUOTES && line->number != reader->last_line &&
           reader->lines->next.offset - start <= FDL_MAX_FOREIGN_RECORD_SIZE) {
        FDL_TRY(fdl_lines_next(reader->lines, line, error));
        *end = fdl_csv_continue_quoted(reader->dialect, line->text);
    }
    return FDL_OK;
}

/* Extends a row that ends inside quotes with the following lines, if they close the quote. */
static fdl_status extend_quoted_row(fdl_csv_reader *reader, fdl_arena *scratch, fdl_csv_row *row,
                                    fdl_error *error)
{
    fdl_lines *lines = reader->lines;
    const fdl_line_position second = lines->next;
    fdl_line *whole = &row->line, last = row->line;
    fdl_row_end end = FDL_ROW_IN_QUOTES;
    const fdl_status status = find_last_line(reader, &last, &end, error);
    if (status != FDL_OK && status != FDL_END)
        return status;
    row->several_lines = end == FDL_ROW_COMPLETE;
    if (row->several_lines) {
        whole->text.size = (size_t)(last.offset - whole->offset) + last.text.size;
    } else {
        reader->unclosed_until = last.offset;
        lines->next = second;
    }
    /* Even a first line that stays alone is read again, since the search may have replaced it. */
    fdl_string bytes;
    FDL_TRY(fdl_lines_read(lines, whole->offset, whole->text.size, &bytes, error));
    whole->text.data = bytes.data;
    whole->is_ascii = fdl_is_ascii(whole->text);
    fdl_lines counted_already = *lines;
    return split_row(row->several_lines ? lines : &counted_already, reader->dialect, scratch, row,
                     &end, error);
}

fdl_status fdl_csv_next(fdl_csv_reader *reader, fdl_string *cells, fdl_arena *scratch,
                        fdl_csv_row *row, fdl_error *error)
{
    do {
        if (reader->lines->next.offset >= reader->end)
            return FDL_END;
        FDL_TRY(fdl_lines_next(reader->lines, &row->line, error));
    } while (fdl_trim(row->line.text).size == 0);
    row->cells = (fdl_csv_cells){cells, FDL_MAX_TABLE_COLUMNS};
    row->several_lines = false;
    fdl_row_end end = FDL_ROW_COMPLETE;
    FDL_TRY(split_row(reader->lines, reader->dialect, scratch, row, &end, error));
    const bool continues = end == FDL_ROW_IN_QUOTES && row->line.offset >= reader->unclosed_until;
    return continues ? extend_quoted_row(reader, scratch, row, error) : FDL_OK;
}

static int64_t count_stored(const fdl_csv_row *row)
{
    return FDL_MIN(row->cells.count, row->cells.capacity);
}

fdl_status fdl_csv_keep_cells(fdl_csv_row *row, fdl_arena *arena, fdl_error *error)
{
    const int64_t count = count_stored(row);
    size_t size = FDL_TEXT_PADDING;
    for (int64_t i = 0; i < count; i++)
        size += sizeof(fdl_string) + row->cells.at[i].size + 1;
    fdl_string *kept = fdl_arena_zeroed(arena, 1, size);
    if (!kept)
        return fdl_fail_memory(error);
    char *to = (char *)(kept + count);
    for (int64_t i = 0; i < count; to += kept[i++].size + 1) {
        const fdl_string cell = row->cells.at[i];
        kept[i] = (fdl_string){memcpy(to, cell.data, cell.size), cell.size};
    }
    row->cells.at = kept;
    return FDL_OK;
}

int64_t fdl_csv_count_filled(const fdl_csv_row *row)
{
    int64_t filled = row->cells.filled_unstored;
    for (int64_t i = 0; i < count_stored(row); i++)
        filled += row->cells.at[i].size > 0;
    return filled;
}

fdl_row_traits fdl_row_traits_of(const fdl_csv_row *row, fdl_dialect dialect)
{
    const fdl_string text = row->line.text;
    fdl_row_traits traits = 0;
    size_t start = 0; /* of the next cell, if nothing but quotes was dropped */
    for (const fdl_string *cell = row->cells.at; cell < row->cells.at + row->cells.count; cell++) {
        const size_t quoted = dialect.quotes && text.data[start] == '"';
        if (cell->data != text.data + start + quoted)
            return FDL_ROWS_ARE_IRREGULAR;
        traits |= (quoted ? FDL_ROWS_HAVE_QUOTED_CELL : 0) |
                  (memchr(cell->data, '"', cell->size) ? FDL_ROWS_HAVE_QUOTE_AS_TEXT : 0);
        start += cell->size + 2 * quoted + 1;
    }
    const char *end = text.data + text.size;
    return start == text.size + 1 && end[*end == '\r'] == '\n' ? traits : FDL_ROWS_ARE_IRREGULAR;
}
