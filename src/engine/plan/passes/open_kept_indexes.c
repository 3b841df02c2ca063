/* Opens the kept seek indexes, which all decoders share, on the CPU or on a device. */
#include "engine/plan/passes/passes.h"
#include "ops/image/describe.h"
#include "ops/image/kept_indexes.h"

fdl_status fdl_open_kept_indexes(fdl_plan *plan, fdl_error *error)
{
    bool has_decoder = false;
    for (int i = 0; i < plan->run_count; i++)
        has_decoder |= fdl_image_is_decoder(plan->runs[i]);
    if (has_decoder && !(plan->run.kept_indexes = fdl_kept_open()))
        fdl_plan_note(plan, "no seek index is kept, since the cache folder cannot take any");
    return FDL_OK;
}
