/* A random subset of the positions from 0 on, that needs no memory. One can look up a member's
 * position, and whether a position is a member.
 *
 * Each block of 64 positions gets its fair number of members, rounded up or down, and a draw says
 * which they are. So any range of positions has very nearly its share. */
#ifndef FDL_SHARD_OPERATORS_SUBSET_H
#define FDL_SHARD_OPERATORS_SUBSET_H

#include <stdbool.h>
#include <stdint.h>

#define FDL_SUBSET_BLOCK 64

/* `members` of every `total` positions. If `bounded`, there are no more positions than that, and
 * the count is exact. */
typedef struct fdl_subset {
    uint64_t key;
    int64_t members, total;
    bool bounded;
    const uint64_t *blocks; /* may hold fdl_subset_block() of every block, to save the draws */
} fdl_subset;

/* The position of the member with this index; or, if `member` is false, of the non-member with this
 * index. The subset must be bounded. */
int64_t fdl_subset_select(const fdl_subset *subset, bool member, int64_t index);

/* The members of one block, as a bit for each of its positions. */
uint64_t fdl_subset_block(const fdl_subset *subset, int64_t block);

/* Whether `position` is a member; `before` gets the number of members before it. */
bool fdl_subset_rank(const fdl_subset *subset, int64_t position, int64_t *before);

#endif
