#include "core/error.h"
#include "image/kernels/blur.h"
#include "ops/image/draws.h"
#include "ops/image/painting.h"

typedef struct blur {
    int column;
    double p;
    fdl_list kernel_size, sigma;
    fdl_range sigmas;
    int across, down; /* radii */
} blur;

static fdl_status open_blur(void *state, fdl_operator *op, fdl_error *error)
{
    blur *self = state;
    const int64_t width = self->kernel_size.ints[0];
    const int64_t height = self->kernel_size.ints[self->kernel_size.count - 1];
    if (width % 2 == 0 || height % 2 == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "kernel_size must be odd");
    self->across = (int)width / 2;
    self->down = (int)height / 2;
    self->sigmas = (fdl_range){self->sigma.floats[0], self->sigma.floats[0]};
    if (self->sigma.count > 1)
        FDL_TRY(fdl_range_read("sigma", &self->sigma, &self->sigmas, error));
    return fdl_painting_open(op, self->column, &(fdl_column){0}, error);
}

static fdl_status run_blur(void *state, fdl_sample *sample, fdl_error *error)
{
    const blur *self = state;
    fdl_random random = fdl_operator_random(sample->op, &sample->ticket);
    if (!fdl_draw_chance(&random, self->p))
        return fdl_painting_skip(sample, error);
    fdl_canvas canvas;
    FDL_TRY(fdl_painting_begin(sample, &canvas, error));
    const double sigma = fdl_draw_within(&random, self->sigmas);
    return fdl_blur(&canvas, sigma, self->across, self->down) ? FDL_OK : fdl_fail_memory(error);
}

const fdl_descriptor fdl_gaussian_blur_op = {
    .name = "gaussian_blur",
    .help = "Blurs an image by a random amount.",
    .flags = FDL_RANDOM,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(blur, kernel_size, INT), .required = true, .max_count = 2, .min = 1,
             .max = 2 * FDL_MAX_BLUR_RADIUS + 1, .help = "An odd side, or [width, height]."},
            {FDL_PARAM(blur, sigma, FLOAT), .fallback = "0.1, 2", .max_count = 2, .min = 0.001,
             .max = 1000, .help = "The standard deviation in pixels, or [least, most]."},
            {FDL_CHANCE_PARAM(blur, "1")},
            {FDL_IMAGE_COLUMN_PARAM(blur)},
            {0},
        },
    .state_size = sizeof(blur),
    .open = open_blur,
    .run = run_blur,
};
