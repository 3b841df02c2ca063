#include "ops/image/deferred.h"
#include "ops/image/window.h"

typedef struct to_device {
    int column;
    const char *device;
} to_device;

/* Only what the operators after it will look at is decoded and uploaded. */
static fdl_status run_to_device(void *state, fdl_sample *sample, fdl_error *error)
{
    fdl_window window;
    FDL_TRY(fdl_window_take(sample, &window, error));
    const fdl_rect region =
        fdl_window_ask(sample->op, &sample->ticket, window.width, window.height).region;
    return fdl_deferred_upload(sample, ((const to_device *)state)->column, &window, region, error);
}

static fdl_status open_to_device(void *state, fdl_operator *op, fdl_error *error)
{
    const to_device *self = state;
    fdl_column image;
    fdl_renderer *renderer = NULL;
    if (fdl_column_holds_files(fdl_operator_column(op, self->column)))
        return fdl_deferred_begin(op, self->column, self->device, &renderer, error);
    FDL_TRY(fdl_window_open(op, self->column, fdl_window_ask, &image, error));
    FDL_TRY(fdl_window_require_pixels(&image, error));
    FDL_TRY(fdl_deferred_begin(op, self->column, self->device, &renderer, error));
    op->viewing.gives = true;
    op->flags &= renderer ? ~(unsigned)FDL_SKIPS_RUN : ~0U;
    return FDL_OK;
}

const fdl_descriptor fdl_to_device_op = {
    .name = "to_device",
    .help = "Has the crops, resizes, flips, `normalize` and `batch` after it run on an OpenCL "
            "device; and before `decode_image`, that too for JPEGs with a seek index. On the host "
            "it does nothing.",
    .params = (const fdl_param[]){{FDL_DEVICE_PARAM(to_device)},
                                  {FDL_IMAGE_COLUMN_PARAM(to_device)},
                                  {0}},
    .state_size = sizeof(to_device),
    .flags = FDL_SKIPS_RUN,
    .open = open_to_device,
    .run = run_to_device,
    .free_local = fdl_image_local_free,
};
