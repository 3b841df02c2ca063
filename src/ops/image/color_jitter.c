/* color_jitter and random_grayscale. */
#include "core/base.h"
#include "image/kernels/colour.h"
#include "ops/image/draws.h"
#include "ops/image/painting.h"

static const struct aspect {
    const char *name;
    double neutral;
    void (*adjust)(const fdl_canvas *canvas, double amount);
} aspects[] = {
    {"brightness", 1, fdl_adjust_brightness},
    {"contrast", 1, fdl_adjust_contrast},
    {"saturation", 1, fdl_adjust_saturation},
    {"hue", 0, fdl_adjust_hue},
};

enum {
    ASPECTS = FDL_LENGTH(aspects),
};

typedef struct jitter {
    int column;
    double p;
    fdl_list brightness, contrast, saturation, hue;
    fdl_range ranges[ASPECTS];
} jitter;

static fdl_status open_jitter(void *state, fdl_operator *op, fdl_error *error)
{
    jitter *self = state;
    const fdl_list *lists[] = {&self->brightness, &self->contrast, &self->saturation, &self->hue};
    for (int i = 0; i < ASPECTS; i++) {
        fdl_range *range = &self->ranges[i];
        FDL_TRY(fdl_range_read_around(aspects[i].name, lists[i], aspects[i].neutral, range, error));
        range->least = FDL_MAX(range->least, aspects[i].neutral - 1);
    }
    return fdl_painting_open_colours(op, self->column, &(fdl_column){0}, error);
}

static fdl_status run_jitter(void *state, fdl_sample *sample, fdl_error *error)
{
    const jitter *self = state;
    fdl_random random = fdl_operator_random(sample->op, &sample->ticket);
    if (!fdl_draw_chance(&random, self->p))
        return fdl_painting_skip(sample, error);
    fdl_canvas canvas;
    FDL_TRY(fdl_painting_begin(sample, &canvas, error));
    int waiting[ASPECTS] = {0, 1, 2, 3};
    for (int count = ASPECTS; count > 0; count--) {
        int *next = &waiting[fdl_random_below(&random, count)];
        const double amount = fdl_draw_within(&random, self->ranges[*next]);
        if (amount != aspects[*next].neutral)
            aspects[*next].adjust(&canvas, amount);
        *next = waiting[count - 1];
    }
    return FDL_OK;
}

#define FACTOR_PARAM(field)                                                                 \
    FDL_PARAM(jitter, field, FLOAT), .fallback = "0", .max_count = 2, .min = 0, .max = 255, \
                                     .help = "How far the factor may be from 1, or [least, most]."

const fdl_descriptor fdl_color_jitter_op = {
    .name = "color_jitter",
    .help = "Changes an image's brightness, contrast, saturation and hue by random amounts, in a "
            "random order.",
    .flags = FDL_RANDOM,
    .params =
        (const fdl_param[]){
            {FACTOR_PARAM(brightness)},
            {FACTOR_PARAM(contrast)},
            {FACTOR_PARAM(saturation)},
            {FDL_PARAM(jitter, hue, FLOAT), .fallback = "0", .max_count = 2, .min = -0.5,
             .max = 0.5,
             .help = "The part of the circle that it may turn either way, or [least, most]."},
            {FDL_CHANCE_PARAM(jitter, "1")},
            {FDL_IMAGE_COLUMN_PARAM(jitter)},
            {0},
        },
    .state_size = sizeof(jitter),
    .open = open_jitter,
    .run = run_jitter,
};

typedef struct grayscale {
    int column;
    double p;
} grayscale;

static fdl_status open_grayscale(void *state, fdl_operator *op, fdl_error *error)
{
    const grayscale *self = state;
    return fdl_painting_open_colours(op, self->column, &(fdl_column){0}, error);
}

static fdl_status run_grayscale(void *state, fdl_sample *sample, fdl_error *error)
{
    fdl_random random = fdl_operator_random(sample->op, &sample->ticket);
    if (!fdl_draw_chance(&random, ((const grayscale *)state)->p))
        return fdl_painting_skip(sample, error);
    fdl_canvas canvas;
    FDL_TRY(fdl_painting_begin(sample, &canvas, error));
    fdl_adjust_saturation(&canvas, 0);
    return FDL_OK;
}

const fdl_descriptor fdl_random_grayscale_op = {
    .name = "random_grayscale",
    .help = "Turns some images grey. They keep their number of channels.",
    .flags = FDL_RANDOM,
    .params =
        (const fdl_param[]){
            {FDL_CHANCE_PARAM(grayscale, "0.1")},
            {FDL_IMAGE_COLUMN_PARAM(grayscale)},
            {0},
        },
    .state_size = sizeof(grayscale),
    .open = open_grayscale,
    .run = run_grayscale,
};
