#include "image/jpeg/refinement.h"

#include "image/jpeg/nonzero.h"

enum {
    LOOKUP_BITS = 8,
};

typedef struct reader {
    const fdl_refinement *scan;
    size_t position; /* in bits */
    uint32_t ended;  /* the next blocks that get no new coefficient */
    fdl_symbol lookup[1 << LOOKUP_BITS];
} reader;

static const uint8_t zigzag[] = FDL_ZIGZAG;

/* Appends the next `count` bits to `bits`. */
static inline uint64_t take_bits(reader *self, uint64_t bits, int count)
{
    for (; __builtin_expect(count > 32, 0); count--, self->position++)
        bits = bits << 1 | fdl_bits_at(self->scan->data.data, self->position) >> 63;
    const uint64_t next = fdl_bits_at(self->scan->data.data, self->position);
    self->position += (size_t)count;
    return bits << count | next >> 1 >> (63 - count);
}

/* Most runs are short, and those take no branch. */
static inline uint64_t drop_lowest(uint64_t set, int count)
{
    for (int i = 0; i < 4; i++)
        set &= set - (count > i);
    for (; __builtin_expect(count > 4, 0); count--)
        set &= set - 1;
    return set;
}

/* `corrections` has a bit for each coefficient of `known`, the last one's lowest. A set bit makes
 * its coefficient one step larger. */
static inline void correct(int16_t *block, uint64_t known, uint64_t corrections, int count,
                           int step)
{
    for (; known; known &= known - 1) {
        int16_t *value = &block[zigzag[__builtin_ctzll(known)]];
        const int added = -(int)(corrections >> --count & 1) & step & ~*value;
        const int sign = *value >> 15;
        *value = (int16_t)(*value + ((added ^ sign) - sign));
    }
}

/* A symbol says how many zeros come before a new coefficient. It is followed by the sign, and by a
 * correction for each known coefficient among those zeros. `band` has the scan's coefficients. */
static inline bool refine_block(reader *self, int16_t *block, uint64_t band, uint64_t known)
{
    const fdl_refinement *scan = self->scan;
    const int step = 1 << scan->bit, known_count = __builtin_popcountll(known);
    uint64_t zeros = band & ~known, corrections = 0;
    int left = known_count;
    for (int next = scan->first; self->ended == 0 && next <= scan->last;) {
        const uint64_t bits = fdl_bits_at(scan->data.data, self->position);
        fdl_symbol found = self->lookup[bits >> (64 - LOOKUP_BITS)];
        if (found.length == 0) {
            found = fdl_huffman_search(&scan->table, bits, 1, FDL_MAX_CODE);
            if (found.length == 0)
                return false;
        }
        const int run = found.value / 16, size = found.value % 16;
        self->position += found.length + (size_t)size;
        if (size == 0 && found.value != FDL_SIXTEEN_ZEROS) {
            self->ended = (uint32_t)take_bits(self, 1, run);
            break;
        }
        zeros = drop_lowest(zeros, run);
        if (size > 1 || !zeros)
            return false;
        const int place = __builtin_ctzll(zeros), passed = place - next - run;
        const bool is_positive = bits << found.length >> 63;
        block[zigzag[place]] = (int16_t)(size * (2 * is_positive - 1) * step);
        corrections = take_bits(self, corrections, passed);
        left -= passed;
        zeros &= zeros - 1;
        next = place + 1;
    }
    self->ended -= self->ended > 0;
    correct(block, known, take_bits(self, corrections, left), known_count, step);
    return true;
}

bool fdl_refine(const fdl_refinement *scan)
{
    reader self = {scan};
    for (uint64_t i = 0; i < 1 << LOOKUP_BITS; i++)
        self.lookup[i] = fdl_huffman_search(&scan->table, i << (64 - LOOKUP_BITS), 1, LOOKUP_BITS);
    const fdl_zigzag_sets *sets = fdl_zigzag_sets_get();
    const uint64_t band = UINT64_MAX << scan->first & UINT64_MAX >> (63 - scan->last);
    const size_t end = 8 * scan->data.size;
    for (size_t y = 0; y < scan->height; y++) {
        for (size_t x = 0; x < scan->width; x++) {
            int16_t *block = scan->rows[y][x];
            const uint64_t known = band & fdl_find_nonzero(sets, block);
            if (!refine_block(&self, block, band, known) || self.position > end)
                return false;
        }
    }
    return end - self.position < 8;
}
