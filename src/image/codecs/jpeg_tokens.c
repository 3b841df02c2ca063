#include "image/codecs/jpeg_tokens.h"

#include <endian.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/base.h"
#include "image/codecs/jpeg_codes.h"
#include "image/jpeg/nonzero.h"

enum {
    MAX_TABLE_SIZE = 5 + FDL_MAX_CODE + 256, /* in the file */
    MAX_SCAN_HEADER_SIZE = 14,
    MAX_VALUE = (1 << FDL_MAX_DC_BITS) - 1,
    LIST_TOKENS = 8000,
    /* A token has its symbol's number in the low half, and its coefficient's bits above that. */
    BITS_SHIFT = 16,
    AC_SYMBOL = 256,
    CHROMA_SYMBOL = 2 * 256,
    DEFINE_TABLE = 0xc4, /* markers */
    START_OF_SCAN = 0xda,
};

typedef struct fdl_token_list {
    struct fdl_token_list *next;
    size_t count;
    uint32_t tokens[LIST_TOKENS];
} token_list;

/* A symbol's code, with space for its coefficient's bits. */
typedef struct code {
    uint32_t bits, length;
} code;

static const uint8_t zigzag[] = FDL_ZIGZAG;

/* The token of each value from -MAX_VALUE on, in the first table and with no zeros before it. */
static uint32_t value_tokens[2 * MAX_VALUE + 1];

static void make_value_tokens(void)
{
    for (int value = -MAX_VALUE; value <= MAX_VALUE; value++) {
        const int size = value ? 32 - __builtin_clz((unsigned)abs(value)) : 0;
        const int bits = value < 0 ? value + (1 << size) - 1 : value;
        value_tokens[MAX_VALUE + value] = (uint32_t)(bits << BITS_SHIFT | size);
    }
}

static bool add_list(fdl_jpeg_tokens *self)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_value_tokens);
    token_list *list = fdl_arena_alloc(self->arena, sizeof *list);
    if (!list)
        return false;
    list->next = NULL;
    list->count = 0;
    *(self->last ? &self->last->next : &self->first) = list;
    self->last = list;
    return true;
}

static inline uint32_t *add_token(fdl_jpeg_tokens *self, uint32_t *to, uint32_t token)
{
    self->counts[(uint16_t)token]++;
    *to = token;
    return to + 1;
}

static inline uint32_t *add_block(fdl_jpeg_tokens *self, int component, const int16_t *block,
                                  uint64_t nonzero, uint32_t *to)
{
    const uint32_t *token_of = value_tokens + MAX_VALUE;
    const uint32_t dc = component > 0 ? CHROMA_SYMBOL : 0, ac = dc + AC_SYMBOL;
    to = add_token(self, to, dc + token_of[block[0] - self->predictors[component]]);
    self->predictors[component] = block[0];
    uint32_t next = 1;
    for (; nonzero; nonzero &= nonzero - 1) {
        const uint32_t place = (uint32_t)__builtin_ctzll(nonzero);
        uint32_t zeros = place - next;
        for (; __builtin_expect(zeros >= 16, 0); zeros -= 16)
            to = add_token(self, to, ac + FDL_SIXTEEN_ZEROS);
        to = add_token(self, to, ac + 16 * zeros + token_of[block[zigzag[place]]]);
        next = place + 1;
    }
    return next < 64 ? add_token(self, to, ac) : to; /* the symbol 0 ends a block early */
}

/* A block has at most a token for each of its coefficients. */
bool fdl_jpeg_tokens_add(fdl_jpeg_tokens *tokens, const fdl_jpeg_mcu *mcu)
{
    const bool fits = tokens->last && tokens->last->count <= LIST_TOKENS - 64 * FDL_MAX_MCU_BLOCKS;
    if (!fits && !add_list(tokens))
        return false;
    const fdl_zigzag_sets *sets = fdl_zigzag_sets_get();
    uint64_t nonzero[FDL_MAX_MCU_BLOCKS];
    for (int i = 0; i < mcu->count; i++)
        nonzero[i] = fdl_find_nonzero(sets, mcu->blocks[i]);
    token_list *list = tokens->last;
    uint32_t *to = list->tokens + list->count;
    for (int i = 0; i < mcu->count; i++)
        to = add_block(tokens, mcu->components[i], mcu->blocks[i], nonzero[i], to);
    list->count = (size_t)(to - list->tokens);
    return true;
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
            codes[*symbol] = (code){bits << size, length + size};
            *total += counts[*symbol] * codes[*symbol].length;
        }
    }
    const size_t size = 3 + sizeof best.counts + best.symbol_count;
    const uint8_t start[] = {0xff, DEFINE_TABLE, (uint8_t)(size >> 8), (uint8_t)size,
                             (uint8_t)(table % 2 * 16 + table / 2)};
    to = mempcpy(mempcpy(to, start, sizeof start), best.counts, sizeof best.counts);
    return mempcpy(to, best.symbols, best.symbol_count);
}

