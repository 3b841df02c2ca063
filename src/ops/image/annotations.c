#include "ops/image/annotations.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "ops/image/parameters.h"

fdl_status fdl_boxes_require(const fdl_column *column, fdl_error *error)
{
    const bool in_rows =
        column->ndim == 2 && (column->shape[1] == 4 || column->shape[1] == FDL_VARIES);
    if (!fdl_dtype_is_string(column->dtype) && (column->ndim == 1 || in_rows))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, but boxes are numbers, as [?, 4]",
                    column->name, fdl_column_type_text(column).text);
}

static const char *name_of(const fdl_sample *sample, int column)
{
    return sample->op->schema.fields[column].column.name;
}

fdl_status fdl_boxes_count(const fdl_sample *sample, int column, int64_t *count, fdl_error *error)
{
    const fdl_tensor *boxes = &sample->values[column].tensor;
    *count = fdl_tensor_count(boxes) / 4;
    if (boxes->ndim == 1 ? boxes->shape[0] % 4 == 0 : boxes->shape[0] == 0 || boxes->shape[1] == 4)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA, "column '%s' is %s, but a box has four numbers",
                    name_of(sample, column),
                    fdl_type_text(boxes->dtype, boxes->ndim, boxes->shape).text);
}

static fdl_status redeclare(fdl_operator *op, int id, const fdl_column *column, fdl_error *error)
{
    if (op->schema.fields[id].writer == op->id)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' is named twice among column, masks and boxes", column->name);
    return fdl_operator_declare(op, column, NULL, error);
}

static fdl_status open_mask(const fdl_annotations *self, fdl_operator *op, const fdl_column *image,
                            int id, fdl_pixel *fill, fdl_error *error)
{
    fdl_column mask = op->schema.fields[id].column;
    const int64_t channels = mask.ndim == 3 ? mask.shape[2] : mask.ndim == 2;
    if (mask.dtype == FDL_BYTES)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' holds bytes; put decode_mask before this", mask.name);
    if (mask.dtype == FDL_TEXT || channels < 1 || channels > FDL_MAX_CHANNELS)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' is %s, but a mask is [height, width], or that with a fixed "
                        "number of up to %d channels",
                        mask.name, fdl_column_type_text(&mask).text, FDL_MAX_CHANNELS);
    const fdl_list value = {1, .floats = &self->mask_fill};
    FDL_TRY(fdl_pixel_read("mask_fill", &value, &mask, channels, fill, error));
    mask.shape[0] = image->shape[0];
    mask.shape[1] = image->shape[1];
    op->schema.fields[id].lengths = FDL_EVERY_VARYING_AXIS;
    return redeclare(op, id, &mask, error);
}

fdl_status fdl_annotations_open(fdl_annotations *self, fdl_operator *op, const fdl_column *image,
                                const char **name, fdl_error *error)
{
    self->fills = fdl_arena_zeroed(&op->arena, (size_t)self->masks.count, sizeof *self->fills);
    if (!self->fills)
        return fdl_fail_memory(error);
    for (int i = 0; i < self->masks.count; i++)
        FDL_TRY(open_mask(self, op, image, self->masks.columns[i], &self->fills[i], error));
    for (int i = 0; i < self->boxes.count; i++) {
        fdl_column boxes = *fdl_operator_column(op, self->boxes.columns[i]);
        FDL_TRY(fdl_boxes_require(&boxes, error));
        boxes.dtype = FDL_FLOAT32;
        op->schema.fields[self->boxes.columns[i]].lengths = (fdl_length_axes){FDL_LENGTHS_KNOWN, 1};
        FDL_TRY(redeclare(op, self->boxes.columns[i], &boxes, error));
    }
    const fdl_list *named = self->boxes.count > 0 ? &self->boxes : &self->masks;
    if (named->count > 0)
        *name = fdl_operator_column(op, named->columns[named->count - 1])->name;
    return FDL_OK;
}

static fdl_status take_mask(const fdl_sample *sample, int column, int width, int height,
                            fdl_view *view, fdl_error *error)
{
    const fdl_tensor *mask = &sample->values[column].tensor;
    *view = (fdl_view){mask->data,
                       0,
                       width,
                       height,
                       mask->ndim == 3 ? (int)mask->shape[2] : 1,
                       (int)fdl_dtype_size(mask->dtype)};
    view->stride = (ptrdiff_t)fdl_view_row_size(view);
    if (mask->shape[0] == height && mask->shape[1] == width)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the image is %d wide and %d high, but its mask '%s' is %" PRId64
                    " wide and %" PRId64 " high",
                    width, height, name_of(sample, column), mask->shape[1], mask->shape[0]);
}

/* The caller has set the view's size, channels and depth. */
static fdl_status create_mask(fdl_sample *sample, int column, fdl_view *view)
{
    view->stride = (ptrdiff_t)fdl_view_row_size(view);
    view->pixels =
        fdl_sample_write(sample, column, (int64_t[]){view->height, view->width, view->channels});
    return view->pixels ? FDL_OK : FDL_ERROR_SYSTEM;
}

