/* A Feistel network permutes the numbers below a power of two, and is applied again until the
 * result is in range. On few bits such a network favours some orders, so it always uses at least
 * ten. For small counts, a position is instead followed through the swaps of a Fisher-Yates
 * shuffle. */
#include "shard/operators/permutation.h"

#include "core/base.h"
#include "core/random.h"

enum {
    MAX_SWAPPED = 128,
    MIN_BITS = 10,
    ROUNDS = 8,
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
static uint64_t scramble(uint64_t half, uint64_t key, unsigned bits)
{
    uint64_t mixed = (half ^ key) * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return mixed >> (64 - bits);
}

int64_t fdl_permute(uint64_t key, int64_t count, int64_t position)
{
    if (count <= MAX_SWAPPED)
        return follow_swaps(key, count, position);

    const unsigned needed = 64 - (unsigned)__builtin_clzll((uint64_t)count - 1);
    const unsigned bits = FDL_MAX(needed, MIN_BITS), low_bits = bits / 2;
    uint64_t high = (uint64_t)position >> low_bits, low = (uint64_t)position ^ high << low_bits;
    do {
        for (uint64_t round = 0; round < ROUNDS; round += 2) {
            high ^= scramble(low, key + round * UINT64_C(0xbf58476d1ce4e5b9), bits - low_bits);
            low ^= scramble(high, ~key - round * UINT64_C(0x94d049bb133111eb), low_bits);
        }
        position = (int64_t)(high << low_bits | low);
    } while (position >= count);
    return position;
}
