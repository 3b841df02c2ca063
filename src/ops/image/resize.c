/* resize and random_resized_crop: both scale a rectangle of the image. */
#include <math.h>

#include "core/base.h"
#include "image/kernels/resize.h"
#include "ops/image/annotations.h"
#include "ops/image/deferred.h"
#include "ops/image/draws.h"
#include "ops/image/window.h"

enum {
    CROP_ATTEMPTS = 10,
    RATIO_BITS = 24,
    MAX_PIXELS = 1 << 28, /* computed at once; a sliver's longer side can grow without bound */
};

typedef struct resize {
    int column, interpolation;
    fdl_list size, scale, ratio;
    fdl_annotations annotations;
    double ratio_roots[RATIO_BITS]; /* (most / least) to the powers 1/2, 1/4 and so on */
} resize;

/* The rectangle that is scaled, and how. */
typedef struct scaling {
    fdl_rect crop;
    fdl_resize resize;
} scaling;

/* Log-uniform. It is built from square roots, which are exact on every CPU, as exp() is not. */
static double draw_ratio(const resize *self, fdl_random *random)
{
    const uint64_t bits = fdl_random_bits(random);
    double ratio = self->ratio.floats[0];
    for (int i = 0; i < RATIO_BITS; i++)
        ratio *= bits >> i & 1 ? self->ratio_roots[i] : 1;
    return ratio;
}

static fdl_rect draw_crop(const resize *self, fdl_random random, int width, int height)
{
    const double *scale = self->scale.floats, *ratio = self->ratio.floats;
    for (int attempt = 0; attempt < CROP_ATTEMPTS; attempt++) {
        const double share = fdl_draw_within(&random, (fdl_range){scale[0], scale[1]});
        const double area = (double)width * height * share, aspect = draw_ratio(self, &random);
        const double w = nearbyint(sqrt(area * aspect)), h = nearbyint(sqrt(area / aspect));
        if (w < 1 || w > width || h < 1 || h > height)
            continue;
        const int y = (int)fdl_random_below(&random, height - (int)h + 1);
        const int x = (int)fdl_random_below(&random, width - (int)w + 1);
        return (fdl_rect){x, y, (int)w, (int)h};
    }
    /* The largest central rectangle of an allowed shape. */
    const double aspect = (double)width / height;
    const int w = aspect > ratio[1] ? (int)FDL_MAX(nearbyint(height * ratio[1]), 1) : width;
    const int h = aspect < ratio[0] ? (int)FDL_MAX(nearbyint(width / ratio[0]), 1) : height;
    return (fdl_rect){(width - w) / 2, (height - h) / 2, w, h};
}

static int64_t scaled_side(int64_t side, int64_t shorter, int64_t size)
{
    return FDL_MIN(size * side / shorter, INT32_MAX);
}

static bool keeps_aspect(const resize *self)
{
    return self->size.count == 1 && self->scale.count == 0;
}

static scaling plan_scaling(const fdl_operator *op, const fdl_ticket *ticket, int width, int height)
{
    const resize *self = op->state;
    fdl_rect crop = {0, 0, width, height}, to = fdl_size_rect(&self->size);
    if (self->scale.count > 0)
        crop = draw_crop(self, fdl_operator_random(op, ticket), width, height);
    if (keeps_aspect(self)) {
        to.width = (int)scaled_side(width, FDL_MIN(width, height), self->size.ints[0]);
        to.height = (int)scaled_side(height, FDL_MIN(width, height), self->size.ints[0]);
    }
    scaling plan = {crop, {crop.width, crop.height, to.width, to.height, self->interpolation, to}};
    plan.resize.quick = self->scale.count > 0; /* a random crop has no levels to reproduce */
    if ((int64_t)to.width * to.height <= MAX_PIXELS && FDL_MAX(to.width, to.height) <= FDL_MAX_SIDE)
        plan.resize.region = fdl_window_ask(op, ticket, to.width, to.height).region;
    else
        plan.resize.region.width = 0;
    return plan;
}

static fdl_rect source_of(const scaling *plan)
{
    fdl_rect source = fdl_resize_source(&plan->resize);
    source.x += plan->crop.x;
    source.y += plan->crop.y;
    return source;
}

static fdl_want want_source(const fdl_operator *op, const fdl_ticket *ticket, int width, int height)
{
    const scaling plan = plan_scaling(op, ticket, width, height);
    if (plan.resize.region.width == 0)
        return (fdl_want){plan.crop};
    /* Masks and boxes go by the image's full size, so it cannot be a draft. */
    const bool reduces = plan.crop.width >= plan.resize.to_width &&
                         plan.crop.height >= plan.resize.to_height &&
                         !fdl_annotations_exist(&((const resize *)op->state)->annotations);
    return (fdl_want){source_of(&plan), reduces};
}

static fdl_status fail_too_large(int width, int height, fdl_error *error)
{
    return fdl_fail(
        error, FDL_ERROR_DATA,
        "the image is %d wide and %d high, and would grow past %d pixels or %d on a side", width,
        height, MAX_PIXELS, FDL_MAX_SIDE);
}

static fdl_status scale_annotations(const resize *self, fdl_sample *sample, int width, int height,
                                    const scaling *plan, fdl_error *error)
{
    const fdl_framing framing = {plan->crop, plan->resize.to_width, plan->resize.to_height};
    return fdl_annotations_frame(&self->annotations, sample, width, height, &framing, error);
}