/* Gives the upright box around the moved corners. */
static void move_box(const double box[4], const fdl_affine *map, int width, int height, float to[4])
{
    fdl_point low = {width, height}, high = {0, 0};
    for (int corner = 0; corner < 4; corner++) {
        const fdl_point point =
            fdl_affine_apply(map, (fdl_point){box[corner & 1 ? 2 : 0], box[corner & 2 ? 3 : 1]});
        low = (fdl_point){FDL_MIN(low.x, point.x), FDL_MIN(low.y, point.y)};
        high = (fdl_point){FDL_MAX(high.x, point.x), FDL_MAX(high.y, point.y)};
    }
    to[0] = (float)FDL_MAX(low.x, 0);
    to[1] = (float)FDL_MAX(low.y, 0);
    to[2] = (float)FDL_MIN(high.x, width);
    to[3] = (float)FDL_MIN(high.y, height);
    if (box[0] == box[2] || box[1] == box[3] || to[0] >= to[2] || to[1] >= to[3])
        memset(to, 0, 4 * sizeof *to);
}

/* Whether a box has an area, but covers only a part of the picture's first pixel. */
static bool is_in_fractions(const double box[4])
{
    return box[0] >= 0 && box[1] >= 0 && box[0] < box[2] && box[1] < box[3] && box[2] <= 1 &&
           box[3] <= 1 && (box[2] - box[0]) * (box[3] - box[1]) < 1;
}

/* `width` and `height` are the size of the result. */
static fdl_status move_boxes(const fdl_annotations *self, fdl_sample *sample, int column,
                             const fdl_affine *map, int width, int height, fdl_error *error)
{
    const fdl_tensor from = sample->values[column].tensor;
    int64_t count = 0;
    FDL_TRY(fdl_boxes_count(sample, column, &count, error));
    float *to = fdl_sample_write(sample, column, from.shape);
    bool all_in_fractions = to && count > 0;
    for (size_t i = 0; to && i < (size_t)count; i++) {
        double box[4];
        fdl_numbers_load(from.dtype, (char *)from.data + 4 * i * fdl_dtype_size(from.dtype), box,
                         4);
        if (!isfinite(box[0] + box[1] + box[2] + box[3]) || box[0] > box[2] || box[1] > box[3])
            return fdl_fail(error, FDL_ERROR_DATA,
                            "column '%s' has the box [%g, %g, %g, %g], which cannot be [left, top, "
                            "right, bottom]",
                            name_of(sample, column), box[0], box[1], box[2], box[3]);
        all_in_fractions &= is_in_fractions(box);
        move_box(box, map, width, height, to + 4 * i);
    }
    /* An earlier operator may have made a box that small, so only the first can tell. */
    if (all_in_fractions && self->first_to_move)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the boxes in column '%s' lie between 0 and 1, but must be in pixels; "
                        "multiply them by the image's width and height",
                        name_of(sample, column));
    return sample->failure;
}

static fdl_affine affine_of(const fdl_framing *framing)
{
    const fdl_rect shown = framing->shown;
    const double across = (framing->mirrored ? -1.0 : 1.0) * framing->width / shown.width;
    const double down = (double)framing->height / shown.height;
    const int left = framing->mirrored ? shown.x + shown.width : shown.x;
    return (fdl_affine){{across, 0}, {0, down}, {-left * across, -shown.y * down}};
}

static bool changes_nothing(const fdl_step *step)
{
    const fdl_rect whole = fdl_whole(step->from);
    return step->motion == FDL_FRAMED && memcmp(&step->framing.shown, &whole, sizeof whole) == 0 &&
           step->to.width == whole.width && step->to.height == whole.height &&
           !step->framing.mirrored;
}

static fdl_status move_mask(fdl_sample *sample, int column, const uint8_t *fill,
                            const fdl_step *step, fdl_error *error)
{
    fdl_view from;
    FDL_TRY(take_mask(sample, column, step->from.width, step->from.height, &from, error));
    if (changes_nothing(step))
        return FDL_OK;
    fdl_canvas to = {{NULL, 0, step->to.width, step->to.height, from.channels, from.depth},
                     fdl_augment_kernels_for(sample->op->run->isa),
                     &sample->scratch};
    FDL_TRY(create_mask(sample, column, &to.view));
    if (step->motion == FDL_MAPPED)
        memcpy(to.view.pixels, from.pixels, fdl_canvas_size(&to));
    const bool moved = step->motion == FDL_MAPPED
                           ? fdl_affine_warp(&to, &step->map, false, fill)
                           : fdl_frame(&step->framing, &from, fill, &to.view, &sample->scratch);
    return moved ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status follow_step(const fdl_annotations *self, fdl_sample *sample, const fdl_step *step,
                              fdl_error *error)
{
    for (int i = 0; i < self->masks.count; i++)
        FDL_TRY(move_mask(sample, self->masks.columns[i], self->fills[i].bytes, step, error));
    const fdl_affine map = step->motion == FDL_MAPPED ? step->map : affine_of(&step->framing);
    for (int i = 0; i < self->boxes.count; i++)
        FDL_TRY(move_boxes(self, sample, self->boxes.columns[i], &map, step->to.width,
                           step->to.height, error));
    return FDL_OK;
}

fdl_status fdl_annotations_move(const fdl_annotations *self, fdl_sample *sample, fdl_extent size,
                                const fdl_step *step, fdl_error *error)
{
    bool moved = false;
    for (; step && step->author == sample->op->id; step = step->next) {
        if (step->motion != FDL_UNMOVED)
            FDL_TRY(follow_step(self, sample, step, error));
        moved |= step->motion != FDL_UNMOVED;
    }
    /* If the picture stays, masks are still checked, and boxes are clipped and become floats. */
    const fdl_step stay = {.motion = FDL_FRAMED,
                           .framing = {fdl_whole(size), size.width, size.height},
                           .from = size,
                           .to = size};
    return moved ? FDL_OK : follow_step(self, sample, &stay, error);
}
