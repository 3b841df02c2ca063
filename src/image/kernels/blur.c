#include "image/kernels/blur.h"

#include <string.h>

#include "core/base.h"
#include "image/kernels/framing.h"
#include "image/kernels/series.h"

typedef struct bell {
    float weights[FDL_MAX_BLUR_RADIUS + 1]; /* from the middle outwards */
    int radius;
} bell;

/* Leaves out the taps that are too light to matter at this depth. */
static void shape_bell(bell *self, double sigma, int radius, int depth)
{
    self->radius = (int)FDL_MIN(sigma * (depth == 1 ? 4 : 6), radius);
    double sum = -1;
    for (int i = 0; i <= self->radius; i++) {
        self->weights[i] = (float)fdl_exp(-i * i / (2 * sigma * sigma));
        sum += 2.0 * self->weights[i];
    }
    for (int i = 0; i <= self->radius; i++)
        self->weights[i] = (float)(self->weights[i] / sum);
}

/* `row` has free space for the bell's radius on both sides. */
static void blur_across(const fdl_canvas *canvas, const bell *across, int y, float *row, float *to)
{
    const fdl_view *view = &canvas->view;
    const ptrdiff_t channels = view->channels;
    const size_t length = (size_t)(view->width * channels), size = (size_t)channels * sizeof *row;
    const float *taps[2 * FDL_MAX_BLUR_RADIUS + 1];
    canvas->kernels->widen(fdl_view_row(view, y), view->depth, length, row);
    for (int i = -across->radius; i <= across->radius; i++) {
        const int x = i < 0 ? i : view->width - 1 + i;
        if (i != 0)
            memcpy(row + x * channels,
                   row + fdl_border_fold(FDL_REFLECT, x, view->width) * channels, size);
        taps[across->radius + i] = row + i * channels;
    }
    canvas->kernels->convolve(taps + across->radius, across->weights, across->radius, length, to);
}

/* Rows that are blurred across wait in a ring, so each is read before its result replaces it. */
bool fdl_blur(const fdl_canvas *canvas, double sigma, int radius_across, int radius_down)
{
    const fdl_view *view = &canvas->view;
    bell across, down;
    shape_bell(&across, sigma, radius_across, view->depth);
    shape_bell(&down, sigma, radius_down, view->depth);
    const size_t length = (size_t)view->width * (size_t)view->channels;
    const size_t margin = (size_t)across.radius * (size_t)view->channels;
    const size_t ring_rows = (size_t)FDL_MIN(2 * down.radius + 1, view->height);
    float *ring = fdl_arena_alloc(canvas->scratch, ring_rows * length * sizeof *ring);
    float *row = fdl_arena_alloc(canvas->scratch, (length + 2 * margin) * sizeof *row);
    if (!ring || !row)
        return false;

    const float *taps[2 * FDL_MAX_BLUR_RADIUS + 1];
    for (int y = 0, next = 0; y < view->height; y++) {
        for (; next <= y + down.radius && next < view->height; next++)
            blur_across(canvas, &across, next, row + margin,
                        ring + (size_t)next % ring_rows * length);
        for (int i = -down.radius; i <= down.radius; i++) {
            const size_t source = (size_t)fdl_border_fold(FDL_REFLECT, y + i, view->height);
            taps[down.radius + i] = ring + source % ring_rows * length;
        }
        canvas->kernels->convolve(taps + down.radius, down.weights, down.radius, length, row);
        canvas->kernels->narrow(row, view->depth, length, fdl_view_row(view, y));
    }
    return true;
}

bool fdl_adjust_sharpness(const fdl_canvas *canvas, double factor)
{
    const fdl_view *view = &canvas->view;
    const uint8_t *before = fdl_arena_copy(canvas->scratch, view->pixels, fdl_canvas_size(canvas));
    const ptrdiff_t step = view->channels, inner = view->stride - 2 * step;
    for (int y = 1; before && inner > 0 && y < view->height - 1; y++)
        canvas->kernels->sharpen(before + y * view->stride + step, step, view->stride,
                                 (size_t)inner, (float)factor, fdl_view_row(view, y) + step);
    return before != NULL;
}
