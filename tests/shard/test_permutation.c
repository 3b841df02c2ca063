#include <math.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/random.h"
#include "shard/operators/permutation.h"
#include "support/suite.h"

static uint64_t key_of(int64_t pass)
{
    return fdl_hash(7, (uint64_t)pass);
}

static bool is_permutation(int64_t count)
{
    bool *seen = calloc((size_t)count + 1, sizeof *seen), sound = true;
    for (int64_t i = 0; i < count && sound; i++) {
        const int64_t at = fdl_permute(key_of(count), count, i);
        sound = at >= 0 && at < count && !seen[at];
        seen[sound ? at : 0] = true;
    }
    free(seen);
    return sound;
}

START_TEST(every_size_is_permuted)
{
    for (int64_t count = 1; count <= 1200; count++)
        ck_assert_msg(is_permutation(count), "%ld", count);
    for (int bits = 1; bits <= 20; bits++) {
        for (int64_t count = (1L << bits) - 1; count <= (1L << bits) + 1; count++)
            ck_assert_msg(is_permutation(count), "%ld", count);
    }
}
END_TEST

START_TEST(many_at_once_go_where_each_goes_alone)
{
    const int64_t counts[] = {1, 128, 129, 700, 1024, 1025, 60000, (1L << 40) + 3, 1L << 62};
    int64_t positions[700];
    for (int isa = FDL_ISA_C; isa <= (int)fdl_cpu_isa(); isa++) {
        for (size_t i = 0; i < FDL_LENGTH(counts); i++) {
            const int64_t count = counts[i], taken = FDL_MIN(count, 700 - 83 * (int64_t)i);
            for (int64_t at = 0; at < taken; at++)
                positions[at] = count - 1 - at;
            fdl_permute_many(key_of(count), count, positions, taken, isa);
            for (int64_t at = 0; at < taken; at++)
                ck_assert_int_eq(positions[at], fdl_permute(key_of(count), count, count - 1 - at));
        }
    }
}
END_TEST

/* Fails if Pearson's statistic is more than five deviations from what equal chances give. */
static void assert_uniform(const int *counts, int cells)
{
    double total = 0, statistic = 0;
    for (int i = 0; i < cells; i++)
        total += counts[i];
    for (int i = 0; i < cells; i++)
        statistic += pow(counts[i] - total / cells, 2) / (total / cells);
    ck_assert_double_eq_tol(statistic, cells - 1, 5 * sqrt(2.0 * (cells - 1)));
}

START_TEST(all_orders_of_a_tiny_set_are_equally_likely)
{
    for (int count = 2, orders = 2; count <= 6; orders *= ++count) {
        int counts[720] = {0};
        for (int pass = 0; pass < 50 * orders + 2000; pass++) {
            const uint64_t key = key_of(pass);
            int order = 0; /* its Lehmer code */
            for (int i = 0; i < count; i++) {
                order *= count - i;
                for (int j = i + 1; j < count; j++)
                    order += fdl_permute(key, count, j) < fdl_permute(key, count, i);
            }
            counts[order]++;
        }
        assert_uniform(counts, orders);
    }
}
END_TEST

/* The smallest counts that the network takes are its hardest. */
START_TEST(neighbours_land_independently)
{
    static const int64_t sizes[] = {1056, 2048, 60000, 1L << 40, (1L << 62) - 32};
    for (size_t s = 0; s < FDL_LENGTH(sizes); s++) {
        int high[32 * 32] = {0}, low[32 * 32] = {0};
        for (int pass = 0; pass < 20000; pass++) {
            const uint64_t key = key_of(pass);
            const int64_t a = fdl_permute(key, sizes[s], 0), b = fdl_permute(key, sizes[s], 1);
            high[a / (sizes[s] / 32) * 32 + b / (sizes[s] / 32)]++;
            low[a % 32 * 32 + b % 32]++;
        }
        assert_uniform(high, 32 * 32);
        assert_uniform(low, 32 * 32);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_size_is_permuted);
    tcase_add_test(tests, many_at_once_go_where_each_goes_alone);
    tcase_add_test(tests, all_orders_of_a_tiny_set_are_equally_likely);
    tcase_add_test(tests, neighbours_land_independently);
}
