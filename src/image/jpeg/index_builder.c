/* Builds a seek index. It walks through all Huffman codes of a scan, and stores no coefficient.
 *
 * A block's energy is the sum of its squared, dequantised coefficients; see FDL_MAX_ENERGY. The
 * walk skips several symbols at a time, which gives only a bound on the energy. The few blocks
 * whose bound is too high are read again, one symbol at a time. */
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "image/jpeg/codes.h"
#include "image/jpeg/index.h"
#include "image/jpeg/skips.h"

enum {
    PADDING = FDL_MAX_BLOCK_BYTES + 3 * sizeof(uint64_t), /* that a bad block may read */
};

typedef struct bit_stream {
    uint64_t buffer; /* from its highest bit */
    size_t count;    /* of the buffer's bits that come before `next` */
    const uint8_t *next;
} bit_stream;

typedef struct component {
    int dc_table, ac_table;
    const fdl_skip *skips;
    int steps[64]; /* the quantisation table, in zigzag order */
    /* The energy of one unit of a skip's weight, if the skip ends at that coefficient. */
    int64_t bounds[64];
} component;

typedef struct builder {
    fdl_codes codes;
    fdl_skips skips[2];
    component components[3];
    int dc[3];
    /* One restart interval, or the whole scan if there are none, without byte stuffing. */
    uint8_t *stream;
    size_t position, size; /* in bits */
    const uint8_t *marker; /* the marker that follows `stream` in the file */
    /* The position of the same byte in `stream` and in the file. */
    size_t in_stream;
    const uint8_t *in_file;
    fdl_bytes file;
} builder;

static void begin_interval(builder *self, const uint8_t *start)
{
    self->in_file = self->marker = start;
    uint8_t *end = fdl_unstuff(&self->marker, self->file.data + self->file.size, self->stream);
    memset(end, 0, PADDING);
    self->size = 8 * (size_t)(end - self->stream);
    self->position = self->in_stream = 0;
    memset(self->dc, 0, sizeof self->dc);
}

static bool ends_with(const builder *self, int marker)
{
    return self->size - self->position < 8 &&
           self->file.data + self->file.size - self->marker >= 2 && self->marker[1] == marker;
}

static uint64_t current_point(builder *self)
{
    while (self->in_stream < self->position / 8) {
        const size_t left = self->position / 8 - self->in_stream;
        const uint8_t *found = memchr(self->in_file, 0xff, left);
        const size_t taken = found ? (size_t)(found + 1 - self->in_file) : left;
        self->in_stream += taken;
        self->in_file += taken + (found != NULL);
    }
    const size_t position = 8 * (size_t)(self->in_file - self->file.data) + self->position % 8;
    return fdl_seek_pack((int)position, self->dc[0], self->dc[1], self->dc[2]);
}

/* Makes at least 56 bits available. The address that it reads does not depend on the latest symbol,
 * so the next lookup need not wait for it. */
static inline void refill(bit_stream *bits)
{
    bits->buffer |= fdl_bits_at(bits->next, 0) >> bits->count;
    bits->next += (63 - bits->count) / 8;
    bits->count |= 56;
}

static inline void drop(bit_stream *bits, unsigned count)
{
    bits->buffer <<= count;
    bits->count -= count;
}

/* Reads one symbol, and returns its coefficient. Sets `last` to that coefficient's place in the
 * block, or to more than 63 after a bad code. */
static inline int read_symbol(const fdl_codes *codes, int table, bit_stream *bits, int *last)
{
    fdl_code code =
        codes->all[((size_t)table << FDL_CODE_BITS) + (bits->buffer >> (64 - FDL_CODE_BITS))];
    refill(bits);
    if (__builtin_expect(!code.bits, 0) &&
        (code = fdl_codes_search(codes, table, bits->buffer)).bad)
        *last = 64;
    const int value = fdl_code_value(&code, bits->buffer);
    drop(bits, code.bits);
    *last = (*last | code.skip) + code.advance;
    return value;
}

static inline int64_t square(int64_t value)
{
    return value * value;
}

/* Skips whole lookups until the block ends, or until one needs a closer look. Returns a bound on
 * the energy of what it skipped. */
static inline int64_t skip_symbols(const component *self, bit_stream *bits, int *last)
{
    for (int64_t energy = 0;;) {
        const fdl_skip *skip = &self->skips[bits->buffer >> (64 - FDL_SKIP_BITS)];
        const int next = *last + skip->advance;
        if (next > 63 && (unsigned)(next - FDL_SKIP_ENDS) >= 63)
            return energy;
        refill(bits);
        drop(bits, skip->bits);
        energy += skip->weight * self->bounds[next & 63];
        *last = FDL_MIN(next, 63);
        if (next >= 63)
            return energy;
    }
}

