/* What the tests of the hash table share. A test's loop number says where its table lies. */
#ifndef FDL_TESTS_TABLES_H
#define FDL_TESTS_TABLES_H

#include "device/hash_table/table.h"
#include "support/device.h"
#include "support/suite.h"

enum {
    ON_HOST,
    ON_DEVICE,
    PLACES,
};

extern fdl_error failure;

/* For a call that is given `&failure`. */
#define OK(call) ck_assert_msg((call) == FDL_OK, "%s", failure.message)
#define REFUSED(call, status, text)                                                   \
    do {                                                                              \
        ck_assert_int_eq(call, status);                                               \
        ck_assert_msg(strstr(failure.message, text), "it says: %s", failure.message); \
    } while (0)

#define KEYS(data, count) (&(fdl_tensor){(void *)(data), FDL_INT64, FDL_HOST, 1, {count}})
#define FLAGS(data, count) (&(fdl_tensor){(void *)(data), FDL_UINT8, FDL_HOST, 1, {count}})
#define VALUES(table, pointer, count) \
    (&(fdl_tensor){                   \
        (void *)(pointer), (table)->plan.dtype, FDL_HOST, 2, {count, (table)->plan.length}})

/* Its salt is fixed, so that a failure can be repeated. */
fdl_table *open_table(int place, fdl_table_options options);

int64_t size_of(fdl_table *table);
int64_t capacity_of(fdl_table *table);
bool is_dirty(fdl_table *table);

/* Fails unless they have the same keys and values. */
void assert_same_entries(fdl_table *first, fdl_table *second);

typedef struct saved {
    fdl_table_receipt receipt;
    char *bytes; /* all slices, end to end; the caller frees them */
    size_t size;
    size_t slice_count, largest_slice;
} saved;

saved save(fdl_table *table, fdl_export_kind kind, size_t slice_size);
fdl_status load(fdl_table *table, const saved *export);

#endif
