#include "image/kernels/pixels.h"
#include "ops/image/deferred.h"
#include "ops/image/window.h"

typedef struct normalize {
    int column, dtype, layout;
    fdl_list mean, std;
    fdl_normalize pixels;
} normalize;

static void lay_out(const normalize *self, int64_t height, int64_t width, int64_t channels,
                    int64_t shape[3])
{
    const int first = self->pixels.planar;
    shape[first] = height;
    shape[first + 1] = width;
    shape[(first + 2) % 3] = channels;
}

static fdl_status defer_normalize(void *state, fdl_sample *sample, fdl_error *error)
{
    fdl_deferred_update(sample, ((const normalize *)state)->column);
    return FDL_OK;
}

static fdl_status open_normalize(void *state, fdl_operator *op, fdl_error *error)
{
    static const fdl_dtype dtypes[] = {FDL_FLOAT32, FDL_FLOAT16, FDL_BFLOAT16};
    normalize *self = state;
    fdl_column image;
    FDL_TRY(fdl_window_open(op, self->column, NULL, &image, error));
    FDL_TRY(fdl_window_require_pixels(&image, error));
    const int64_t channels = image.shape[2];
    FDL_TRY(fdl_channel_values_check("mean", &self->mean, channels, error));
    FDL_TRY(fdl_channel_values_check("std", &self->std, channels, error));

    const double white = image.dtype == FDL_UINT8 ? UINT8_MAX : UINT16_MAX;
    for (int c = 0; c < channels; c++) {
        const double mean = self->mean.floats[c % self->mean.count];
        const double std = self->std.floats[c % self->std.count];
        self->pixels.scale[c] = (float)(1 / (white * std));
        self->pixels.bias[c] = (float)(-mean / std);
    }
    self->pixels.dtype = image.dtype = dtypes[self->dtype];
    self->pixels.planar = self->layout == 0;
    lay_out(self, image.shape[0], image.shape[1], channels, image.shape);
    FDL_TRY(fdl_operator_declare(op, &image, NULL, error));
    op->schema.fields[self->column].planar = self->pixels.planar;
    fdl_rendering *rendering = NULL;
    FDL_TRY(fdl_deferred_continue(op, self->column, &rendering, error));
    if (rendering)
        rendering->normalize = self->pixels;
    return FDL_OK;
}

static fdl_status run_normalize(void *state, fdl_sample *sample, fdl_error *error)
{
    if (sample->op->schema.fields[((const normalize *)state)->column].rendering)
        return defer_normalize(state, sample, error);
    const normalize *self = state;
    fdl_window window;
    FDL_TRY(fdl_window_take(sample, &window, error));
    int64_t shape[3];
    lay_out(self, window.height, window.width, window.view.channels, shape);
    void *floats = fdl_sample_write(sample, self->column, shape);
    if (floats)
        fdl_pixels_normalize(fdl_kernels_for(sample->op->run->isa), &self->pixels, &window.view,
                             floats);
    return sample->failure;
}

/* The ranges below shut out values for the wrong scale, and the error quotes this. */
#define SCALE_HELP                                                                             \
    "One value, or one for each channel, on the 0..1 scale: divide values that are meant for " \
    "0..255 by 255."

const fdl_descriptor fdl_normalize_op = {
    .name = "normalize",
    .help = "Scales an image's values to 0..1, subtracts `mean` and divides by `std`.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(normalize, mean, FLOAT), .fallback = "0", .max_count = FDL_MAX_CHANNELS,
             .min = -1, .max = 1, .help = SCALE_HELP},
            {FDL_PARAM(normalize, std, FLOAT), .fallback = "1", .max_count = FDL_MAX_CHANNELS,
             .min = 1e-6, .max = 10, .help = SCALE_HELP},
            {FDL_PARAM(normalize, dtype, CHOICE), .fallback = "float32",
             .choices = (const char *const[]){"float32", "float16", "bfloat16", NULL},
             .help = "The type of the result."},
            {FDL_PARAM(normalize, layout, CHOICE), .fallback = "chw",
             .choices = (const char *const[]){"chw", "hwc", NULL},
             .help = "Channels first or last."},
            {FDL_IMAGE_COLUMN_PARAM(normalize)},
            {0},
        },
    .state_size = sizeof(normalize),
    .open = open_normalize,
    .run = run_normalize,
};
