#include "formats/csv/split.h"

#include <inttypes.h>

#include "core/error.h"

#define QUOTE_ADVICE                                                                            \
    "within quotes, write a quote as \"\"; if quotes mean nothing in this file, give `quotes: " \
    "false`"

enum {
    SPACE = 1,
    TAB = 2,
    QUOTE = 4,
    BLOCK = 64,
};

static inline unsigned class_of(char byte)
{
    static const uint8_t classes[256] = {[' '] = SPACE, ['\t'] = TAB, ['"'] = QUOTE};
    return classes[(unsigned char)byte];
}

/* Finds a row's delimiters a block at a time. The row's end counts as one. */
typedef struct delimiter_search {
    const char *block, *end;
    uint64_t found; /* a bit for each delimiter in the block that has not been passed */
    char delimiter;
} delimiter_search;

FDL_ALWAYS_INLINE void search_block(delimiter_search *search, const char *block)
{
    const size_t left = (size_t)(search->end - block);
    search->block = block;
    search->found = fdl_bytes_find(block, search->delimiter) | (uint64_t)(left < BLOCK)
                                                                   << left % BLOCK;
}

FDL_ALWAYS_INLINE const char *next_delimiter(delimiter_search *search)
{
    while (search->found == 0)
        search_block(search, search->block + BLOCK);
    const char *next = search->block + __builtin_ctzll(search->found);
    search->found &= search->found - 1;
    return next;
}

FDL_ALWAYS_INLINE void skip_to(delimiter_search *search, const char *at)
{
    if (at - search->block < BLOCK)
        search->found &= ~fdl_low_bits((size_t)(at - search->block));
    else
        search_block(search, at);
}

/* Returns the first quote that is not doubled, or NULL. */
FDL_ALWAYS_INLINE const char *find_closing_quote(const char *at, const char *end, bool *has_escapes)
{
    while (at < end) {
        const uint64_t quotes = fdl_bytes_find(at, '"');
        if (quotes == 0) {
            at += BLOCK;
            continue;
        }
        at += __builtin_ctzll(quotes);
        if (at + 1 >= end || at[1] != '"')
            return at < end ? at : NULL;
        *has_escapes = true;
        at += 2;
    }
    return NULL;
}

/* Its data is NULL when out of memory. */
static fdl_string unescape(fdl_string cell, fdl_arena *scratch)
{
    char *copy = fdl_arena_alloc(scratch, cell.size + FDL_TEXT_PADDING), *to = copy;
    if (!copy)
        return (fdl_string){0};
    const char *from = cell.data, *end = from + cell.size;
    for (const char *quote = NULL; (quote = memchr(from, '"', (size_t)(end - from)));
         from = quote + 2)
        to = mempcpy(to, from, (size_t)(quote + 1 - from));
    to = mempcpy(to, from, (size_t)(end - from));
    memset(to, 0, FDL_TEXT_PADDING);
    return (fdl_string){copy, (size_t)(to - copy)};
}

FDL_ALWAYS_INLINE const char *skip_blanks(const char *at, const char *end, unsigned blanks)
{
    while (class_of(*at) & blanks && at < end)
        at++;
    return at;
}

/* Reads a cell from just after its opening quote, and sets `*stop` to the delimiter after it.
 * Without `scratch`, escaped quotes stay as they are. */
FDL_ALWAYS_INLINE fdl_row_end read_quoted(delimiter_search *search, const char *at, unsigned blanks,
                                          fdl_arena *scratch, fdl_string *cell, const char **stop)
{
    bool has_escapes = false;
    const char *closing = find_closing_quote(at, search->end, &has_escapes);
    if (!closing)
        return FDL_ROW_IN_QUOTES;
    *stop = skip_blanks(closing + 1, search->end, blanks);
    if (*stop < search->end && **stop != search->delimiter)
        return FDL_ROW_TEXT_AFTER_QUOTE;
    if (*stop < search->end)
        skip_to(search, *stop + 1);
    *cell = (fdl_string){at, (size_t)(closing - at)};
    if (has_escapes && scratch)
        *cell = unescape(*cell, scratch);
    return cell->data ? FDL_ROW_COMPLETE : FDL_ROW_OUT_OF_MEMORY;
}