/* Returns the block's energy, or only a bound on it unless `exact`. A bad block has too much. */
__attribute__((always_inline)) static inline int64_t
read_block(const fdl_codes *codes, const component *self, bit_stream *bits, int *dc, bool exact)
{
    int last = -1;
    *dc += read_symbol(codes, self->dc_table, bits, &last);
    int64_t energy = square((int64_t)*dc * self->steps[0]);
    while (last < 63) {
        if (!exact)
            energy += skip_symbols(self, bits, &last);
        if (last < 63) {
            const int64_t value = read_symbol(codes, self->ac_table, bits, &last);
            energy += square(value * self->steps[last & 63]);
        }
    }
    return last == 63 ? energy : INT64_MAX;
}

static size_t position_of(const builder *self, const bit_stream *bits)
{
    return 8 * (size_t)(bits->next - self->stream) - bits->count;
}

static inline bit_stream stream_at(const builder *self, size_t position)
{
    bit_stream bits = {.next = self->stream + position / 8};
    refill(&bits);
    drop(&bits, position % 8);
    return bits;
}

__attribute__((noinline)) static int64_t exact_energy(const builder *self, int number,
                                                      size_t position, int dc)
{
    bit_stream bits = stream_at(self, position);
    return read_block(&self->codes, &self->components[number], &bits, &dc, true);
}

static bool skip_mcu(builder *self)
{
    const fdl_jpeg_frame *frame = self->codes.frame;
    const int64_t limit = square(FDL_MAX_ENERGY);
    bit_stream bits = stream_at(self, self->position);
    for (int block = 1 - frame->across * frame->down; block < frame->components; block++) {
        const int number = FDL_MAX(block, 0), dc = self->dc[number];
        const size_t start = self->position;
        const int64_t bound =
            read_block(&self->codes, &self->components[number], &bits, &self->dc[number], false);
        self->position = position_of(self, &bits);
        if (self->position > self->size || abs(self->dc[number]) >= 1 << (FDL_SEEK_DC_BITS - 1) ||
            (bound >= limit && exact_energy(self, number, start, dc) >= limit))
            return false;
    }
    return true;
}

static bool index_scan(builder *self, int spacing, uint8_t *points)
{
    const fdl_jpeg_frame *frame = self->codes.frame;
    const int interval = frame->restart_interval;
    begin_interval(self, self->file.data + frame->scan_start);
    for (int row = 0, mcu = 0; row < frame->mcu_rows; row++) {
        for (int column = 0, next_point = 0; column < frame->mcu_columns; column++, mcu++) {
            if (interval && mcu > 0 && mcu % interval == 0) {
                if (!ends_with(self, FDL_FIRST_RESTART + (mcu / interval - 1) % 8))
                    return false;
                begin_interval(self, self->marker + 2);
            }
            if (column == next_point) {
                points = mempcpy(points, &(uint64_t){current_point(self)}, sizeof(uint64_t));
                next_point += spacing;
            }
            if (!skip_mcu(self))
                return false;
        }
    }
    memcpy(points, &(uint64_t){8 * (uint64_t)(self->marker - self->file.data)}, sizeof(uint64_t));
    return ends_with(self, FDL_END_OF_IMAGE);
}

static void make_tables(builder *self, const fdl_jpeg_frame *frame)
{
    static const uint8_t zigzag[] = FDL_ZIGZAG;
    const fdl_skip *skips[2] = {0};
    fdl_codes_make(&self->codes, frame);
    for (int number = 0; number < frame->components; number++) {
        const int ac = frame->ac_tables[number];
        if (!skips[ac % 2])
            skips[ac % 2] = fdl_skips_make(&self->skips[ac % 2], &frame->tables[ac]);
        component *made = &self->components[number];
        *made = (component){frame->dc_tables[number], ac, skips[ac % 2]};
        for (int i = 0, largest = 0; i < 64; i++) {
            made->steps[i] = frame->steps[number][zigzag[i]];
            largest = i > 0 ? FDL_MAX(largest, made->steps[i]) : 0;
            made->bounds[i] = FDL_SKIP_WEIGHT_UNIT * square(largest);
        }
    }
}

fdl_status fdl_seek_index_build(const fdl_jpeg_frame *frame, fdl_bytes file, int spacing,
                                fdl_arena *scratch, fdl_bytes *index, fdl_error *error)
{
    *index = (fdl_bytes){0};
    const size_t size = fdl_seek_index_size(frame, spacing);
    builder *self = fdl_arena_alloc(scratch, sizeof *self);
    uint8_t *stream = fdl_arena_alloc(scratch, file.size + PADDING);
    uint8_t *bytes = fdl_arena_alloc(scratch, size);
    if (!self || !stream || !bytes)
        return fdl_fail_memory(error);
    make_tables(self, frame);
    self->stream = stream;
    self->file = file;
    if (index_scan(self, spacing,
                   mempcpy(bytes, &(uint16_t){(uint16_t)spacing}, FDL_SEEK_SPACING_SIZE)))
        *index = (fdl_bytes){bytes, size};
    return FDL_OK;
}
