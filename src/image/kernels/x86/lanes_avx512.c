/* Huffman decoding by 64 bit readers at once. image/jpeg/lanes.h describes their tables.
 *
 * Readers form four groups of 16. A group keeps the next 128 bits of its readers in four vectors of
 * 32-bit lanes. Everything else fits a byte for each reader, and so one vector for all: byte 4 * i
 * + group belongs to reader i of that group.
 *
 * A round loads those bits, and takes a fixed number of steps without a branch. A reader sits out
 * the rest of the round once it has ended, has run out of bits, or has met a code that the tables
 * lack. Each step has to wait for the one before it, and that one's coefficients are stored
 * meanwhile. */
#include "core/base.h"
#include "image/jpeg/bit_readers.h"
#include "image/kernels/versions.h"
#include "image/kernels/x86/avx512.h"

enum {
    GROUPS = 4,
    GROUP_SIZE = FDL_LANES / GROUPS,
    WORDS = 4,                 /* of 32 bits, that a round loads for each reader */
    MAX_BITS = 32 * WORDS - 7, /* the first byte may be partly used */
    STEPS = 16,
};

typedef struct lanes {
    __m512i words[GROUPS][WORDS];
    /* The next coefficient. These go on when a reader sits out, so that no step has to wait for
     * that decision. */
    __m512i block, index;
    __m512i last_block;
    __mmask64 active;
    /* As of each reader's last step that counted. */
    __m512i kept_block, kept_index, used_bits;
    __m512i tried_bits; /* from the table, at the last step that the reader tried */
} lanes;

/* What one step found. Values are in the order of the even bytes and then the odd ones. Positions
 * are in the order of the low halves of each 128 bits and then the high halves. */
typedef struct found {
    _Alignas(64) int16_t values[FDL_LANES];
    uint16_t positions[FDL_LANES];
} found;

FDL_AVX512_INLINE __m512i bytes_of(int value)
{
    return _mm512_set1_epi8((char)value);
}

FDL_AVX512_INLINE __m512i load_group(const uint32_t *numbers, int group)
{
    return _mm512_load_si512(numbers + (ptrdiff_t)GROUP_SIZE * group);
}

/* `mask` chooses the bits that come from `second`. */
FDL_AVX512_INLINE __m512i merge(__m512i first, __m512i second, uint32_t mask)
{
    return _mm512_ternarylogic_epi32(first, second, _mm512_set1_epi32((int)mask), 0xd8);
}

/* The eight bits from bit `lowest` on of each group's lanes, as a byte for each reader. */
FDL_AVX512_INLINE __m512i to_bytes(const __m512i groups[GROUPS], int lowest)
{
    __m512i moved[GROUPS];
    for (int group = 0; group < GROUPS; group++)
        moved[group] = lowest >= 8 * group
                           ? _mm512_srli_epi32(groups[group], (unsigned)(lowest - 8 * group))
                           : _mm512_slli_epi32(groups[group], (unsigned)(8 * group - lowest));
    return merge(merge(moved[0], moved[1], 0xff00), merge(moved[2], moved[3], 0xff000000),
                 0xffff0000);
}

/* Each lane's low byte is then its reader's. The other bytes are not cleared. */
FDL_AVX512_INLINE __m512i to_group(__m512i bytes, int group)
{
    return _mm512_srli_epi32(bytes, 8 * (unsigned)group);
}

/* Only the low five bits of `count` matter. */
FDL_AVX512_INLINE void drop_bits(__m512i words[WORDS], __m512i count)
{
    for (int i = 0; i < WORDS; i++)
        words[i] = _mm512_shldv_epi32(words[i], words[FDL_MIN(i + 1, WORDS - 1)], count);
}

