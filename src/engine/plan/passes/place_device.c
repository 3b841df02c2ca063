/* Decides which work on images a device does. */
#include "engine/plan/passes/passes.h"

fdl_status fdl_place_device(fdl_plan *plan, fdl_error *error)
{
    const fdl_schema *delivered = &fdl_plan_root(plan)->schema;
    for (int i = 0; i < delivered->count; i++) {
        if (fdl_schema_at(delivered, i)->rendering)
            return fdl_fail(
                error, FDL_ERROR_USAGE,
                "a device makes column '%s' a batch at a time; add batch, or use the device host",
                fdl_schema_at(delivered, i)->column.name);
    }
    return FDL_OK;
}
