/* A Feistel network permutes the numbers below a power of two, and is applied again until the
 * result is in range. On few bits such a network favours some orders, so it always uses at least
 * ten. For small counts, a position is instead followed through the swaps of a Fisher-Yates
 * shuffle. */
#include "shard/operators/permutation.h"

#include "core/base.h"
#include "core/random.h"
#include "core/versions.h"

enum {
    MAX_SWAPPED = 128,
    MIN_BITS = 10,
    ROUNDS = 8,
    LANES = 32, /* positions that go through the network side by side */
    BLOCK = 256,
};

static int64_t follow_swaps(uint64_t key, int64_t count, int64_t position)
{
    for (int64_t i = position; i < count; i++) {
        const int64_t other = fdl_bits_below(fdl_hash(key, (uint64_t)i), i + 1);
        position = position == i ? other : position == other ? i : position;
    }
    return position;
}

/* The top bits of a product depend on all bits of its factors. One product alone would be nearly
 * linear in `half`, so its halves are folded into a second. */
FDL_VERSIONED uint64_t scramble(uint64_t half, uint64_t key, unsigned bits)
{
    uint64_t mixed = (half ^ key) * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return mixed >> (64 - bits);
}

static unsigned bits_for(int64_t count)
{
    const unsigned needed = 64 - (unsigned)__builtin_clzll((uint64_t)count - 1);
    return FDL_MAX(needed, MIN_BITS);
}

/* One position is a chain of multiplications, each of which waits for the one before. The chains of
 * several lanes overlap. */
FDL_VERSIONED void run_network(uint64_t key, unsigned bits, int64_t *positions, int lanes)
{
    const unsigned low_bits = bits / 2;
    uint64_t high[LANES], low[LANES];
    for (int i = 0; i < lanes; i++) {
        high[i] = (uint64_t)positions[i] >> low_bits;
        low[i] = (uint64_t)positions[i] ^ high[i] << low_bits;
    }
    for (uint64_t round = 0; round < ROUNDS; round += 2) {
        for (int i = 0; i < lanes; i++)
            high[i] ^=
                scramble(low[i], key + round * UINT64_C(0xbf58476d1ce4e5b9), bits - low_bits);
        for (int i = 0; i < lanes; i++)
            low[i] ^= scramble(high[i], ~key - round * UINT64_C(0x94d049bb133111eb), low_bits);
    }
    for (int i = 0; i < lanes; i++)
        positions[i] = (int64_t)(high[i] << low_bits | low[i]);
}

int64_t fdl_permute(uint64_t key, int64_t count, int64_t position)
{
    if (count <= MAX_SWAPPED)
        return follow_swaps(key, count, position);
    do
        run_network(key, bits_for(count), &position, 1);
    while (position >= count);
    return position;
}

/* The positions that are still out of range move to the front, and go through the network again. */
FDL_VERSIONED void permute_block(uint64_t key, int64_t count, int64_t *positions, int left)
{
    int64_t values[BLOCK];
    int places[BLOCK];
    for (int i = 0; i < left; i++) {
        values[i] = positions[i];
        places[i] = i;
    }
    for (int i = left; i < FDL_ROUND_UP(left, LANES); i++)
        values[i] = 0;
    while (left > 2) {
        for (int i = 0; i < left; i += LANES)
            run_network(key, bits_for(count), values + i, LANES);
        int kept = 0;
        for (int i = 0; i < left; i++) {
            const int64_t value = values[i];
            const int place = places[i];
            positions[place] = values[kept] = value;
            places[kept] = place;
            kept += value >= count;
        }
        left = kept;
    }
    for (int i = 0; i < left; i++)
        positions[places[i]] = fdl_permute(key, count, values[i]);
}
FDL_DEFINE_VERSIONS(void, permute_block,
                    (uint64_t key, int64_t count, int64_t *positions, int left),
                    permute_block(key, count, positions, left))

void fdl_permute_many(uint64_t key, int64_t count, int64_t *positions, int64_t position_count,
                      fdl_isa isa)
{
    for (int64_t i = 0; count <= MAX_SWAPPED && i < position_count; i++)
        positions[i] = follow_swaps(key, count, positions[i]);
    for (int64_t i = 0; count > MAX_SWAPPED && i < position_count; i += BLOCK)
        permute_block_versions[isa](key, count, positions + i,
                                    (int)FDL_MIN(position_count - i, BLOCK));
}
