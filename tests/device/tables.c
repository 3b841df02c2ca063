#include "tables.h"

#include <stdlib.h>

#include "core/base.h"

fdl_error failure;

fdl_table *open_table(int place, fdl_table_options options)
{
    fdl_table *table = NULL;
    options.device = place == ON_HOST ? "host" : test_device();
    OK(fdl_table_open(&options, &table, &failure));
    table->plan.salt = 12345;
    return table;
}

int64_t size_of(fdl_table *table)
{
    int64_t size = -1;
    OK(fdl_table_size(table, &size, &failure));
    return size;
}

int64_t capacity_of(fdl_table *table)
{
    int64_t capacity = -1;
    OK(fdl_table_capacity(table, &capacity, &failure));
    return capacity;
}

bool is_dirty(fdl_table *table)
{
    bool dirty = false;
    OK(fdl_table_is_dirty(table, &dirty, &failure));
    return dirty;
}

/* The keys, and then the values. */
static char *entries_of(fdl_table *table, int64_t size)
{
    char *entries = malloc(size * (8 + table->plan.value_size) + 1);
    int64_t count = -1;
    OK(fdl_table_entries(table, KEYS(entries, size), VALUES(table, entries + size * 8, size),
                         &count, &failure));
    ck_assert_int_eq(count, size);
    return entries;
}

void assert_same_entries(fdl_table *first, fdl_table *second)
{
    const int64_t size = size_of(first);
    char *ours = entries_of(first, size), *theirs = entries_of(second, size);
    ck_assert_mem_eq(ours, theirs, size * (8 + first->plan.value_size));
    free(ours);
    free(theirs);
}

static fdl_status append(void *user, fdl_table_slice slice, fdl_error *error)
{
    saved *export = user;
    char *bytes = realloc(export->bytes, export->size + slice.size);
    ck_assert(bytes);
    memcpy(bytes + export->size, slice.data, slice.size);
    export->bytes = bytes;
    export->size += slice.size;
    export->slice_count++;
    export->largest_slice = FDL_MAX(export->largest_slice, slice.size);
    return FDL_OK;
}

saved save(fdl_table *table, fdl_export_kind kind, size_t slice_size)
{
    saved export = {0};
    OK(fdl_table_export(table, kind, slice_size, append, &export, &export.receipt, &failure));
    ck_assert(slice_size == 0 ? export.slice_count == 1 : export.largest_slice <= slice_size);
    return export;
}

fdl_status load(fdl_table *table, const saved *export)
{
    return fdl_table_import(table, &(fdl_table_slice){export->bytes, export->size}, 1, &failure);
}
