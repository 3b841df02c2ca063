/* The only public hash table function that reads a sized struct. The others are in
 * src/device/hash_table. */
#include "device/hash_table/table.h"

#include "api/sized.h"

fdl_status fdl_table_open(const fdl_table_options *options, fdl_table **table, fdl_error *error)
{
    fdl_table_options copy = {0};
    *table = NULL;
    if (options)
        FDL_TRY(fdl_read_sized(&copy, sizeof copy, options, "fdl_table_options", error));
    return fdl_table_new(&copy, table, error);
}
