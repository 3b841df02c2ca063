#include "ops/image/annotations.h"
#include "ops/image/deferred.h"
#include "ops/image/draws.h"
#include "ops/image/window.h"

typedef struct flip {
    int column;
    double p;
    fdl_annotations annotations;
} flip;

static bool draw_flip(const fdl_operator *op, const fdl_ticket *ticket)
{
    fdl_random random = fdl_operator_random(op, ticket);
    return fdl_draw_chance(&random, ((const flip *)op->state)->p);
}

static fdl_want want_mirrored(const fdl_operator *op, const fdl_ticket *ticket, int width,
                              int height)
{
    fdl_want want = fdl_window_ask(op, ticket, width, height);
    if (want.region.width < width && draw_flip(op, ticket))
        want.region.x = width - want.region.x - want.region.width;
    want.reduces &= !fdl_annotations_exist(&((const flip *)op->state)->annotations);
    return want;
}

static fdl_status flip_annotations(const flip *self, fdl_sample *sample, int width, int height,
                                   bool flips, fdl_error *error)
{
    if (!fdl_annotations_exist(&self->annotations))
        return FDL_OK;
    const fdl_framing framing = {{0, 0, width, height}, width, height, flips};
    return fdl_annotations_frame(&self->annotations, sample, width, height, &framing, error);
}

static fdl_status defer_flip(void *state, fdl_sample *sample, fdl_error *error);

static fdl_status run_flip(void *state, fdl_sample *sample, fdl_error *error)
{
    if (sample->op->schema.fields[((const flip *)state)->column].rendering)
        return defer_flip(state, sample, error);
    fdl_window window;
    FDL_TRY(fdl_window_take(sample, &window, error));
    const bool flips = draw_flip(sample->op, &sample->ticket);
    FDL_TRY(flip_annotations(state, sample, window.width, window.height, flips, error));
    if (flips) {
        window.view.mirrored = !window.view.mirrored;
        window.x = window.width - window.x - window.view.width;
    }
    return fdl_window_give(sample, &window);
}

static fdl_status defer_flip(void *state, fdl_sample *sample, fdl_error *error)
{
    const int column = ((const flip *)state)->column;
    fdl_recipe *recipe = fdl_deferred_recipe(sample, column);
    const bool flips = draw_flip(sample->op, &sample->ticket);
    FDL_TRY(flip_annotations(state, sample, recipe->width, recipe->height, flips, error));
    if (flips)
        fdl_recipe_flip(recipe);
    fdl_deferred_update(sample, column);
    return FDL_OK;
}

static fdl_status open_flip(void *state, fdl_operator *op, fdl_error *error)
{
    flip *self = state;
    fdl_column image;
    FDL_TRY(fdl_window_open(op, self->column, want_mirrored, &image, error));
    FDL_TRY(fdl_window_declare(op, image, image.shape[1], image.shape[0], error));
    FDL_TRY(fdl_annotations_open(&self->annotations, op, error));
    return fdl_deferred_continue(op, self->column, NULL, error);
}

const fdl_descriptor fdl_random_flip_op = {
    .name = "random_flip",
    .help = "Mirrors some images, left to right.",
    .flags = FDL_RANDOM,
    .params =
        (const fdl_param[]){
            {FDL_CHANCE_PARAM(flip, "0.5")},
            {FDL_IMAGE_COLUMN_PARAM(flip)},
            {FDL_MASKS_PARAM(flip)},
            {FDL_BOXES_PARAM(flip)},
            {0},
        },
    .state_size = sizeof(flip),
    .open = open_flip,
    .run = run_flip,
};
