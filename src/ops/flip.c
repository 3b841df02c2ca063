#include "ops/deferred.h"
#include "ops/window.h"

typedef struct flip {
    int column;
    double p;
} flip;

static bool draw_flip(const fdl_operator *op, const fdl_ticket *ticket)
{
    fdl_random random = fdl_operator_random(op, ticket);
    return fdl_random_uniform(&random) < ((const flip *)op->state)->p;
}

static fdl_want want_mirrored(const fdl_operator *op, const fdl_ticket *ticket, int width,
                              int height)
{
    fdl_want want = fdl_window_ask(op, ticket, width, height);
    if (want.region.width < width && draw_flip(op, ticket))
        want.region.x = width - want.region.x - want.region.width;
    return want;
}

static fdl_status run_flip(void *state, fdl_sample *sample, fdl_error *error)
{
    fdl_window window;
    FDL_TRY(fdl_window_take(sample, &window, error));
    if (draw_flip(sample->op, &sample->ticket)) {
        window.view.mirrored = !window.view.mirrored;
        window.x = window.width - window.x - window.view.width;
    }
    return fdl_window_give(sample, &window);
}

static fdl_status defer_flip(void *state, fdl_sample *sample, fdl_error *error)
{
    const int column = ((const flip *)state)->column;
    if (draw_flip(sample->op, &sample->ticket))
        fdl_recipe_flip(fdl_deferred_recipe(sample, column));
    fdl_deferred_update(sample, column);
    return FDL_OK;
}

static fdl_status open_flip(void *state, fdl_operator *op, fdl_error *error)
{
    const int column = ((const flip *)state)->column;
    fdl_column image;
    FDL_TRY(fdl_window_open(op, column, want_mirrored, &image, error));
    FDL_TRY(fdl_window_declare(op, image, image.shape[1], image.shape[0], error));
    return fdl_deferred_continue(op, column, defer_flip, NULL, error);
}

const fdl_descriptor fdl_random_flip_op = {
    .name = "random_flip",
    .help = "Mirrors some images, left to right.",
    .flags = FDL_RANDOM,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(flip, p, FLOAT), .fallback = "0.5", .min = 0, .max = 1,
             .help = "The probability."},
            {FDL_IMAGE_COLUMN_PARAM(flip)},
            {0},
        },
    .state_size = sizeof(flip),
    .open = open_flip,
    .run = run_flip,
};
