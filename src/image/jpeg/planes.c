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

typedef struct conversion {
    fdl_row_maker maker;
    const fdl_kernels *kernels;
    fdl_seek_plan plan;
    fdl_view luma;
    chroma both[2];
    uint8_t *upsampled[2];
    fdl_view to; /* the whole result, or the maker's slots */
} conversion;

static inline const uint8_t *convert_row(fdl_row_maker *maker, int y, int slot)
{
    const conversion *self = (const conversion *)maker;
    const uint8_t *colours[] = {self->upsampled[0], self->upsampled[0]};
    for (int i = 0; i < self->plan.frame->components - 1; i++)
        colours[i] = chroma_row(self->kernels, &self->plan, &self->both[i], self->plan.region.y + y,
                                self->upsampled[i]);
    uint8_t *row = fdl_view_row(&self->to, slot);
    self->kernels->ycc_to_rgb(fdl_view_row(&self->luma, y), colours[0], colours[1],
                              (size_t)self->luma.width, row);
    return row;
}

static bool prepare_chroma(conversion *self, const fdl_plane planes[3], int left, int top,
                           fdl_arena *scratch)
{
    const fdl_jpeg_frame *frame = self->plan.frame;
    const size_t size = (size_t)self->luma.width + 2 * (size_t)FDL_ROW_SLACK;
    for (int i = 0; i < 2; i++) {
        if (!(self->upsampled[i] = fdl_arena_alloc(scratch, size)))
            return false;
        memset(self->upsampled[i], 128, size); /* stays so for a grey image */
    }
    for (int i = 0; i < frame->components - 1; i++) {
        self->both[i] =
            (chroma){planes[i + 1], left, top, FDL_DIVIDE_UP(frame->width, frame->across),
                     FDL_DIVIDE_UP(frame->height, frame->down)};
        if (frame->across == 2)
            repeat_edges(&self->both[i], &self->plan);
    }
    return true;
}

fdl_status fdl_planes_convert(const fdl_kernels *kernels, const fdl_seek_plan *plan,
                              const fdl_plane planes[3], int channels, bool deferred,
                              fdl_arena *scratch, fdl_view *view, fdl_error *error)
{
    const fdl_jpeg_frame *frame = plan->frame;
    const fdl_rect region = plan->region;
    const int left = 8 * plan->first * plan->spacing, top = 8 * plan->mcus.y;
    uint8_t *corner = planes->samples + (size_t)(region.y - top * frame->down) * planes->stride +
                      (region.x - left * frame->across);
    *view = (fdl_view){corner, (ptrdiff_t)planes->stride, region.width, region.height, 1, 1};
    if (frame->components == 1 && channels == 1)
        return FDL_OK;

    conversion *self = fdl_arena_alloc(scratch, sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    *self = (conversion){{convert_row}, kernels, *plan, *view};
    view->channels = 3;
    /* What a kernel writes past a slot's row must not reach the next slot. */
    view->stride =
        3 * (ptrdiff_t)(deferred ? FDL_ROUND_UP(region.width, FDL_ROW_SLACK) : region.width);
    const size_t rows = deferred ? FDL_MADE_ROWS : (size_t)region.height;
    view->pixels =
        fdl_arena_alloc(scratch, rows * (size_t)view->stride + 3 * (size_t)FDL_ROW_SLACK);
    if (!view->pixels || !prepare_chroma(self, planes, left, top, scratch))
        return fdl_fail_memory(error);
    self->to = *view;
    if (deferred)
        view->maker = &self->maker;
    for (int y = 0; !deferred && y < region.height; y++)
        convert_row(&self->maker, y, y);
    return FDL_OK;
}