FDL_AVX512_INLINE void load_words(const fdl_bit_readers *readers, int group, __m512i words[WORDS])
{
    const __m512i big_endian = _mm512_set4_epi32(0x0c0d0e0f, 0x08090a0b, 0x04050607, 0x00010203);
    const uint32_t *bits = readers->bits + (ptrdiff_t)GROUP_SIZE * group;
    __m512i rows[4], pairs[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        __m128i parts[4];
        for (int part = 0; part < 4; part++)
            parts[part] = _mm_loadu_si128((const void *)(readers->stream + bits[4 * part + i] / 8));
        rows[i] = _mm512_inserti32x4(_mm512_castsi128_si512(parts[0]), parts[1], 1);
        rows[i] = _mm512_inserti32x4(_mm512_inserti32x4(rows[i], parts[2], 2), parts[3], 3);
        rows[i] = _mm512_shuffle_epi8(rows[i], big_endian);
    }
    for (int i = 0; i < 4; i += 2) {
        pairs[i] = _mm512_unpacklo_epi32(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm512_unpackhi_epi32(rows[i], rows[i + 1]);
    }
    for (size_t i = 0; i < 2; i++) {
        words[2 * i] = _mm512_unpacklo_epi64(pairs[i], pairs[i + 2]);
        words[2 * i + 1] = _mm512_unpackhi_epi64(pairs[i], pairs[i + 2]);
    }
    drop_bits(words, load_group(readers->bits, group) & _mm512_set1_epi32(7));
}

FDL_AVX512_INLINE void begin_round(const fdl_bit_readers *readers, lanes *all)
{
    __m512i next[GROUPS], ends[GROUPS];
#pragma GCC unroll 4
    for (int group = 0; group < GROUPS; group++) {
        load_words(readers, group, all->words[group]);
        next[group] = _mm512_add_epi32(load_group(readers->counts, group), _mm512_set1_epi32(1));
        ends[group] = load_group(readers->ends, group);
    }
    all->block = all->kept_block = to_bytes(next, 6);
    all->index = all->kept_index = to_bytes(next, 0) & bytes_of(63);
    all->last_block = to_bytes(ends, 6);
    all->active = _mm512_mask_cmple_epu8_mask(
        _mm512_test_epi8_mask(all->last_block, all->last_block), all->block, all->last_block);
    all->used_bits = all->tried_bits = _mm512_setzero_si512();
}

FDL_AVX512_INLINE __m512i look_up(const uint8_t table[64], __m512i entries)
{
    return _mm512_permutexvar_epi8(entries, _mm512_load_si512(table));
}

/* Which of the four Huffman tables each reader uses. */
typedef struct table_choice {
    __mmask64 dc, second_dc, second_ac;
} table_choice;

FDL_AVX512_INLINE __m512i look_up_codes(const uint8_t tables[4][FDL_LANE_ENTRIES],
                                        table_choice choice, __m512i entries)
{
    __m512i each[4];
    for (int i = 0; i < 4; i++)
        each[i] = _mm512_permutex2var_epi8(_mm512_load_si512(tables[i]), entries,
                                           _mm512_load_si512(tables[i] + 64));
    return _mm512_mask_blend_epi8(choice.dc,
                                  _mm512_mask_blend_epi8(choice.second_ac, each[2], each[3]),
                                  _mm512_mask_blend_epi8(choice.second_dc, each[0], each[1]));
}

FDL_AVX512_INLINE __m512i find_entries(const lanes *all)
{
    __m512i floats[GROUPS];
    for (int group = 0; group < GROUPS; group++)
        floats[group] =
            (__m512i)_mm512_cvt_roundepu32_ps(~all->words[group][0] | _mm512_set1_epi32(1 << 16),
                                              _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
    return to_bytes(floats, 20);
}

/* The bits of a coefficient of each size. Size 15 is FDL_LANE_END_OF_BLOCK's. */
#define SIZE_MASK(i) ((i) % 16 == 15 ? 0 : (1 << (i) % 16) - 1)

/* `taken` ends with each coefficient's bits. They are inverted if the coefficient is negative, and
 * then begin with a zero. */
FDL_AVX512_INLINE __m512i to_values(__m512i taken, __m512i symbols)
{
    _Alignas(64) static const uint16_t masks[] = {FDL_EACH_OF_16(SIZE_MASK, 0),
                                                  FDL_EACH_OF_16(SIZE_MASK, 16)};
    const __m512i mask = _mm512_permutexvar_epi16(symbols, _mm512_load_si512(masks));
    const __m512i plain = taken & mask, inverted = ~taken & mask;
    return _mm512_mask_sub_epi16(plain, _mm512_cmplt_epi16_mask(plain, inverted), plain, mask);
}

/* Moves each reader's words on by `bits`, and gives the coefficient that those end with. */
FDL_AVX512_INLINE void take_values(lanes *all, __m512i bits, __m512i symbols, found *to)
{
    __m512i taken[GROUPS];
    for (int group = 0; group < GROUPS; group++) {
        taken[group] = _mm512_rolv_epi32(all->words[group][0], to_group(bits, group));
        drop_bits(all->words[group], to_group(bits, group));
    }
    for (int odd = 0; odd < 2; odd++)
        ((__m512i *)to->values)[odd] =
            to_values(merge(taken[odd], _mm512_slli_epi32(taken[odd + 2], 16), 0xffff0000),
                      to_group(symbols, odd));
}

FDL_AVX512_INLINE void step(const fdl_lane_codes *codes, lanes *all, found *to)
{
    const table_choice choice = {_mm512_testn_epi8_mask(all->index, all->index),
                                 _mm512_movepi8_mask(look_up(codes->second_dc, all->block)),
                                 _mm512_movepi8_mask(look_up(codes->second_ac, all->block))};
    const __m512i entries = find_entries(all);
    const __m512i bits = look_up_codes(codes->bits, choice, entries);
    const __m512i symbols = look_up_codes(codes->symbols, choice, entries);
    take_values(all, bits, symbols, to);

    const __m512i zeros = _mm512_srli_epi16(symbols, 4) & bytes_of(15);
    const __m512i index = _mm512_mask_add_epi8(
        bytes_of(63), _mm512_cmpneq_epi8_mask(symbols, bytes_of(FDL_LANE_END_OF_BLOCK)), all->index,
        zeros);
    const __m512i used_bits = _mm512_add_epi8(all->used_bits, bits);
    const __mmask64 counts = _mm512_mask_cmple_epu8_mask(
        _mm512_mask_cmple_epu8_mask(all->active, used_bits, bytes_of(MAX_BITS)), index,
        bytes_of(63));

    _Static_assert(FDL_BIT_READER_IDLE % 256 == 0, "the low byte is left zero");
    const __m512i low = _mm512_maskz_add_epi8(counts, look_up(codes->start_low, all->block),
                                              look_up(codes->offsets, index));
    const __m512i high = _mm512_mask_blend_epi8(counts, bytes_of(FDL_BIT_READER_IDLE >> 8),
                                                look_up(codes->start_high, all->block));
    ((__m512i *)to->positions)[0] = _mm512_unpacklo_epi8(low, high);
    ((__m512i *)to->positions)[1] = _mm512_unpackhi_epi8(low, high);

    all->block = _mm512_mask_add_epi8(all->block, _mm512_cmpeq_epi8_mask(index, bytes_of(63)),
                                      all->block, bytes_of(1));
    all->index = _mm512_add_epi8(index, bytes_of(1)) & bytes_of(63);
    all->tried_bits = _mm512_mask_mov_epi8(all->tried_bits, all->active, bits);
    all->used_bits = _mm512_mask_mov_epi8(all->used_bits, counts, used_bits);
    all->kept_block = _mm512_mask_mov_epi8(all->kept_block, counts, all->block);
    all->kept_index = _mm512_mask_mov_epi8(all->kept_index, counts, all->index);
    all->active = _mm512_mask_cmple_epu8_mask(counts, all->block, all->last_block);
}

FDL_AVX512_INLINE __m512i widen(__m512i bytes, int group)
{
    return to_group(bytes, group) & _mm512_set1_epi32(UINT8_MAX);
}

/* Returns the readers that need fdl_bit_reader_search() to go on. One that was active but did not
 * move at all has a run of zeros that leaves its block. */
FDL_AVX512_INLINE uint64_t end_round(fdl_bit_readers *readers, const lanes *all)
{
    const __mmask64 unmoved = _mm512_mask_testn_epi8_mask(
        _mm512_test_epi8_mask(all->tried_bits, all->tried_bits), all->used_bits, all->used_bits);
    const __m512i stuck_bytes = _mm512_movm_epi8(
        unmoved | _mm512_cmpeq_epi8_mask(all->tried_bits, bytes_of(FDL_LANE_UNKNOWN)));
    uint64_t stuck = 0;
#pragma GCC unroll 4
    for (int group = 0; group < GROUPS; group++) {
        const __m512i next =
            _mm512_slli_epi32(widen(all->kept_block, group), 6) | widen(all->kept_index, group);
        ((__m512i *)readers->counts)[group] = _mm512_sub_epi32(next, _mm512_set1_epi32(1));
        ((__m512i *)readers->bits)[group] =
            _mm512_add_epi32(load_group(readers->bits, group), widen(all->used_bits, group));
        stuck |=
            (uint64_t)_mm512_test_epi32_mask(to_group(stuck_bytes, group), _mm512_set1_epi32(1))
            << GROUP_SIZE * group;
    }
    return stuck;
}

/* `step` is volatile, since loading a number is cheaper than extracting it from a vector. */
FDL_AVX512_INLINE void store_coefficients(fdl_bit_readers *readers, const volatile found *step)
{
#pragma GCC unroll 64
    for (int byte = 0; byte < FDL_LANES; byte++) {
        const int reader = byte % GROUPS * GROUP_SIZE + byte / GROUPS;
        const size_t position = step->positions[byte / 8 % 2 * 32 + byte / 16 * 8 + byte % 8];
        readers->coefficients[reader][position] = step->values[byte % 2 * 32 + byte / 2];
    }
}

/* A bit for each reader that is not idle, or only for those of them that have ended. */
FDL_AVX512_INLINE uint64_t find_readers(const fdl_bit_readers *readers, bool only_ended)
{
    uint64_t chosen = 0;
    for (int group = 0; group < GROUPS; group++) {
        const __m512i ends = load_group(readers->ends, group);
        __mmask16 mask = _mm512_test_epi32_mask(ends, ends);
        if (only_ended)
            mask = _mm512_mask_cmpge_epu32_mask(mask, load_group(readers->counts, group), ends);
        chosen |= (uint64_t)mask << GROUP_SIZE * group;
    }
    return chosen;
}

FDL_AVX512 uint64_t fdl_decode_lanes_avx512(fdl_bit_readers *readers)
{
    if (!find_readers(readers, false))
        return 0;
    uint64_t ended = 0;
    while (!ended) {
        lanes all;
        found steps[2];
        begin_round(readers, &all);
        for (int i = 0; i < STEPS; i++) {
            step(&readers->lanes, &all, &steps[i % 2]);
            if (i > 0)
                store_coefficients(readers, &steps[(i - 1) % 2]);
        }
        uint64_t stuck = end_round(readers, &all);
        store_coefficients(readers, &steps[(STEPS - 1) % 2]);
        for (; stuck; stuck &= stuck - 1)
            fdl_bit_reader_search(readers, __builtin_ctzll(stuck));
        ended = find_readers(readers, true);
    }
    return ended;
}
