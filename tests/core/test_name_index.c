#include <stdio.h>

#include "core/schema.h"
#include "support/suite.h"

enum {
    /* Comparing each name with all others would take minutes. */
    COLUMNS = 300000,
};

START_TEST(a_wide_schema_finds_each_column_by_name)
{
    fdl_arena arena = {0};
    fdl_schema schema = {0};
    fdl_error error;
    char name[16];
    bool right = true;
    for (int i = 0, id = -1; i < COLUMNS; i++) {
        snprintf(name, sizeof name, "c%d", i);
        right &=
            fdl_schema_put(&schema, &arena, &(fdl_column){name, FDL_INT8}, &id, &error) == FDL_OK &&
            id == i;
    }
    for (int i = 0; i < COLUMNS; i++) {
        snprintf(name, sizeof name, "c%d", i);
        right &= fdl_schema_find(&schema, name) == i;
    }
    ck_assert(right);
    ck_assert_int_eq(fdl_schema_find(&schema, "c"), -1);

    ck_assert_int_eq(fdl_schema_keep(&schema, &arena, (int[]){7, 3}, 2, &error), FDL_OK);
    fdl_schema_rename(&schema, 7, "c5");
    ck_assert_int_eq(fdl_schema_find(&schema, "c3"), 3);
    ck_assert_int_eq(fdl_schema_find(&schema, "c5"), 7);
    ck_assert_int_eq(fdl_schema_find(&schema, "c7"), -1);
    ck_assert_int_eq(fdl_schema_find(&schema, "c8"), -1);
    fdl_arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_wide_schema_finds_each_column_by_name);
}
