/* The one call on tables that reads a sized struct. The rest are in src/device/table. */
#include "device/hash_table/table.h"

#include "api/sized.h"

fdl_status fdl_table_open(const fdl_table_options *options, fdl_table **table, fdl_error *error)
{
    fdl_table_options ours = {0};
    *table = NULL;
    if (options)
        FDL_TRY(fdl_read_sized(&ours, sizeof ours, options, "fdl_table_options", error));
    return fdl_table_new(&ours, table, error);
}
