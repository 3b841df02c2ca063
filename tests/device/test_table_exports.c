/* Exports: the format, and all that an import must refuse. */
#include <stdlib.h>
#include <xxhash.h>

#include "core/base.h"
#include "device/hash_table/slice.h"
#include "table_export_1.h"
#include "tables.h"

static const fdl_table_options options = {.dtype = FDL_INT16, .length = 3};

enum {
    SLICE_SIZE = FDL_SLICE_OVERHEAD + 28, /* two entries */
};

static void put(fdl_table *table, int64_t key, int16_t first)
{
    const int16_t value[] = {first, (int16_t)(first + 1), -1};
    OK(fdl_table_insert(table, KEYS(&key, 1), VALUES(table, value, 1), &failure));
}

static saved checkpoint(fdl_table *table, fdl_export_kind kind)
{
    const saved export = save(table, kind, SLICE_SIZE);
    OK(fdl_table_confirm(table, export.receipt, &failure));
    return export;
}

/* The history that table_export_1.h holds: a full export and an increment, of two slices each. */
static fdl_table *table_with_history(int place, saved exports[2])
{
    fdl_table *table = open_table(place, options);
    put(table, 0, 10);
    put(table, -1, 20);
    put(table, INT64_MAX, 30);
    exports[0] = checkpoint(table, FDL_EXPORT_FULL);
    put(table, -1, 40);
    put(table, 7, 50);
    OK(fdl_table_erase(table, KEYS(&(int64_t){0}, 1), &failure));
    exports[1] = checkpoint(table, FDL_EXPORT_INCREMENTAL);
    return table;
}

static fdl_table *table, *replica;
static saved exports[2];

static void begin(int place)
{
    table = table_with_history(place, exports);
    replica = open_table(place, options);
}

static void end(void)
{
    fdl_table_close(table);
    fdl_table_close(replica);
    free(exports[0].bytes);
    free(exports[1].bytes);
}

/* Users have stored such exports, so this must pass in every release. */
START_TEST(version_1_is_read_and_written)
{
    begin(_i);
    const size_t first = exports[0].size;
    ck_assert_uint_eq(first + exports[1].size, sizeof table_export_1);
    ck_assert_mem_eq(exports[0].bytes, table_export_1, first);
    ck_assert_mem_eq(exports[1].bytes, table_export_1 + first, exports[1].size);
    OK(load(replica, &(saved){.bytes = table_export_1, .size = 186}));
    OK(load(replica, &(saved){.bytes = table_export_1 + 186, .size = 180}));
    assert_same_entries(table, replica);
    ck_assert(!is_dirty(replica));
    end();
}
END_TEST

START_TEST(every_damaged_byte_and_every_cut_is_refused)
{
    begin(_i);
    OK(load(replica, &exports[0]));
    for (saved *export = exports; export < exports + 2; export ++) {
        for (size_t at = 0; at < export->size; at++) {
            saved cut = {.bytes = memcpy(malloc(at + !at), export->bytes, at), .size = at};
            ck_assert_int_eq(load(replica, &cut), FDL_ERROR_DATA);
            free(cut.bytes);
            ((uint8_t *)export->bytes)[at] ^= 1U << at % 8;
            ck_assert_int_eq(load(replica, export), FDL_ERROR_DATA);
            ((uint8_t *)export->bytes)[at] ^= 1U << at % 8;
        }
    }
    const saved untouched = save(replica, FDL_EXPORT_FULL, SLICE_SIZE);
    ck_assert_mem_eq(untouched.bytes + 64, exports[0].bytes + 64, 28);
    free(untouched.bytes);
    OK(load(replica, &exports[1]));
    assert_same_entries(table, replica);
    end();
}
END_TEST

static const struct {
    size_t offset, size;
    uint64_t value;
    const char *message;
} forgeries[] = {
    {8, 4, 2, "it has version 2"},
    {12, 2, FDL_TEXT, "header is damaged"},
    {12, 2, FDL_UINT16, "its values are uint16 [3], and the table's are int16 [3]"},
    {14, 2, 4, "header is damaged"},
    {16, 8, UINT64_MAX / 2 - 3, "header is damaged"},
    {24, 8, INT64_MAX, "header is damaged"},
    {48, 8, UINT64_MAX / 14 + 1, "cut short"}, /* whose sizes wrap round */
    {56, 8, UINT64_MAX / 8 + 1, "cut short"},
};

START_TEST(a_right_checksum_does_not_excuse_a_wrong_header)
{
    begin(ON_HOST);
    memcpy(exports[0].bytes + forgeries[_i].offset, &forgeries[_i].value, forgeries[_i].size);
    const uint64_t checksum = XXH3_64bits(exports[0].bytes, SLICE_SIZE - 8);
    memcpy(exports[0].bytes + SLICE_SIZE - 8, &checksum, 8);
    REFUSED(load(replica, &exports[0]), FDL_ERROR_DATA, forgeries[_i].message);
    ck_assert_int_eq(size_of(replica), 0);
    end();
}
END_TEST

#define IMPORT(...)                                             \
    fdl_table_import(replica, (fdl_table_slice[]){__VA_ARGS__}, \
                     FDL_LENGTH(((fdl_table_slice[]){__VA_ARGS__})), &failure)

