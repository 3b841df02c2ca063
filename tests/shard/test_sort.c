#include <stdlib.h>
#include <string.h>

#include "shard/operators/sort.h"
#include "support/suite.h"

enum {
    MAX_COUNT = 600,
};

static int compare(const void *left, const void *right)
{
    const fdl_keyed *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

/* The keys differ in any choice of their bytes, the one with the sign included. */
START_TEST(sorting_agrees_with_qsort)
{
    for (int varying = 0; varying < 256; varying++) {
        fdl_keyed entries[MAX_COUNT], expected[MAX_COUNT];
        int64_t keys[MAX_COUNT];
        const int64_t count = varying % 16 == 1 ? varying / 16 : random_between(2, MAX_COUNT);
        for (int64_t i = 0; i < count; i++) {
            uint64_t key = 0;
            for (int byte = 0; byte < 8; byte++)
                key = key << 8 | (uint64_t)(varying >> byte & 1 ? 85 * random_between(0, 3) : 7);
            keys[i] = (int64_t)key;
            entries[i] = expected[i] = (fdl_keyed){keys[i], i};
        }
        qsort(expected, (size_t)count, sizeof *expected, compare);
        ck_assert(fdl_keyed_sort(entries, count) && fdl_positions_sort(keys, count));
        ck_assert(memcmp(entries, expected, (size_t)count * sizeof *entries) == 0);
        for (int64_t i = 0; i < count; i++) {
            if (keys[i] != expected[i].key)
                ck_abort_msg("bytes %x, at %ld", varying, i);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, sorting_agrees_with_qsort);
}
