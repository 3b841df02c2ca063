#include "image/codecs/jpeg_huffman.h"

#include <endian.h>
#include <pthread.h>

#include "core/base.h"
#include "image/codecs/jpeg_codes.h"
#include "image/jpeg/frame.h"

enum {
    TABLES = 4, /* DC and AC for luma, and then for chroma, as the file has them */
    PAGE_TOKENS = 8 << 10,
    VALUES = 2 << FDL_MAX_DC_BITS, /* that a coefficient or a difference may have */
    END_OF_BLOCK = 0,
    DEFINE_TABLE = 0xc4,                     /* a marker */
    MAX_TABLE_SIZE = 5 + FDL_MAX_CODE + 256, /* in the file */
};

/* A symbol plus 256 times its table in the low half, and its coefficient's bits in the high half.
 */
typedef uint32_t token;

typedef struct page {
    struct page *next;
    size_t count;
    token tokens[PAGE_TOKENS];
} page;

struct fdl_jpeg_symbols {
    fdl_arena *scratch;
    page first, *last;
    int dc[3];
};

/* A symbol's code, with space for its coefficient's bits. */
typedef struct code {
    uint32_t bits, length;
} code;

static const uint8_t zigzag[] = FDL_ZIGZAG;

/* For each row of a block and each set of its columns, a bit for each place in zigzag order. */
static uint64_t zigzag_masks[8][256];

/* By a value's lowest bits: its size, which is part of its symbol, and its bits. */
static token value_tokens[VALUES];

static void make_lookup_tables(void)
{
    for (int size = 1; size <= FDL_MAX_DC_BITS; size++) {
        for (int value = 1 << (size - 1); value < 1 << size; value++) {
            value_tokens[value] = (token)(value << 16 | size);
            value_tokens[VALUES - value] = (token)(((1 << size) - 1 - value) << 16 | size);
        }
    }
    for (int place = 1; place < 64; place++)
        for (int columns = 0; columns < 256; columns++)
            zigzag_masks[zigzag[place] / 8][columns] |= (uint64_t)(columns >> zigzag[place] % 8 & 1)
                                                        << place;
}

fdl_jpeg_symbols *fdl_jpeg_symbols_new(fdl_arena *scratch)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_lookup_tables);
    fdl_jpeg_symbols *self = fdl_arena_alloc(scratch, sizeof *self);
    if (!self)
        return NULL;
    self->scratch = scratch;
    self->last = &self->first;
    self->first.next = NULL;
    self->first.count = 0;
    memset(self->dc, 0, sizeof self->dc);
    return self;
}

/* A bit for each AC coefficient that is not zero, in zigzag order. */
static uint64_t nonzero_places(const int16_t *block)
{
    uint8_t flags[64];
    for (int i = 0; i < 64; i++)
        flags[i] = block[i] != 0;
    uint64_t places = 0;
    for (size_t row = 0; row < 8; row++) {
        uint64_t eight = 0;
        memcpy(&eight, flags + 8 * row, sizeof eight);
        /* The product gathers each byte's lowest bit in the highest byte. */
        places |= zigzag_masks[row][le64toh(eight) * UINT64_C(0x0102040810204080) >> 56];
    }
    return places;
}

static inline token token_of(unsigned symbol, int value)
{
    return symbol + value_tokens[(unsigned)value % VALUES];
}

static bool add_page(fdl_jpeg_symbols *self)
{
    page *added = fdl_arena_alloc(self->scratch, sizeof *added);
    if (!added)
        return false;
    added->next = NULL;
    added->count = 0;
    self->last = self->last->next = added;
    return true;
}

bool fdl_jpeg_symbols_add(fdl_jpeg_symbols *symbols, int component, const int16_t block[64])
{
    if (symbols->last->count > PAGE_TOKENS - 64 && !add_page(symbols))
        return false;
    page *current = symbols->last;
    const unsigned dc = component > 0 ? 2 * 256 : 0, ac = dc + 256;
    token *to = current->tokens + current->count;
    *to++ = token_of(dc, block[0] - symbols->dc[component]);
    symbols->dc[component] = block[0];
    unsigned next = 1;
    for (uint64_t places = nonzero_places(block); places; places &= places - 1) {
        const unsigned place = (unsigned)__builtin_ctzll(places);
        unsigned zeros = place - next;
        for (; __builtin_expect(zeros >= 16, 0); zeros -= 16)
            *to++ = ac + FDL_SIXTEEN_ZEROS;
        *to++ = token_of(ac + 16 * zeros, block[zigzag[place]]);
        next = place + 1;
    }
    if (next < 64)
        *to++ = ac + END_OF_BLOCK;
    current->count = (size_t)(to - current->tokens);
    return true;
}

