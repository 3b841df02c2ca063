#include <math.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "image/kernels/framing.h"
#include "image/kernels/series.h"
#include "ops/image/draws.h"
#include "ops/image/painting.h"

enum {
    ATTEMPTS = 10,
    NOISE_BITS = 12,
    NOISE_VALUES = 1 << NOISE_BITS,
    NOISE_RUN = 64 / NOISE_BITS, /* the values that one hash picks */
};

typedef struct erase {
    int column;
    double p;
    fdl_list scale, ratio, value;
    bool noise;
    fdl_range shares, log_ratios;
    bool planar;
    fdl_pixel pixel;
    uint8_t *quantiles; /* of the noise, in the image's dtype */
} erase;

/* Walks up the normal density in small steps, and notes where each equal part has its middle. */
static void find_normal_quantiles(double *quantiles)
{
    const double step = 1.0 / NOISE_VALUES;
    double x = 0, parts = 0;
    for (int i = 0; i < NOISE_VALUES / 2; i++) {
        while (parts < i + 0.5) {
            parts += fdl_exp(-x * x / 2) / sqrt(2 * M_PI);
            x += step;
        }
        quantiles[i] = x - step / 2;
        quantiles[NOISE_VALUES - 1 - i] = -quantiles[i];
    }
}

static fdl_status make_noise(erase *self, fdl_operator *op, const fdl_column *image,
                             fdl_error *error)
{
    const bool levels = fdl_dtype_is_integer(image->dtype);
    if (levels)
        FDL_TRY(fdl_window_require_pixels(image, error));
    double *quantiles = fdl_arena_zeroed(&op->arena, NOISE_VALUES, sizeof *quantiles);
    self->quantiles = fdl_arena_zeroed(&op->arena, NOISE_VALUES, fdl_dtype_size(image->dtype));
    if (!quantiles || !self->quantiles)
        return fdl_fail_memory(error);
    if (!levels)
        find_normal_quantiles(quantiles);
    for (int i = 0; levels && i < NOISE_VALUES; i++)
        quantiles[i] = (i + 0.5) / NOISE_VALUES * (image->dtype == FDL_UINT8 ? 0x1p8 : 0x1p16);
    fdl_numbers_store(image->dtype, quantiles, self->quantiles, NOISE_VALUES);
    return FDL_OK;
}

static fdl_status open_erase(void *state, fdl_operator *op, fdl_error *error)
{
    erase *self = state;
    FDL_TRY(fdl_range_read("scale", &self->scale, &self->shares, error));
    FDL_TRY(fdl_range_read("ratio", &self->ratio, &self->log_ratios, error));
    self->log_ratios = (fdl_range){fdl_ln(self->log_ratios.least), fdl_ln(self->log_ratios.most)};

    const fdl_field field = op->schema.fields[self->column];
    fdl_column image = field.column;
    self->planar = !op->batched && image.ndim == 3 && image.shape[0] >= 1 &&
                   image.shape[0] <= FDL_MAX_CHANNELS && !fdl_dtype_is_string(image.dtype) &&
                   fdl_channels_come_first(op, self->column, image.shape);
    if (!self->planar)
        FDL_TRY(fdl_window_open(op, self->column, NULL, &image, error));
    op->viewing.takes = false;
    FDL_TRY(fdl_pixel_read("value", &self->value, &image, image.shape[self->planar ? 0 : 2],
                           &self->pixel, error));
    if (self->noise)
        FDL_TRY(make_noise(self, op, &image, error));

    /* If the operator just before stays the column's writer, it writes straight into the batch. No
     * other column can share those pixels yet, so they are erased where they lie. */
    if (field.writer == op->id - 1 && !fdl_field_is_on_device(&field))
        return FDL_OK;
    FDL_TRY(fdl_operator_declare(op, &field.column, NULL, error));
    op->schema.fields[self->column].planar = field.planar;
    return FDL_OK;
}

/* It has no area if none fits. */
static fdl_rect draw_rect(const erase *self, fdl_random *random, int width, int height)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const double area = (double)width * height * fdl_draw_within(random, self->shares);
        const double aspect = fdl_exp(fdl_draw_within(random, self->log_ratios));
        const double h = nearbyint(sqrt(area * aspect)), w = nearbyint(sqrt(area / aspect));
        if (w >= width || h >= height)
            continue;
        const int y = (int)fdl_random_below(random, height - (int)h + 1);
        const int x = (int)fdl_random_below(random, width - (int)w + 1);
        return (fdl_rect){x, y, (int)w, (int)h};
    }
    return (fdl_rect){0};
}

