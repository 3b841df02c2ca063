#include "shard/operators/subset.h"

#include "core/base.h"
#include "core/random.h"

enum {
    BLOCK = FDL_SUBSET_BLOCK,
};

static int64_t block_start(const fdl_subset *subset, int64_t block)
{
    return subset->bounded ? FDL_MIN(block * BLOCK, subset->total) : block * BLOCK;
}

static int64_t members_before(const fdl_subset *subset, int64_t block)
{
    const int64_t rounding = fdl_bits_below(subset->key, subset->total);
    return (int64_t)(((__int128_t)block_start(subset, block) * subset->members + rounding) /
                     subset->total);
}

/* By Floyd's algorithm, which takes one draw for each member. */
uint64_t fdl_subset_block(const fdl_subset *subset, int64_t block)
{
    if (subset->blocks)
        return subset->blocks[block];
    const int64_t size = block_start(subset, block + 1) - block_start(subset, block);
    const int64_t count = members_before(subset, block + 1) - members_before(subset, block);
    const uint64_t key = fdl_hash(subset->key, (uint64_t)block);
    uint64_t members = 0;
    for (int64_t last = size - count; last < size; last++) {
        const uint64_t drawn = UINT64_C(1)
                               << fdl_bits_below(fdl_hash(key, (uint64_t)last), last + 1);
        members |= members & drawn ? UINT64_C(1) << last : drawn;
    }
    return members;
}

static int64_t chosen_before(const fdl_subset *subset, bool member, int64_t block)
{
    const int64_t members = members_before(subset, block);
    return member ? members : block_start(subset, block) - members;
}

/* The place of the set bit that has `rank` set bits below it. Halving takes the same steps for
 * every rank, so the CPU mispredicts none. */
static int select_bit(uint64_t bits, int64_t rank)
{
    const uint64_t twos = bits - (bits >> 1 & 0x5555555555555555);
    const uint64_t fours = (twos & 0x3333333333333333) + (twos >> 2 & 0x3333333333333333);
    const uint64_t eights = (fours + (fours >> 4)) & 0x0f0f0f0f0f0f0f0f;
    const uint64_t sixteens = (eights + (eights >> 8)) & 0x00ff00ff00ff00ff;
    const uint64_t counts[] = {bits, twos, fours, eights, sixteens, sixteens + (sixteens >> 16)};
    int place = 0;
    for (int level = 5; level >= 0; level--) {
        const int width = 1 << level;
        const int64_t below = (int64_t)(counts[level] >> place & (uint64_t)(2 * width - 1));
        const bool is_above = rank >= below;
        place += is_above * width;
        rank -= is_above * below;
    }
    return place;
}

int64_t fdl_subset_select(const fdl_subset *subset, bool member, int64_t index)
{
    /* Rounding moves a count by less than one, so only a few blocks can hold the position. */
    const int64_t chosen = member ? subset->members : subset->total - subset->members;
    int64_t low = (int64_t)((__int128_t)FDL_MAX(index - 1, 0) * subset->total / chosen / BLOCK);
    int64_t high = (int64_t)((__int128_t)(index + 2) * subset->total / chosen / BLOCK);
    for (high = FDL_MIN(high, (subset->total - 1) / BLOCK); low < high;) {
        const int64_t middle = high - (high - low) / 2;
        if (chosen_before(subset, member, middle) <= index)
            low = middle;
        else
            high = middle - 1;
    }
    const uint64_t bits = member ? fdl_subset_block(subset, low) : ~fdl_subset_block(subset, low);
    return low * BLOCK + select_bit(bits, index - chosen_before(subset, member, low));
}

bool fdl_subset_rank(const fdl_subset *subset, int64_t position, int64_t *before)
{
    const uint64_t members = fdl_subset_block(subset, position / BLOCK);
    const uint64_t own = UINT64_C(1) << position % BLOCK;
    *before = members_before(subset, position / BLOCK) + __builtin_popcountll(members & (own - 1));
    return members & own;
}