/* The components have libjpeg's usual numbers, from 1 on. */
static uint8_t *write_scan_header(int components, uint8_t *to)
{
    const uint8_t start[] = {0xff, START_OF_SCAN, 0, (uint8_t)(6 + 2 * components),
                             (uint8_t)components};
    static const uint8_t tables[] = {1, 0x00, 2, 0x11, 3, 0x11}, all_coefficients[] = {0, 63, 0};
    to = mempcpy(mempcpy(to, start, sizeof start), tables, 2 * (size_t)components);
    return mempcpy(to, all_coefficients, sizeof all_coefficients);
}

typedef struct bit_writer {
    uint64_t buffer; /* its lowest `count` bits are not yet final */
    uint32_t count;
    uint8_t *to;
} bit_writer;

static inline code code_of(const code *codes, uint32_t token)
{
    const code prefix = codes[(uint16_t)token];
    return (code){prefix.bits | token >> BITS_SHIFT, prefix.length};
}

static inline void append(bit_writer *self, code added)
{
    self->buffer = self->buffer << added.length | added.bits;
    self->count += added.length;
}

/* Writes eight bytes, of which only the whole ones count. */
static inline void flush(bit_writer *self)
{
    const uint64_t bytes = htobe64(self->buffer << (-self->count & 63));
    memcpy(self->to, &bytes, sizeof bytes);
    self->to += self->count / 8;
    self->count %= 8;
}

/* The codes of two tokens fit the buffer. The last byte is filled with ones. */
static void write_scan(const token_list *list, const code *codes, bit_writer writer)
{
    for (; list; list = list->next) {
        const uint32_t *next = list->tokens, *end = next + list->count;
        for (; end - next >= 2; next += 2) {
            append(&writer, code_of(codes, next[0]));
            append(&writer, code_of(codes, next[1]));
            flush(&writer);
        }
        if (next < end) {
            append(&writer, code_of(codes, *next));
            flush(&writer);
        }
    }
    append(&writer, (code){0x7f, 7});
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

bool fdl_jpeg_tokens_finish(const fdl_jpeg_tokens *tokens, int components, fdl_bytes *file)
{
    static const uint8_t ending[] = {0xff, FDL_END_OF_IMAGE};
    code codes[FDL_JPEG_TABLES * 256];
    uint8_t headers[FDL_JPEG_TABLES * MAX_TABLE_SIZE + MAX_SCAN_HEADER_SIZE], *end = headers;
    size_t bits = 0;
    for (size_t i = 0; i < FDL_JPEG_TABLES; i++)
        end = define_table(tokens->counts + 256 * i, (int)i, codes + 256 * i, &bits, end);
    const size_t headers_size = (size_t)(write_scan_header(components, end) - headers);

    const size_t size = FDL_DIVIDE_UP(bits, 8);
    uint8_t *scan = fdl_arena_alloc(tokens->arena, size + sizeof(uint64_t));
    if (!scan)
        return false;
    write_scan(tokens->first, codes, (bit_writer){.to = scan});

    const fdl_bytes head = *file;
    file->size += headers_size + stuff(scan, size, NULL) + sizeof ending;
    uint8_t *to = fdl_arena_alloc(tokens->arena, file->size);
    if (!to)
        return false;
    file->data = to;
    to = mempcpy(mempcpy(to, head.data, head.size), headers, headers_size);
    memcpy(to + stuff(scan, size, to), ending, sizeof ending);
    return true;
}