static fdl_status defer_resize(void *state, fdl_sample *sample, fdl_error *error)
{
    const int column = ((const resize *)state)->column;
    fdl_recipe *recipe = fdl_deferred_recipe(sample, column);
    const scaling plan = plan_scaling(sample->op, &sample->ticket, recipe->width, recipe->height);
    if (plan.resize.region.width == 0)
        return fail_too_large(recipe->width, recipe->height, error);
    FDL_TRY(scale_annotations(state, sample, recipe->width, recipe->height, &plan, error));
    fdl_recipe_crop(recipe, plan.crop);
    fdl_recipe_resize(recipe, &plan.resize);
    fdl_deferred_update(sample, column);
    return FDL_OK;
}

static fdl_status run_resize(void *state, fdl_sample *sample, fdl_error *error)
{
    if (sample->op->schema.fields[((const resize *)state)->column].rendering)
        return defer_resize(state, sample, error);
    fdl_window from;
    FDL_TRY(fdl_window_take(sample, &from, error));
    const scaling plan = plan_scaling(sample->op, &sample->ticket, from.width, from.height);
    const fdl_rect region = plan.resize.region;
    if (region.width == 0)
        return fail_too_large(from.width, from.height, error);
    FDL_TRY(scale_annotations(state, sample, from.width, from.height, &plan, error));

    const fdl_view source = fdl_window_view(&from, source_of(&plan));
    fdl_window to = {source, region.x, region.y, plan.resize.to_width, plan.resize.to_height};
    to.view.width = region.width;
    to.view.height = region.height;
    FDL_TRY(fdl_window_create(sample, &to));
    return fdl_resize_run(fdl_kernels_for(sample->op->run->isa), &plan.resize, &source, &to.view,
                          &sample->scratch, error);
}

static fdl_status declare_result(const resize *self, fdl_operator *op, fdl_error *error)
{
    fdl_column image;
    FDL_TRY(fdl_window_open(op, self->column, want_source, &image, error));
    FDL_TRY(fdl_window_require_pixels(&image, error));
    const fdl_rect size = fdl_size_rect(&self->size);
    if (!keeps_aspect(self))
        return fdl_window_declare(op, image, size.width, size.height, error);

    const int64_t height = image.shape[0], width = image.shape[1], shorter = FDL_MIN(width, height);
    if (shorter < 1 || FDL_MAX(width, height) > FDL_MAX_SIDE)
        return fdl_window_declare(op, image, FDL_VARIES, FDL_VARIES, error);
    return fdl_window_declare(op, image, scaled_side(width, shorter, size.width),
                              scaled_side(height, shorter, size.height), error);
}

static fdl_status open_resize(void *state, fdl_operator *op, fdl_error *error)
{
    resize *self = state;
    fdl_rendering *rendering = NULL;
    FDL_TRY(declare_result(self, op, error));
    FDL_TRY(fdl_annotations_open(&self->annotations, op, error));
    FDL_TRY(fdl_deferred_continue(op, self->column, &rendering, error));
    if (rendering && ++rendering->scaling_count > FDL_MAX_SCALINGS)
        return fdl_fail(error, FDL_ERROR_USAGE, "a device resizes an image at most %d times",
                        FDL_MAX_SCALINGS);
    return FDL_OK;
}

static fdl_status open_random_resized_crop(void *state, fdl_operator *op, fdl_error *error)
{
    resize *self = state;
    fdl_range ratios;
    FDL_TRY(fdl_range_read("scale", &self->scale, &(fdl_range){0}, error));
    FDL_TRY(fdl_range_read("ratio", &self->ratio, &ratios, error));
    double root = ratios.most / ratios.least;
    for (int i = 0; i < RATIO_BITS; i++)
        self->ratio_roots[i] = root = sqrt(root);
    return open_resize(state, op, error);
}

static const char *const filters[] = {
    [FDL_NEAREST] = "nearest", [FDL_BILINEAR] = "bilinear", [FDL_BICUBIC] = "bicubic", NULL};

#define INTERPOLATION_PARAM                                                               \
    FDL_PARAM(resize, interpolation, CHOICE), .fallback = "bilinear", .choices = filters, \
                                              .help = "Bilinear and bicubic are antialiased."

const fdl_descriptor fdl_resize_op = {
    .name = "resize",
    .help = "Scales an image.",
    .params =
        (const fdl_param[]){
            {FDL_SIZE_PARAM(resize), .help = "The shorter side, or [height, width]."},
            {INTERPOLATION_PARAM},
            {FDL_IMAGE_COLUMN_PARAM(resize)},
            {FDL_MASKS_PARAM(resize)},
            {FDL_BOXES_PARAM(resize)},
            {0},
        },
    .state_size = sizeof(resize),
    .open = open_resize,
    .run = run_resize,
};

const fdl_descriptor fdl_random_resized_crop_op = {
    .name = "random_resized_crop",
    .help = "Cuts out a rectangle of random area, shape and place, and scales it.",
    .flags = FDL_RANDOM,
    .params =
        (const fdl_param[]){
            {FDL_SIZE_PARAM(resize), .help = "The side of a square result, or [height, width]."},
            {FDL_PARAM(resize, scale, FLOAT), .max_count = 2, .min = 0, .max = 100,
             .fallback = "0.08, 1", .help = "The least and most of the image's area to take."},
            {FDL_PARAM(resize, ratio, FLOAT), .max_count = 2, .min = 0.001, .max = 1000,
             .fallback = "0.75, 1.3333333333333333",
             .help = "The least and most of width over height."},
            {INTERPOLATION_PARAM},
            {FDL_IMAGE_COLUMN_PARAM(resize)},
            {FDL_MASKS_PARAM(resize)},
            {FDL_BOXES_PARAM(resize)},
            {0},
        },
    .state_size = sizeof(resize),
    .open = open_random_resized_crop,
    .run = run_resize,
};
