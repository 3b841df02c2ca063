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
    const int channels = fdl_image_channels(&mask);
    if (mask.dtype == FDL_BYTES)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' holds bytes; put decode_mask before this", mask.name);
    if (channels == 0)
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

/* The first step, from `step` on, by which the running operator moves the picture; or NULL. */
static const fdl_step *next_move(const fdl_sample *sample, const fdl_step *step)
{
    for (; step && step->operator_id == sample->op->id; step = step->next) {
        if (step->motion != FDL_UNMOVED)
            return step;
    }
    return NULL;
}

/* The same, but it passes over steps that leave every pixel where it is. */
static const fdl_step *next_change(const fdl_sample *sample, const fdl_step *step)
{
    for (; (step = next_move(sample, step)); step = step->next) {
        const fdl_rect whole = fdl_whole(step->from);
        if (step->motion == FDL_MAPPED || step->framing.mirrored ||
            memcmp(&step->framing.shown, &whole, sizeof whole) != 0 ||
            memcmp(&step->to, &step->from, sizeof step->to) != 0)
            break;
    }
    return step;
}

static fdl_status move_mask(fdl_sample *sample, int column, const uint8_t *fill, fdl_size size,
                            const fdl_step *step, fdl_error *error)
{
    const fdl_tensor *mask = &sample->values[column].tensor;
    if (mask->shape[0] != size.height || mask->shape[1] != size.width)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the image is %d wide and %d high, but its mask '%s' is %" PRId64
                        " wide and %" PRId64 " high",
                        size.width, size.height, name_of(sample, column), mask->shape[1],
                        mask->shape[0]);
    fdl_canvas canvas = {.kernels = fdl_augment_kernels_for(sample->op->run->isa),
                         &sample->scratch};
    fdl_view *to = &canvas.view;
    *to = (fdl_view){mask->data, .channels = mask->ndim == 3 ? (int)mask->shape[2] : 1,
                     (int)fdl_dtype_size(mask->dtype)};
    fdl_view_set_size(to, size);
    for (step = next_change(sample, step); step;) {
        const fdl_step *next = next_change(sample, step->next);
        const fdl_view from = *to;
        fdl_view_set_size(to, step->to);
        /* Only the last step's result has the column's declared shape. */
        to->pixels = next ? fdl_sample_scratch(sample, (size_t)to->stride * (size_t)to->height)
                          : fdl_sample_write(sample, column,
                                             (int64_t[]){to->height, to->width, to->channels});
        if (!to->pixels)
            return sample->failure;
        if (step->motion == FDL_MAPPED
                ? !fdl_affine_warp(&from, &canvas, &step->map, false, fill)
                : !fdl_frame(&step->framing, &from, fill, to, &sample->scratch))
            return fdl_fail_memory(error);
        step = next;
    }
    return FDL_OK;
}

/* Rounds to floats, as the column will hold them. A box that has no area becomes four zeros. */
static fdl_box move_box(fdl_box box, fdl_affine map, fdl_size result)
{
    const fdl_box moved = fdl_affine_move_box(&map, box, result);
    const float to[] = {(float)moved.left, (float)moved.top, (float)moved.right,
                        (float)moved.bottom};
    if (box.left == box.right || box.top == box.bottom || to[0] >= to[2] || to[1] >= to[3])
        return (fdl_box){0};
    return (fdl_box){to[0], to[1], to[2], to[3]};
}

/* If the picture stays, the box is still clipped. */
static fdl_box follow_steps(const fdl_sample *sample, fdl_box box, fdl_size size,
                            const fdl_step *step)
{
    if (!next_move(sample, step))
        return move_box(box, (fdl_affine){{1, 0}, {0, 1}}, size);
    for (; (step = next_move(sample, step)); step = step->next)
        box = move_box(
            box, step->motion == FDL_MAPPED ? step->map : fdl_framing_map(&step->framing, step->to),
            step->to);
    return box;
}

/* Whether a box has an area, but covers only a part of the picture's first pixel. */
static bool is_in_fractions(const double box[4])
{
    return box[0] >= 0 && box[1] >= 0 && box[0] < box[2] && box[1] < box[3] && box[2] <= 1 &&
           box[3] <= 1 && (box[2] - box[0]) * (box[3] - box[1]) < 1;
}

static fdl_status move_boxes(fdl_sample *sample, int column, fdl_size size, const fdl_step *step,
                             bool first_to_move, fdl_error *error)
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
        const fdl_box moved =
            follow_steps(sample, (fdl_box){box[0], box[1], box[2], box[3]}, size, step);
        fdl_numbers_store(FDL_FLOAT32, (double[]){moved.left, moved.top, moved.right, moved.bottom},
                          to + 4 * i, 4);
    }
    /* An earlier operator may have made a box that small, so only the first can tell. */
    if (all_in_fractions && first_to_move)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the boxes in column '%s' lie between 0 and 1, but must be in pixels; "
                        "multiply them by the image's width and height",
                        name_of(sample, column));
    return sample->failure;
}

fdl_status fdl_annotations_move(const fdl_annotations *self, fdl_sample *sample, fdl_size size,
                                const fdl_step *step, bool first_to_move, fdl_error *error)
{
    for (int i = 0; i < self->masks.count; i++)
        FDL_TRY(move_mask(sample, self->masks.columns[i], self->fills[i].bytes, size, step, error));
    for (int i = 0; i < self->boxes.count; i++)
        FDL_TRY(move_boxes(sample, self->boxes.columns[i], size, step, first_to_move, error));
    return FDL_OK;
}
