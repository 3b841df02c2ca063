#include "image/codecs/jpeg_codes.h"

enum {
    RESERVED = 256, /* a symbol that takes the code of all ones, which no real one may have */
    MAX_NODES = 2 * (RESERVED + 1),
    MAX_DEPTH = 128, /* more than counts of 64 bits can give */
};

/* A subtree that has no parent yet. */
typedef struct tree {
    uint64_t uses;
    int symbol, node;
} tree;

/* The rarest trees come last. Of two that are equally rare, the one with the higher symbol does. */
static void insert(tree *sorted, int count, tree added)
{
    int at = count;
    for (; at > 0 && (sorted[at - 1].uses < added.uses ||
                      (sorted[at - 1].uses == added.uses && sorted[at - 1].symbol > added.symbol));
         at--)
        sorted[at] = sorted[at - 1];
    sorted[at] = added;
}

/* Huffman's algorithm. The first `count` nodes are the leaves, and a parent comes after its
 * children. Each new tree goes by the symbol of its rarer child. */
static void find_depths(tree *sorted, int count, int *depths)
{
    int parents[MAX_NODES] = {0}, nodes = count;
    for (; count > 1; count--, nodes++) {
        const tree rarest = sorted[count - 1], other = sorted[count - 2];
        parents[rarest.node] = parents[other.node] = nodes;
        insert(sorted, count - 2, (tree){rarest.uses + other.uses, rarest.symbol, nodes});
    }
    depths[nodes - 1] = 0;
    for (int node = nodes - 1; node-- > 0;)
        depths[node] = depths[parents[node]] + 1;
}

/* Of two codes that are too long, one takes their parent's place. The other shares the place of
 * the longest code that is shorter than that. */
static void limit_lengths(int *counts)
{
    for (int length = MAX_DEPTH - 1; length > FDL_MAX_CODE; length--) {
        while (counts[length] > 0) {
            int shorter = length - 2;
            while (counts[shorter] == 0)
                shorter--;
            counts[length] -= 2;
            counts[length - 1]++;
            counts[shorter]--;
            counts[shorter + 1] += 2;
        }
    }
}

void fdl_jpeg_codes_choose(const uint64_t uses[256], fdl_jpeg_codes *codes)
{
    tree sorted[RESERVED + 1];
    int symbols[RESERVED], count = 0;
    for (int symbol = 0; symbol < RESERVED; symbol++) {
        if (uses[symbol] == 0)
            continue;
        insert(sorted, count, (tree){uses[symbol], symbol, count});
        symbols[count++] = symbol;
    }
    insert(sorted, count, (tree){1, RESERVED, count});
    int depths[MAX_NODES], counts[MAX_DEPTH] = {0}, starts[MAX_DEPTH] = {0};
    find_depths(sorted, count + 1, depths);

    for (int i = 0; i < count; i++)
        counts[depths[i]]++;
    for (int length = 1; length < MAX_DEPTH; length++)
        starts[length] = starts[length - 1] + counts[length - 1];
    *codes = (fdl_jpeg_codes){.symbol_count = (size_t)count};
    for (int i = 0; i < count; i++)
        codes->symbols[starts[depths[i]]++] = (uint8_t)symbols[i];

    counts[depths[count]]++;
    limit_lengths(counts);
    int longest = FDL_MAX_CODE;
    while (longest > 0 && counts[longest] == 0)
        longest--;
    counts[longest]--; /* the reserved symbol's code */
    for (int length = 1; length <= FDL_MAX_CODE; length++)
        codes->counts[length - 1] = (uint8_t)counts[length];
}
