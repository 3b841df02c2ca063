/* Converts decoded planes of luma and chroma to pixels. */
#include "core/base.h"
#include "core/error.h"
#include "image/jpeg/blocks.h"

/* The decoded part of a chroma plane. Coordinates are in chroma samples of the whole image. */
typedef struct chroma {
    fdl_plane plane;
    int left, top;     /* of the decoded part */
    int width, height; /* of the whole image's chroma plane */
} chroma;

static uint8_t *sample_at(const chroma *self, int x, int y)
{
    return self->plane.samples + (ptrdiff_t)(y - self->top) * (ptrdiff_t)self->plane.stride + x -
           self->left;
}

/* Repeats the first and last samples of each row one step beyond the image's edges. */
static void repeat_edges(const chroma *self, const fdl_seek_plan *plan)
{
    const bool right = plan->mcus.x + plan->mcus.width == plan->frame->mcu_columns;
    for (int y = self->top; y < self->top + 8 * plan->mcus.height; y++) {
        if (plan->mcus.x == 0)
            *sample_at(self, -1, y) = *sample_at(self, 0, y);
        if (right)
            *sample_at(self, self->width, y) = *sample_at(self, self->width - 1, y);
    }
}

static const uint8_t *chroma_row(const fdl_kernels *kernels, const fdl_seek_plan *plan,
                                 const chroma *self, int y, uint8_t *buffer)
{
    const fdl_rect region = plan->region;
    if (plan->frame->across == 1)
        return sample_at(self, region.x, y);
    const bool tall = plan->frame->down == 2;
    const int near = y >> tall, far = tall ? near + (y % 2 ? 1 : -1) : near;
    kernels->upsample(sample_at(self, region.x / 2, near),
                      sample_at(self, region.x / 2, FDL_CLAMP(far, 0, self->height - 1)),
                      (size_t)(region.x % 2 + region.width + 1) / 2, tall, buffer);
    return buffer + region.x % 2;
}

fdl_status fdl_planes_convert(const fdl_kernels *kernels, const fdl_seek_plan *plan,
                              const fdl_plane planes[3], int channels, fdl_arena *scratch,
                              fdl_view *view, fdl_error *error)
{
    const fdl_jpeg_frame *frame = plan->frame;
    const fdl_rect region = plan->region;
    const int left = 8 * plan->first * plan->spacing, top = 8 * plan->mcus.y;
    const fdl_view luma = {planes->samples +
                               (size_t)(region.y - top * frame->down) * planes->stride +
                               (region.x - left * frame->across),
                           (ptrdiff_t)planes->stride,
                           region.width,
                           region.height,
                           1,
                           1};
    *view = luma;
    if (frame->components == 1 && channels == 1)
        return FDL_OK;

    const size_t width = (size_t)region.width, buffer_size = width + 2 * (size_t)FDL_ROW_SLACK;
    uint8_t *rows = fdl_arena_alloc(scratch, 2 * buffer_size);
    view->channels = 3;
    view->stride = (ptrdiff_t)(3 * width);
    view->pixels = fdl_arena_alloc(scratch, 3 * (width * (size_t)region.height + FDL_ROW_SLACK));
    if (!rows || !view->pixels)
        return fdl_fail_memory(error);
    memset(rows, 128, 2 * buffer_size);
    chroma both[2];
    for (int i = 0; i < frame->components - 1; i++) {
        both[i] = (chroma){planes[i + 1], left, top, FDL_DIVIDE_UP(frame->width, frame->across),
                           FDL_DIVIDE_UP(frame->height, frame->down)};
        if (frame->across == 2)
            repeat_edges(&both[i], plan);
    }
    for (int y = 0; y < region.height; y++) {
        const uint8_t *colours[] = {rows, rows};
        for (int i = 0; i < frame->components - 1; i++)
            colours[i] =
                chroma_row(kernels, plan, &both[i], region.y + y, rows + (size_t)i * buffer_size);
        kernels->ycc_to_rgb(fdl_view_row(&luma, y), colours[0], colours[1], width,
                            fdl_view_row(view, y));
    }
    return FDL_OK;
}