/* NULL when out of memory. */
static uint8_t *writable_pixels(fdl_sample *sample, int column)
{
    const fdl_tensor image = sample->values[column].tensor;
    const fdl_output_slot *output_slot = &sample->output_slots[column];
    if (output_slot->used && output_slot->writer == sample->op->id - 1 &&
        image.data == (output_slot->row ? output_slot->row : output_slot->kept->buffer))
        return image.data;
    uint8_t *copy = fdl_sample_write(sample, column, image.shape);
    return copy ? memcpy(copy, image.data, fdl_tensor_size(&image)) : NULL;
}

static inline void pick_noise(const uint8_t *quantiles, size_t size, uint64_t key, size_t count,
                              uint8_t *to)
{
    for (size_t first = 0; first < count; first += NOISE_RUN) {
        uint64_t bits = fdl_hash(key, first);
        for (size_t i = first; i < FDL_MIN(first + NOISE_RUN, count); i++, bits >>= NOISE_BITS)
            memcpy(to + i * size, quantiles + bits % NOISE_VALUES * size, size);
    }
}

/* `pixel` has the view's channels. */
static void cover(const erase *self, const fdl_view *area, const uint8_t *pixel, uint64_t key)
{
    const size_t size = (size_t)area->depth, count = (size_t)area->width * (size_t)area->channels;
    for (int y = 0; y < area->height; y++) {
        uint8_t *row = fdl_view_row(area, y);
        const uint64_t row_key = fdl_hash(key, (uint64_t)y);
        if (!self->noise)
            fdl_repeat_pixel(pixel, size * (size_t)area->channels, (size_t)area->width, row);
        else if (size == sizeof(float)) /* a constant size turns each copy into a move */
            pick_noise(self->quantiles, sizeof(float), row_key, count, row);
        else if (size == sizeof(uint16_t))
            pick_noise(self->quantiles, sizeof(uint16_t), row_key, count, row);
        else
            pick_noise(self->quantiles, size, row_key, count, row);
    }
}

static fdl_status run_erase(void *state, fdl_sample *sample, fdl_error *error)
{
    const erase *self = state;
    fdl_random random = fdl_operator_random(sample->op, &sample->ticket);
    if (!fdl_draw_chance(&random, self->p))
        return FDL_OK;
    const fdl_tensor image = sample->values[self->column].tensor;
    const int64_t *sides = image.shape + self->planar;
    FDL_TRY(fdl_window_check(&(fdl_tensor){NULL, image.dtype, FDL_HOST, 2, {sides[0], sides[1]}},
                             error));
    fdl_view plane = {
        .pixels = writable_pixels(sample, self->column),
        .width = (int)sides[1],
        .height = (int)sides[0],
        .channels = self->planar || image.ndim == 2 ? 1 : (int)image.shape[2],
        .depth = (int)fdl_dtype_size(image.dtype),
    };
    plane.stride = (ptrdiff_t)fdl_view_row_size(&plane);
    const fdl_rect rect = draw_rect(self, &random, plane.width, plane.height);
    for (ptrdiff_t c = 0; plane.pixels && c < (self->planar ? image.shape[0] : 1); c++) {
        const fdl_view area = fdl_view_crop(plane, rect);
        cover(self, &area, self->pixel.bytes + c * plane.depth, fdl_random_bits(&random));
        plane.pixels += plane.stride * plane.height;
    }
    return sample->failure;
}

const fdl_descriptor fdl_random_erase_op = {
    .name = "random_erase",
    .help = "Covers a random rectangle of some images. It works before or after normalize.",
    .flags = FDL_RANDOM,
    .params =
        (const fdl_param[]){
            {FDL_CHANCE_PARAM(erase, "0.5")},
            {FDL_PARAM(erase, scale, FLOAT), .fallback = "0.02, 0.33", .max_count = 2, .min = 0,
             .max = 1, .help = "The least and most of the image's area to cover."},
            {FDL_PARAM(erase, ratio, FLOAT), .fallback = "0.3, 3.3", .max_count = 2, .min = 0.001,
             .max = 1000, .help = "The least and most of height over width."},
            {FDL_PARAM(erase, value, FLOAT), .fallback = "0", .max_count = FDL_MAX_CHANNELS,
             .help = "What covers it: one value, or one for each channel."},
            {FDL_PARAM(erase, noise, BOOL), .fallback = "false",
             .help = "Covers it with noise instead: standard normal for floats, and uniform for "
                     "levels."},
            {FDL_IMAGE_COLUMN_PARAM(erase)},
            {0},
        },
    .state_size = sizeof(erase),
    .open = open_erase,
    .run = run_erase,
};
