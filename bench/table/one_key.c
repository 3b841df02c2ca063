/* What a call with one key costs on the host, in tables of several sizes. */
#include <feedline/table.h>
#include <stdio.h>

#include "core/clock.h"

enum {
    CALLS = 4 << 20,
};

static fdl_status measure(fdl_table *table, int64_t size, fdl_error *error)
{
    int64_t key = 0, value = 0, right = 0;
    uint8_t found = 0;
    const fdl_tensor keys = {&key, FDL_INT64, FDL_HOST, 1, {1}};
    const fdl_tensor values = {&value, FDL_INT64, FDL_HOST, 1, {1}};
    const fdl_tensor mask = {&found, FDL_UINT8, FDL_HOST, 1, {1}};
    const int64_t start = fdl_now();
    for (int64_t i = 0; i < CALLS; i++) {
        key = value = i & (size - 1);
        FDL_TRY(fdl_table_insert(table, &keys, &values, error));
    }
    const int64_t middle = fdl_now();
    for (int64_t i = 0; i < CALLS; i++) {
        key = i & (size - 1);
        FDL_TRY(fdl_table_find(table, &keys, &values, &mask, error));
        right += found && value == key;
    }
    printf("| %lld | %.0f | %.0f |\n", (long long)size, (double)(middle - start) / CALLS,
           (double)(fdl_now() - middle) / CALLS);
    return right == CALLS ? FDL_OK : fdl_fail(error, FDL_ERROR_DATA, "an answer is wrong");
}

int main(void)
{
    puts("| Keys | Insert or assign, ns | Find, ns |\n|---|---|---|");
    for (int64_t size = 1 << 10; size <= 1 << 20; size <<= 5) {
        const fdl_table_options options = {.dtype = FDL_INT64, .device = "host"};
        fdl_table *table = NULL;
        fdl_error error;
        if (fdl_table_open(&options, &table, &error) != FDL_OK ||
            measure(table, size, &error) != FDL_OK) {
            fprintf(stderr, "one_key: %s\n", error.message);
            return 1;
        }
        fdl_table_close(table);
    }
    return 0;
}