START_TEST(slices_must_be_complete_and_in_order)
{
    begin(_i);
    const fdl_table_slice first = {exports[0].bytes, SLICE_SIZE};
    const fdl_table_slice second = {exports[0].bytes + SLICE_SIZE, exports[0].size - SLICE_SIZE};
    const fdl_table_slice other = {exports[1].bytes + SLICE_SIZE, exports[1].size - SLICE_SIZE};
    REFUSED(IMPORT(first), FDL_ERROR_DATA, "slice 1 of the export: it is missing");
    REFUSED(IMPORT(second, first), FDL_ERROR_DATA, "slice 1 is in its place");
    REFUSED(IMPORT(first, other), FDL_ERROR_DATA, "belongs to another export");
    REFUSED(IMPORT(first, second, second), FDL_ERROR_DATA, "more follows");
    ck_assert_int_eq(size_of(replica), 0);
    put(replica, 99, 0);
    OK(IMPORT(first, second));
    ck_assert_int_eq(size_of(replica), 3);
    end();
}
END_TEST

START_TEST(an_increment_follows_only_its_own_export)
{
    begin(_i);
    REFUSED(load(replica, &exports[1]), FDL_ERROR_DATA, "increment 2 cannot follow export 0");
    OK(load(replica, &exports[0]));
    put(replica, 99, 0);
    REFUSED(load(replica, &exports[1]), FDL_ERROR_USAGE, "changes of its own");

    const saved fork = checkpoint(replica, FDL_EXPORT_INCREMENTAL);
    const saved third = checkpoint(table, FDL_EXPORT_INCREMENTAL);
    ck_assert_int_eq(fork.receipt.sequence, 2);
    REFUSED(load(replica, &third), FDL_ERROR_DATA, "follows another export 2");
    REFUSED(load(replica, &exports[1]), FDL_ERROR_DATA, "increment 2 cannot follow export 2");
    ck_assert_int_eq(size_of(replica), 4);
    free(fork.bytes);
    free(third.bytes);
    end();
}
END_TEST

static fdl_status full_disk(void *user, fdl_table_slice slice, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_SYSTEM, "the disk is full");
}

static fdl_status meddle(void *user, fdl_table_slice slice, fdl_error *error)
{
    return fdl_table_clear(user, error);
}

START_TEST(only_a_confirmation_resets_statuses)
{
    begin(_i);
    OK(load(replica, &exports[0]));
    OK(load(replica, &exports[1]));
    put(table, 1, 60);
    const fdl_export_kind kind = FDL_EXPORT_INCREMENTAL;
    REFUSED(fdl_table_export(table, kind, 0, full_disk, NULL, NULL, &failure), FDL_ERROR_SYSTEM,
            "disk is full");
    REFUSED(fdl_table_export(table, kind, 0, meddle, table, NULL, &failure), FDL_ERROR_USAGE,
            "within its own export");
    REFUSED(fdl_table_export(table, kind, 85, meddle, table, NULL, &failure), FDL_ERROR_USAGE,
            "takes 86 bytes");
    const saved lost = save(table, kind, 0);
    put(table, 2, 70);
    const saved stored = save(table, kind, 0);
    REFUSED(fdl_table_confirm(table, lost.receipt, &failure), FDL_ERROR_USAGE,
            "not that of the table's latest");
    ck_assert(is_dirty(table));
    OK(fdl_table_confirm(table, stored.receipt, &failure));
    ck_assert(!is_dirty(table));
    OK(load(replica, &stored));
    assert_same_entries(table, replica);
    free(lost.bytes);
    free(stored.bytes);
    end();
}
END_TEST

/* These values are more than one piece, of those in which they go to a device and come back. */
START_TEST(a_large_export_moves_between_host_and_device)
{
    if (device_is_simulated())
        skip_test("it is too large to simulate");
    const fdl_table_options wide = {.dtype = FDL_INT64, .length = 1 << 16};
    fdl_table *host = open_table(ON_HOST, wide), *device = open_table(ON_DEVICE, wide);
    int64_t *values = malloc((size_t)40 << 19);
    for (int64_t i = 0; i < 40 << 16; i++)
        values[i] = i;
    OK(fdl_table_insert(host, KEYS(values, 40), VALUES(host, values, 40), &failure));
    const saved there = save(host, FDL_EXPORT_INCREMENTAL, 0);
    OK(load(device, &there));
    const saved back = save(device, FDL_EXPORT_FULL, 0);
    ck_assert_uint_eq(back.size, FDL_SLICE_OVERHEAD + (size_t)40 * 8 + ((size_t)40 << 19));
    ck_assert(memcmp(back.bytes + 64 + (size_t)40 * 8, values, (size_t)40 << 19) == 0);
    free(values), free(there.bytes), free(back.bytes);
    fdl_table_close(host);
    fdl_table_close(device);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, version_1_is_read_and_written, 0, PLACES);
    tcase_add_loop_test(tests, every_damaged_byte_and_every_cut_is_refused, 0, PLACES);
    tcase_add_loop_test(tests, a_right_checksum_does_not_excuse_a_wrong_header, 0,
                        FDL_LENGTH(forgeries));
    tcase_add_loop_test(tests, slices_must_be_complete_and_in_order, 0, PLACES);
    tcase_add_loop_test(tests, an_increment_follows_only_its_own_export, 0, PLACES);
    tcase_add_loop_test(tests, only_a_confirmation_resets_statuses, 0, PLACES);
    tcase_add_test(tests, a_large_export_moves_between_host_and_device);
}
