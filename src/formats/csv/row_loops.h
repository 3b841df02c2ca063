/* Splits simple rows (see kernels.h), a block of 64 bytes at a time. In a *mask*, bit i stands for
 * byte i of the block. A *separator* is a delimiter outside quotes, or an LF.
 *
 * The including file defines KERNEL, KERNEL_INLINE, find_byte() and find_non_ascii(). */
#ifndef FDL_FORMATS_CSV_ROW_LOOPS_H
#define FDL_FORMATS_CSV_ROW_LOOPS_H

#include "formats/csv/kernels.h"

/* Writes the cell that ends at each separator, and moves `*start` to the cell after them. */
KERNEL_INLINE void write_cells(const char *at, uint64_t separators, bool is_wide,
                               const char **start, fdl_string *to);

/* `bits` are some of those in `among`. Returns them with the gaps between the latter closed. */
KERNEL_INLINE uint64_t pack_bits(uint64_t bits, uint64_t among);

#ifndef HAS_OWN_PACKING
KERNEL_INLINE void write_cells(const char *at, uint64_t separators, bool is_wide,
                               const char **start, fdl_string *to)
{
    for (; separators; separators &= separators - 1) {
        const char *end = at + __builtin_ctzll(separators);
        *to++ = (fdl_string){*start, (size_t)(end - *start)};
        *start = end + 1;
    }
}

KERNEL_INLINE uint64_t pack_bits(uint64_t bits, uint64_t among)
{
    uint64_t packed = 0;
    for (; bits; bits &= bits - 1)
        packed |= UINT64_C(1) << __builtin_popcountll(among & ~bits & (bits - 1));
    return packed;
}
#endif

/* Returns the line feeds whose lines have one of the marked bytes. Adding a mark to a run of ones
 * carries into the zero that ends the run. `*carry` goes from block to block. */
KERNEL_INLINE uint64_t find_marked_lines(uint64_t marks, uint64_t line_feeds, uint64_t *carry)
{
    const unsigned __int128 sum = (unsigned __int128)~line_feeds + marks + *carry;
    *carry = (uint64_t)(sum >> 64);
    return (uint64_t)sum & line_feeds;
}

/* What a block needs to know about the last byte of the block before it. Each is 0 or 1. */
typedef struct last_byte {
    uint64_t is_separator, is_blank, is_cr, is_in_quotes, is_closing_quote;
} last_byte;

typedef struct block_masks {
    uint64_t separators, line_feeds, crs, quotes;
    uint64_t odd; /* bytes that show that their row is not simple */
} block_masks;

/* Marks each opening quote and the bytes after it, up to but without the closing quote. */
KERNEL_INLINE uint64_t find_quoted(uint64_t quotes, uint64_t starts_in_quotes)
{
    for (int shift = 1; shift < 64; shift *= 2)
        quotes ^= quotes << shift;
    return quotes ^ -starts_in_quotes;
}

KERNEL_INLINE block_masks read_block(const char *at, fdl_dialect dialect, last_byte *last)
{
    const uint64_t delimiters = find_byte(at, dialect.delimiter);
    block_masks block = {.line_feeds = find_byte(at, '\n'),
                         .crs = find_byte(at, '\r'),
                         .quotes = dialect.quotes ? find_byte(at, '"') & ~delimiters : 0};
    const uint64_t blanks = (find_byte(at, ' ') | find_byte(at, '\t')) & ~delimiters;
    block.separators = delimiters | block.line_feeds;
    if (block.quotes | last->is_in_quotes | last->is_closing_quote) {
        const uint64_t quoted = find_quoted(block.quotes, last->is_in_quotes);
        const uint64_t closing = block.quotes & ~quoted;
        block.separators &= ~quoted;
        block.odd = (quoted & block.line_feeds) |
                    (quoted & block.quotes & ~(block.separators << 1 | last->is_separator)) |
                    ((closing << 1 | last->is_closing_quote) & ~(block.separators | block.crs));
        last->is_in_quotes = quoted >> 63;
        last->is_closing_quote = closing >> 63;
    }
    block.odd |= ((block.separators << 1 | last->is_separator) & blanks) |
                 ((blanks << 1 | last->is_blank) & (block.separators | block.crs)) |
                 ((block.crs << 1 | last->is_cr) & ~block.line_feeds);
    last->is_separator = block.separators >> 63;
    last->is_blank = blanks >> 63;
    last->is_cr = block.crs >> 63;
    return block;
}

KERNEL void split_simple_rows(fdl_dialect dialect, fdl_string text, fdl_simple_rows *rows)
{
    const int64_t width = rows->width, max_count = rows->max_count;
    uint64_t every_row = 0; /* a bit for one cell of each row */
    for (int64_t cell = 0; cell < 64; cell += width)
        every_row |= UINT64_C(1) << cell;
    int64_t count = 0, cells_before_last = width - 1;
    uint64_t quotes = 0, crs = 0, odd = 0, has_non_ascii = 0, non_ascii_rows = 0, carry = 0;
    last_byte last = {.is_separator = 1};
    fdl_string *to = rows->cells;
    const char *start = text.data, *end = text.data + text.size;
    for (const char *at = text.data; !odd && count < max_count && at < end; at += 64) {
        block_masks block = read_block(at, dialect, &last);
        odd = block.odd | (end - at < 64 ? ~fdl_low_bits((size_t)(end - at)) : 0);
        const uint64_t before_odd = ~odd & (odd - 1);
        block.separators &= before_odd;
        block.line_feeds &= before_odd;
        quotes |= block.quotes;
        crs |= block.crs;
        const uint64_t marks = find_non_ascii(at);
        if ((has_non_ascii |= marks))
            non_ascii_rows |=
                pack_bits(find_marked_lines(marks, block.line_feeds, &carry), block.line_feeds)
                << count;

        const int64_t cells = __builtin_popcountll(block.separators);
        write_cells(at, block.separators, width > 8, &start, to);
        uint64_t last_cells = pack_bits(block.line_feeds, block.separators);
        const uint64_t expected = cells_before_last < 64 ? every_row << cells_before_last : 0;
        const uint64_t wrong = (last_cells ^ expected) & (cells < 64 ? fdl_low_bits(cells) : ~0ULL);
        last_cells &= ~wrong & (wrong - 1);
        odd |= wrong;
        to += cells;
        count += __builtin_popcountll(last_cells);
        cells_before_last += __builtin_popcountll(last_cells) * width - cells;
    }
    rows->count = count < max_count ? count : max_count;
    rows->has_quotes = quotes != 0;
    rows->has_cr = crs != 0;
    rows->non_ascii = non_ascii_rows & fdl_first_rows(rows->count);
}

#endif
