#include "image/codecs/jpeg_tokens.h"

#include <endian.h>
#include <pthread.h>

#include "core/base.h"
#include "image/codecs/jpeg_codes.h"
#include "image/jpeg/codes.h"

enum {
    TABLES = 4, /* DC and AC for luma, and then for chroma, as the file has them */
    MAX_TABLE_SIZE = 5 + FDL_MAX_CODE + 256, /* in the file */
    TOKEN_BITS = 16,
    /* A symbol's number is its value plus 256 times its table. */
    AC_SYMBOL = 256,
    CHROMA_SYMBOL = 2 * 256,
    DEFINE_TABLE = 0xc4, /* markers */
    START_OF_SCAN = 0xda,
};

/* A symbol's code, with space for its coefficient's bits, which `mask` covers. */
typedef struct code {
    uint32_t bits;
    uint16_t mask, length;
} code;

/* A DC token tells luma from chroma. An AC token does not, and inherits that from the one before.
 */
typedef struct token_meaning {
    uint16_t number;    /* of its symbol */
    uint16_t inherited; /* the bits that come from the previous symbol's number */
} token_meaning;

static JHUFF_TBL dc_tables[2], ac_table;
static token_meaning meanings[1 << TOKEN_BITS];

/* Codes are given out in order, from all zeros on. The AC tokens take the lower half. A DC table
 * begins with `leading_ones` short codes for symbols that never occur, so that its other codes
 * start with that many ones. No two tables then share a token. */
static void make_token_table(JHUFF_TBL *table, int leading_ones, token_meaning first)
{
    const bool dc = first.number != AC_SYMBOL;
    uint8_t *symbol = table->huffval;
    token_meaning *to = meanings;
    for (int length = 1; length <= leading_ones; length++) {
        table->bits[length] = 1;
        *symbol++ = (uint8_t)(FDL_MAX_DC_BITS + length);
        to += 1 << (TOKEN_BITS - length);
    }
    for (int size = dc ? FDL_MAX_DC_BITS : FDL_MAX_AC_BITS; size >= 0; size--) {
        for (int zeros = 0; zeros < (dc ? 1 : 16); zeros++, symbol++) {
            table->bits[TOKEN_BITS - size]++;
            *symbol = (uint8_t)(16 * zeros + size);
            for (int value = 0; value < 1 << size; value++)
                *to++ = (token_meaning){first.number + *symbol, first.inherited};
        }
    }
    table->sent_table = TRUE; /* leaves it out of the file */
}

static void make_token_tables(void)
{
    make_token_table(&ac_table, 0, (token_meaning){AC_SYMBOL, CHROMA_SYMBOL});
    make_token_table(&dc_tables[0], 1, (token_meaning){0});
    make_token_table(&dc_tables[1], 2, (token_meaning){CHROMA_SYMBOL});
}

void fdl_jpeg_start_tokens(j_compress_ptr info)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_token_tables);
    for (int i = 0; i < 2; i++) {
        *info->dc_huff_tbl_ptrs[i] = dc_tables[i];
        *info->ac_huff_tbl_ptrs[i] = ac_table;
    }
    jpeg_start_compress(info, FALSE);
}

typedef struct token_reader {
    const uint8_t *next, *end;
    size_t token, number; /* the latest, and its symbol's */
} token_reader;

/* Returns the number of the next token's symbol. */
static inline size_t read_token(token_reader *self)
{
    uint16_t stored = 0;
    memcpy(&stored, self->next, sizeof stored);
    self->next += sizeof stored;
    self->token = be16toh(stored);
    const token_meaning *meaning = &meanings[self->token];
    return self->number = (self->number & meaning->inherited) | meaning->number;
}

static void count_symbols(token_reader tokens, uint64_t *restrict counts)
{
    while (tokens.next < tokens.end)
        counts[read_token(&tokens)]++;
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
            const uint32_t size = *symbol % 16;
            codes[*symbol] =
                (code){bits << size, (uint16_t)((1 << size) - 1), (uint16_t)(length + size)};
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

static inline void append(bit_writer *self, const code *prefix, size_t token)
{
    self->buffer = self->buffer << prefix->length | (prefix->bits | (token & prefix->mask));
    self->count += prefix->length;
}

/* Writes eight bytes, of which only the whole ones count. */
static inline void flush(bit_writer *self)
{
    const uint64_t bytes = htobe64(self->buffer << (-self->count & 63));
    memcpy(self->to, &bytes, sizeof bytes);
    self->to += self->count / 8;
    self->count %= 8;
}

static inline void recode_token(token_reader *tokens, const code *codes, bit_writer *writer)
{
    const code *prefix = &codes[read_token(tokens)];
    append(writer, prefix, tokens->token);
}

/* The codes of two tokens fit the buffer. The last byte is filled with ones. */
static void write_scan(token_reader tokens, const code *codes, bit_writer writer)
{
    while (tokens.end - tokens.next >= 2 * TOKEN_BITS / 8) {
        recode_token(&tokens, codes, &writer);
        recode_token(&tokens, codes, &writer);
        flush(&writer);
    }
    if (tokens.next < tokens.end)
        recode_token(&tokens, codes, &writer);
    append(&writer, &(code){.bits = 0x7f, .length = 7}, 0);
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

static const uint8_t *after_segment(const uint8_t *marker)
{
    return marker + 2 + (marker[2] << 8 | marker[3]);
}

/* Removes the scan's byte stuffing in place. */
static token_reader find_tokens(const uint8_t *scan, const uint8_t *end)
{
    const uint8_t *next = scan;
    return (token_reader){scan, fdl_unstuff(&next, end, (uint8_t *)scan)};
}

bool fdl_jpeg_recode_tokens(fdl_bytes *file, fdl_arena *scratch)
{
    static const uint8_t ending[] = {0xff, FDL_END_OF_IMAGE};
    const uint8_t *start = file->data, *scan_header = start + 2;
    while (scan_header[1] != START_OF_SCAN)
        scan_header = after_segment(scan_header);
    const token_reader tokens = find_tokens(after_segment(scan_header), start + file->size);

    code codes[TABLES * 256];
    uint8_t tables[TABLES * MAX_TABLE_SIZE], *tables_end = tables;
    uint64_t counts[TABLES * 256] = {0};
    count_symbols(tokens, counts);
    size_t bits = 0;
    for (size_t i = 0; i < TABLES; i++)
        tables_end = define_table(counts + 256 * i, (int)i, codes + 256 * i, &bits, tables_end);

    const size_t size = FDL_DIVIDE_UP(bits, 8);
    uint8_t *scan = fdl_arena_alloc(scratch, size + sizeof(uint64_t));
    if (!scan)
        return false;
    write_scan(tokens, codes, (bit_writer){.to = scan});

    const size_t tables_size = (size_t)(tables_end - tables);
    file->size =
        (size_t)(tokens.next - start) + tables_size + stuff(scan, size, NULL) + sizeof ending;
    uint8_t *to = fdl_arena_alloc(scratch, file->size);
    if (!to)
        return false;
    file->data = to;
    to = mempcpy(mempcpy(to, start, (size_t)(scan_header - start)), tables, tables_size);
    to = mempcpy(to, scan_header, (size_t)(tokens.next - scan_header));
    memcpy(to + stuff(scan, size, to), ending, sizeof ending);
    return true;
}
