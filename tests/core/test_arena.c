#include "core/arena.h"
#include "support/suite.h"

START_TEST(arena_pieces_do_not_overlap_and_settle_in_one_block)
{
    fdl_arena arena = {0};
    char *pieces[3][100];
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < 100; i++)
            pieces[round][i] = memset(fdl_arena_alloc(&arena, i * 77 + 1), (int)i, i * 77 + 1);
        for (size_t i = 0; i < 100; i++)
            ck_assert(pieces[round][i][0] == (char)i && pieces[round][i][i * 77] == (char)i);
        fdl_arena_reset(&arena);
    }
    ck_assert_mem_eq(pieces[1], pieces[2], sizeof pieces[1]);
    ck_assert_ptr_null(fdl_arena_zeroed(&arena, SIZE_MAX / 2, 4));
    fdl_arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, arena_pieces_do_not_overlap_and_settle_in_one_block);
}
