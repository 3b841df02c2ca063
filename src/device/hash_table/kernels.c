/* Describes the hash table's kernels to the registry. The kernels treat values as bytes, and get
 * their type and length as scalar arguments. So one compiled program serves every hash table. */
#include "device/hash_table/table_source.h"
#include "device/registry.h"

/* clang-format off */
#define INPUT(name, dtype) {name, FDL_KERNEL_INPUT, FDL_##dtype}
#define WORKSPACE(name, dtype) {name, FDL_KERNEL_WORKSPACE, FDL_##dtype}
#define OUTPUT(name, dtype) {name, FDL_KERNEL_OUTPUT, FDL_##dtype}
#define INT(name) {name, FDL_KERNEL_SCALAR, FDL_INT32}
#define LONG(name) {name, FDL_KERNEL_SCALAR, FDL_INT64}
#define TABLE(role) \
    role("buckets", UINT8), INT("bucket_count"), INT("bucket_size"), INT("value_size"), LONG("salt")
#define KERNEL(name, ...) {name, table_source, (const fdl_kernel_param[]){__VA_ARGS__, {0}}}
/* clang-format on */

const fdl_kernel fdl_table_kernels[] = {
    KERNEL("table_find", TABLE(INPUT), INPUT("keys", INT64), OUTPUT("values", UINT8),
           OUTPUT("flags", UINT8), INT("count"), INT("mode"), INT("lane_bits"), INT("answers")),
    KERNEL("table_claim", TABLE(WORKSPACE), INPUT("keys", INT64), INPUT("values", UINT8),
           INPUT("flags", UINT8), INT("count"), INT("mode"), INT("first_ticket"), INT("changes"),
           WORKSPACE("census", INT32), OUTPUT("places", INT32), INT("start")),
    KERNEL("table_settle", TABLE(WORKSPACE), INPUT("keys", INT64), INPUT("values", UINT8),
           OUTPUT("flags", UINT8), INT("count"), INT("mode"), INT("lane_bits"), INT("first_ticket"),
           INPUT("places", INT32), INT("kind"), INT("element_size"), LONG("fill_bits"),
           INT("mean_bits"), INT("deviation_bits"), INT("start")),
    KERNEL("table_change", TABLE(WORKSPACE), INPUT("keys", INT64), INT("count"), INT("changes"),
           WORKSPACE("census", INT32)),
    KERNEL("table_change_all", TABLE(WORKSPACE), INT("changes"), WORKSPACE("census", INT32)),
    KERNEL("table_list", TABLE(INPUT), INT("states"), WORKSPACE("listed", INT32),
           OUTPUT("keys", INT64)),
    KERNEL("table_copy_keys", TABLE(INPUT), WORKSPACE("target", UINT8), INT("target_count")),
    KERNEL("table_copy_values", TABLE(INPUT), WORKSPACE("target", UINT8), INT("target_count"),
           INT("lane_bits")),
    KERNEL("table_pair", INPUT("places", INT32), OUTPUT("pairs", INT64), INT("count")),
    KERNEL("table_merge", INPUT("pairs", INT64), OUTPUT("merged", INT64), INT("count"), INT("run")),
    KERNEL("table_sum", TABLE(WORKSPACE), INPUT("pairs", INT64), INPUT("values", UINT8),
           INT("count"), INT("lane_bits"), INT("kind"), INT("element_size"), INT("start")),
    {0},
};