FDL_ALWAYS_INLINE fdl_string trim_end(const char *at, const char *stop, unsigned blanks)
{
    size_t size = (size_t)(stop - at);
    while (__builtin_expect(class_of(at[size - (size > 0)]) & blanks, 0) && size > 0)
        size--;
    return (fdl_string){at, size};
}

FDL_ALWAYS_INLINE fdl_row_end split(fdl_dialect dialect, fdl_string text, bool in_quotes,
                                    fdl_arena *scratch, fdl_csv_cells *cells)
{
    const unsigned blanks = (SPACE | TAB) & ~class_of(dialect.delimiter);
    const unsigned quote = dialect.quotes ? QUOTE & ~class_of(dialect.delimiter) : 0;
    const char *at = text.data, *stop = NULL;
    fdl_string *const first = cells->at, *const full = first + cells->capacity, *to = first;
    delimiter_search search = {.end = at + text.size, .delimiter = dialect.delimiter};
    search_block(&search, at);
    fdl_row_end end = FDL_ROW_COMPLETE;
    cells->count = cells->used = cells->filled_unstored = 0;
    for (; stop != search.end; at = stop + 1, in_quotes = false) {
        fdl_string cell;
        if (!in_quotes && __builtin_expect(class_of(*at) & (blanks | quote), 0)) {
            at = skip_blanks(at, search.end, blanks);
            in_quotes = at < search.end && class_of(*at) & quote;
            at += in_quotes;
        }
        if (!in_quotes)
            cell = trim_end(at, stop = next_delimiter(&search), blanks);
        else if ((end = read_quoted(&search, at, blanks, scratch, &cell, &stop)))
            break;
        if (__builtin_expect(to < full, true)) {
            *to++ = cell;
            continue;
        }
        cells->count++;
        cells->filled_unstored += cell.size > 0;
        cells->used = cell.size > 0 ? cells->capacity + cells->count : cells->used;
    }
    cells->count += to - first;
    if (cells->used == 0) {
        while (to > first && to[-1].size == 0)
            to--;
        cells->used = to - first;
    }
    if (cells->used == 0 && skip_blanks(text.data, search.end, blanks) == search.end)
        cells->count = 0;
    return end;
}

fdl_row_end fdl_csv_split(fdl_dialect dialect, fdl_string text, fdl_arena *scratch,
                          fdl_csv_cells *cells)
{
    return split(dialect, text, false, scratch, cells);
}

fdl_row_end fdl_csv_continue_quoted(fdl_dialect dialect, fdl_string line)
{
    fdl_string none;
    return split(dialect, line, true, NULL, &(fdl_csv_cells){&none});
}

fdl_status fdl_csv_fail_row(fdl_row_end end, const fdl_csv_cells *cells, int64_t width,
                            fdl_error *error)
{
    const int64_t count = cells->count;
    if (end == FDL_ROW_OUT_OF_MEMORY)
        return fdl_fail_memory(error);
    if (end != FDL_ROW_COMPLETE)
        return fdl_fail(error, FDL_ERROR_DATA, "its cell %" PRId64 " %s; " QUOTE_ADVICE, count + 1,
                        end == FDL_ROW_IN_QUOTES ? "opens a quote that is not closed"
                                                 : "goes on after the closing quote");
    return fdl_fail(error, FDL_ERROR_DATA,
                    "it has %" PRId64 " cell%s, but the table has %" PRId64 " column%s%s", count,
                    count == 1 ? "" : "s", width, width == 1 ? "" : "s",
                    count > width ? "; put quotes around a cell that holds the delimiter" : "");
}
