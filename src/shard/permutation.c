/* A Feistel network permutes the numbers below the next power of two, and is applied again until
 * the result is in range. On few bits such a network favours some orders, so small counts get a
 * table from the Fisher-Yates shuffle instead. */
#include "shard/permutation.h"

void fdl_permutation_init(fdl_permutation *permutation, int64_t count, fdl_random *random)
{
    permutation->count = count;
    if (count <= FDL_PERMUTATION_TABLE) {
        for (int64_t i = 0; i < count; i++) {
            const int64_t other = fdl_random_below(random, i + 1);
            permutation->table[i] = permutation->table[other];
            permutation->table[other] = (uint16_t)i;
        }
        return;
    }
    const unsigned bits = 64 - (unsigned)__builtin_clzll((uint64_t)count - 1);
    permutation->low_bits = bits / 2;
    permutation->high_bits = bits - bits / 2;
    for (int i = 0; i < FDL_PERMUTATION_ROUNDS; i++)
        permutation->keys[i] = fdl_random_bits(random);
}

/* The top bits of a product depend on all bits of its factors. One product alone would be nearly
 * linear in `half`, so its halves are folded into a second. */
static uint64_t scramble(uint64_t half, uint64_t key, unsigned bits)
{
    uint64_t mixed = (half ^ key) * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return mixed >> (64 - bits);
}

int64_t fdl_permutation_at(const fdl_permutation *permutation, int64_t position)
{
    if (permutation->count <= FDL_PERMUTATION_TABLE)
        return permutation->table[position];

    const unsigned low_bits = permutation->low_bits, high_bits = permutation->high_bits;
    uint64_t high = (uint64_t)position >> low_bits, low = (uint64_t)position ^ high << low_bits;
    do {
        for (int i = 0; i < FDL_PERMUTATION_ROUNDS; i += 2) {
            high ^= scramble(low, permutation->keys[i], high_bits);
            low ^= scramble(high, permutation->keys[i + 1], low_bits);
        }
        position = (int64_t)(high << low_bits | low);
    } while (position >= permutation->count);
    return position;
}
