#include "core/error.h"
#include "ops/image/chain.h"
#include "ops/image/device_entry.h"
#include "ops/image/parameters.h"

typedef struct to_device {
    int column;
    fdl_device_entry entry;
} to_device;

/* It runs only if the planner has sent its pixels to a device. Only the region that the later steps
 * read is decoded and uploaded. */
static fdl_status run_to_device(void *state, fdl_sample *sample, fdl_error *error)
{
    fdl_chain *chain = NULL;
    FDL_TRY(fdl_chain_take(sample, &chain, error));
    if (chain->next_step)
        fdl_chain_narrow(chain, chain->next_step->source);
    chain->recipe = fdl_recipe_start_from(sample, chain->size, chain->region, &chain->view);
    return chain->recipe ? fdl_chain_give(sample, chain) : fdl_fail_memory(error);
}

static fdl_status open_to_device(void *state, fdl_operator *op, fdl_error *error)
{
    to_device *self = state;
    self->entry.can_send = true;
    const fdl_image_operator part = {self->column, .accepts = FDL_INTEGER_PIXELS,
                                     .gives_image = true, .keeps_scale = true,
                                     .device_entry = &self->entry};
    if (fdl_column_holds_files(fdl_operator_column(op, self->column)))
        return fdl_image_describe(op, &part, error);
    return fdl_image_open(op, &part, &(fdl_column){0}, error);
}

const fdl_descriptor fdl_to_device_op = {
    .name = "to_device",
    .help = "Has the crops, resizes, flips, `pad`, `random_grayscale`, `normalize`, `random_erase` "
            "and `batch` after it run on an OpenCL device; and before `decode_image`, that too for "
            "JPEGs with a seek index. On the host it does nothing.",
    .params = (const fdl_param[]){{FDL_DEVICE_PARAM(to_device)},
                                  {FDL_IMAGE_COLUMN_PARAM(to_device)},
                                  {0}},
    .state_size = sizeof(to_device),
    .flags = FDL_SKIPS_RUN | FDL_READS_ONLY_ITS_COLUMNS,
    .open = open_to_device,
    .start = fdl_device_entry_start,
    .run = run_to_device,
    .free_local = fdl_image_local_free,
};
