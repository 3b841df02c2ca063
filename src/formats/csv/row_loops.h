/* Splits simple rows (see kernels.h), a block of 64 bytes at a time. In a *mask*, bit i stands for
 * byte i of the block. A *separator* is a delimiter outside quotes, or an LF.
 *
 * The including file defines KERNEL, KERNEL_INLINE, find_byte() and find_non_ascii(). */
#ifndef FDL_FORMATS_CSV_ROW_LOOPS_H
#define FDL_FORMATS_CSV_ROW_LOOPS_H

#include "core/base.h"
#include "formats/csv/kernels.h"
#include "formats/records/format.h"

enum {
    MAX_WAITING = 1024,
    PLACES_SIZE = 1 + MAX_WAITING + 2 * 64,
};

/* Writes `offset` plus the place of each bit of the mask. It may write up to 64 numbers. */
KERNEL_INLINE void write_places(uint64_t mask, int32_t offset, bool is_wide, int32_t *to);

/* Writes `count` cells, each of which lies between two of the places. It may write 7 more. */
KERNEL_INLINE void write_cells(const char *text, const int32_t *places, int64_t count,
                               fdl_string *to);

/* `bits` are some of those in `among`. Returns them with the gaps between the latter closed. */
KERNEL_INLINE uint64_t pack_bits(uint64_t bits, uint64_t among);

#ifndef HAS_OWN_PACKING
/* It writes several at a time, so that most blocks of a table need the same number of rounds. */
KERNEL_INLINE void write_places(uint64_t mask, int32_t offset, bool is_wide, int32_t *to)
{
    for (int rounds = is_wide ? 3 : 1; rounds > 0 || mask; rounds--) {
        for (int i = 0; i < 4; i++, mask &= mask - 1)
            *to++ = offset + __builtin_ctzll(mask | UINT64_C(1) << 63);
    }
}

KERNEL_INLINE void write_cells(const char *text, const int32_t *places, int64_t count,
                               fdl_string *to)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = (fdl_string){text + (places[i] + 1), (size_t)(places[i + 1] - places[i] - 1)};
}

KERNEL_INLINE uint64_t pack_bits(uint64_t bits, uint64_t among)
{
    uint64_t packed = 0;
    for (; bits; bits &= bits - 1)
        packed |= UINT64_C(1) << __builtin_popcountll(among & ~bits & (bits - 1));
    return packed;
}
#endif

/* Collects the places of separators, so that many cells are written at once. */
typedef struct cell_writer {
    const char *text;
    fdl_string *to;
    int32_t *places; /* of the separator before the next cell, and of those that are waiting */
    int64_t waiting;
} cell_writer;

KERNEL_INLINE void flush_cells(cell_writer *writer)
{
    write_cells(writer->text, writer->places, writer->waiting, writer->to);
    writer->places[0] = writer->places[writer->waiting];
    writer->to += writer->waiting;
    writer->waiting = 0;
}

KERNEL_INLINE void add_cells(cell_writer *writer, uint64_t separators, int32_t at, int64_t width)
{
    write_places(separators, at, width > 8, writer->places + 1 + writer->waiting);
    if (__builtin_expect((writer->waiting += __builtin_popcountll(separators)) > MAX_WAITING,
                         false))
        flush_cells(writer);
}

/* Returns the line feeds whose lines have one of the marked bytes. Adding a mark to a run of ones
 * carries into the zero that ends the run. `*carry` goes from block to block. */
KERNEL_INLINE uint64_t find_marked_lines(uint64_t marks, uint64_t line_feeds, uint64_t *carry)
{
    /* A mark in the first byte does what the carry does. */
    const uint64_t sum = ~line_feeds + (marks | *carry);
    *carry = sum < ~line_feeds;
    return sum & line_feeds;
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

KERNEL_INLINE block_masks read_block(const char *at, fdl_dialect dialect, last_byte *last,
                                     fdl_simple_rows *rows)
{
    const uint64_t delimiters = find_byte(at, dialect.delimiter);
    block_masks block = {.line_feeds = find_byte(at, '\n'),
                         .crs = find_byte(at, '\r'),
                         .quotes = find_byte(at, (char)(dialect.quotes ? '"' : dialect.delimiter)) &
                                   ~delimiters};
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
        rows->has_quotes = true;
    }
    const uint64_t after_blanks = blanks << 1 | last->is_blank;
    if (block.crs | last->is_cr) {
        block.odd |=
            (after_blanks & block.crs) | ((block.crs << 1 | last->is_cr) & ~block.line_feeds);
        last->is_cr = block.crs >> 63;
        rows->has_cr = true;
    }
    block.odd |=
        ((block.separators << 1 | last->is_separator) & blanks) | (after_blanks & block.separators);
    last->is_separator = block.separators >> 63;
    last->is_blank = blanks >> 63;
    return block;
}