static void count_symbols(const page *first, uint64_t *restrict counts)
{
    for (const page *current = first; current; current = current->next)
        for (size_t i = 0; i < current->count; i++)
            counts[current->tokens[i] & 0xffff]++;
}

/* Writes the segment that defines a table, and fills in the table's codes. Adds the bits that its
 * symbols take in the scan to `total`. */
static uint8_t *define_table(const uint64_t *counts, int table, code *codes, size_t *total,
                             uint8_t *to)
{
    fdl_jpeg_codes best;
    fdl_jpeg_codes_choose(counts, &best);
    if (best.symbol_count == 0)
        return to;
    const uint8_t *symbol = best.symbols;
    for (uint32_t length = 1, bits = 0; length <= FDL_MAX_CODE; length++, bits *= 2) {
        for (int i = 0; i < best.counts[length - 1]; i++, bits++, symbol++) {
            codes[*symbol] = (code){bits << *symbol % 16, length + *symbol % 16};
            *total += counts[*symbol] * codes[*symbol].length;
        }
    }
    const size_t size = 3 + sizeof best.counts + best.symbol_count;
    const uint8_t start[] = {0xff, DEFINE_TABLE, (uint8_t)(size >> 8), (uint8_t)size,
                             (uint8_t)(table % 2 * 16 + table / 2)};
    to = mempcpy(mempcpy(to, start, sizeof start), best.counts, sizeof best.counts);
    return mempcpy(to, best.symbols, best.symbol_count);
}

typedef struct bit_writer {
    uint64_t buffer; /* its lowest `count` bits are not yet final */
    uint32_t count;
    uint8_t *to;
} bit_writer;

static inline void append(bit_writer *self, code prefix, uint32_t bits)
{
    self->buffer = self->buffer << prefix.length | (prefix.bits | bits);
    self->count += prefix.length;
}

/* Writes eight bytes, of which only the whole ones count. */
static inline void flush(bit_writer *self)
{
    const uint64_t bytes = htobe64(self->buffer << (-self->count & 63));
    memcpy(self->to, &bytes, sizeof bytes);
    self->to += self->count / 8;
    self->count %= 8;
}

/* Two tokens fit the buffer. The last byte is filled with ones. */
static void write_scan(const page *first, const code *codes, bit_writer writer)
{
    for (const page *current = first; current; current = current->next) {
        const token *at = current->tokens, *end = at + current->count;
        for (; end - at >= 2; at += 2) {
            append(&writer, codes[at[0] & 0xffff], at[0] >> 16);
            append(&writer, codes[at[1] & 0xffff], at[1] >> 16);
            flush(&writer);
        }
        if (at < end)
            append(&writer, codes[*at & 0xffff], *at >> 16);
        flush(&writer);
    }
    append(&writer, (code){0x7f, 7}, 0);
    flush(&writer);
}

/* A zero follows each 0xff of a scan. With a NULL `to`, this only counts. Returns the new size. */
static size_t stuff(const uint8_t *from, size_t size, uint8_t *to)
{
    size_t done = 0;
    for (const uint8_t *end = from + size; from < end;) {
        const uint8_t *found = memchr(from, 0xff, (size_t)(end - from));
        const size_t length = (size_t)((found ? found + 1 : end) - from);
        if (to)
            *(uint8_t *)mempcpy(to + done, from, length) = 0;
        done += length + (found != NULL);
        from += length;
    }
    return done;
}

bool fdl_jpeg_symbols_write(fdl_jpeg_symbols *symbols, fdl_bytes frame, fdl_bytes scan_header,
                            fdl_bytes *file)
{
    static const uint8_t ending[] = {0xff, FDL_END_OF_IMAGE};
    code codes[TABLES * 256];
    uint8_t tables[TABLES * MAX_TABLE_SIZE], *tables_end = tables;
    uint64_t counts[TABLES * 256] = {0};
    count_symbols(&symbols->first, counts);
    size_t bits = 0;
    for (size_t i = 0; i < TABLES; i++)
        tables_end = define_table(counts + 256 * i, (int)i, codes + 256 * i, &bits, tables_end);

    const size_t size = FDL_DIVIDE_UP(bits, 8);
    uint8_t *scan = fdl_arena_alloc(symbols->scratch, size + sizeof(uint64_t));
    if (!scan)
        return false;
    write_scan(&symbols->first, codes, (bit_writer){.to = scan});

    const size_t tables_size = (size_t)(tables_end - tables);
    file->size =
        frame.size + tables_size + scan_header.size + stuff(scan, size, NULL) + sizeof ending;
    uint8_t *to = fdl_arena_alloc(symbols->scratch, file->size);
    if (!to)
        return false;
    file->data = to;
    to = mempcpy(mempcpy(to, frame.data, frame.size), tables, tables_size);
    to = mempcpy(to, scan_header.data, scan_header.size);
    memcpy(to + stuff(scan, size, to), ending, sizeof ending);
    return true;
}