KERNEL_INLINE void split_rows(fdl_dialect dialect, fdl_string text, bool finds_non_ascii,
                              fdl_simple_rows *rows)
{
    const int64_t width = rows->width, max_count = rows->max_count;
    const int32_t size = (int32_t)FDL_MIN(text.size, FDL_MAX_FOREIGN_RECORD_SIZE);
    uint64_t every_row = 0; /* a bit for one cell of each row */
    for (int64_t cell = 0; cell < 64; cell += width)
        every_row |= UINT64_C(1) << cell;
    int64_t count = 0, cells_before_last = width - 1;
    uint64_t has_non_ascii = 0, non_ascii = 0, carry = 0;
    last_byte last = {.is_separator = 1};
    int32_t places[PLACES_SIZE];
    places[0] = -1;
    cell_writer writer = {text.data, rows->cells, places};
    for (int32_t at = 0, end = size; at < end && count < max_count; at += 64) {
        block_masks block = read_block(text.data + at, dialect, &last, rows);
        if (__builtin_expect(block.odd || end - at < 64, false)) {
            block.odd |= end - at < 64 ? ~fdl_low_bits((size_t)(end - at)) : 0;
            block.separators &= ~block.odd & (block.odd - 1);
            block.line_feeds &= block.separators;
            end = at;
        }
        const uint64_t marks = finds_non_ascii ? find_non_ascii(text.data + at) : 0;
        if ((has_non_ascii |= marks))
            non_ascii |=
                pack_bits(find_marked_lines(marks, block.line_feeds, &carry), block.line_feeds)
                << count;

        const int64_t cells = __builtin_popcountll(block.separators);
        int64_t lines = __builtin_popcountll(block.line_feeds);
        const uint64_t last_cells = pack_bits(block.line_feeds, block.separators);
        const uint64_t expected = (every_row & -(uint64_t)(cells_before_last < 64))
                                  << (cells_before_last & 63);
        const uint64_t wrong = (last_cells ^ expected) & (cells < 64 ? fdl_low_bits(cells) : ~0ULL);
        if (__builtin_expect(wrong != 0, false)) {
            lines = __builtin_popcountll(last_cells & ~wrong & (wrong - 1));
            end = at;
        }
        count += lines;
        cells_before_last += lines * width - cells;
        add_cells(&writer, block.separators, at, width);
    }
    flush_cells(&writer);
    rows->count = FDL_MIN(count, max_count);
    rows->non_ascii = non_ascii & fdl_first_rows(rows->count);
}

KERNEL void split_simple_rows(fdl_dialect dialect, fdl_string text, fdl_simple_rows *rows)
{
    if (rows->finds_non_ascii)
        split_rows(dialect, text, true, rows);
    else
        split_rows(dialect, text, false, rows);
}

KERNEL void split_regular_rows(fdl_dialect dialect, fdl_string text, fdl_simple_rows *rows)
{
    const int64_t width = rows->width, wanted = rows->max_count * width;
    const int32_t size = (int32_t)FDL_MIN(text.size, FDL_MAX_FOREIGN_RECORD_SIZE);
    int32_t places[PLACES_SIZE];
    places[0] = -1;
    cell_writer writer = {text.data, rows->cells, places};
    int64_t cells = 0;
    uint64_t crs = 0, in_quotes = 0;
    for (int32_t at = 0; at < size && cells < wanted; at += 64) {
        const char *block = text.data + at;
        uint64_t separators = find_byte(block, dialect.delimiter) | find_byte(block, '\n');
        crs |= find_byte(block, '\r');
        if (dialect.quotes) {
            const uint64_t quoted = find_quoted(find_byte(block, '"'), in_quotes);
            separators &= ~quoted;
            in_quotes = quoted >> 63;
        }
        if (__builtin_expect(size - at < 64, false))
            separators &= fdl_low_bits((size_t)(size - at));
        cells += __builtin_popcountll(separators);
        add_cells(&writer, separators, at, width);
    }
    flush_cells(&writer);
    rows->count = FDL_MIN(cells, wanted) / width;
    rows->has_cr = crs != 0;
    rows->has_quotes = dialect.quotes;
}

#endif
