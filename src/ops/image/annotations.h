/* The masks and boxes that go with an image, and that a geometric operator moves with it.
 *
 * A box is clipped to the picture. If nothing of it is left it becomes four zeros, and stays so,
 * which keeps the rows in step with their labels. */
#ifndef FDL_OPS_IMAGE_ANNOTATIONS_H
#define FDL_OPS_IMAGE_ANNOTATIONS_H

#include "core/sample.h"
#include "image/kernels/affine.h"
#include "image/kernels/framing.h"

#define FDL_MAX_ANNOTATIONS 64

typedef struct fdl_annotations {
    fdl_list masks, boxes;
    double mask_fill;
    struct fdl_pixel *fills; /* by mask */
} fdl_annotations;

/* For a state with a field `annotations`. */
#define FDL_ANNOTATION_PARAM(state, field, param_type) \
    .name = #field, .type = FDL_PARAM_##param_type, .offset = offsetof(state, annotations.field)

#define FDL_MASKS_PARAM(state)                  \
    FDL_ANNOTATION_PARAM(state, masks, COLUMN), \
        .max_count = FDL_MAX_ANNOTATIONS, .help = "Columns of masks, which move with the image."

#define FDL_MASK_FILL_PARAM(state)                 \
    FDL_ANNOTATION_PARAM(state, mask_fill, FLOAT), \
        .fallback = "0", .help = "What masks get where there is no picture."

#define FDL_BOXES_PARAM(state)                                                                    \
    FDL_ANNOTATION_PARAM(state, boxes, COLUMN),                                                   \
        .max_count = FDL_MAX_ANNOTATIONS,                                                         \
        .help = "Columns of boxes, as [left, top, right, bottom] in pixels, which move with the " \
                "image."

static inline bool fdl_annotations_exist(const fdl_annotations *self)
{
    return self->masks.count > 0 || self->boxes.count > 0;
}

/* For `open`, once the image's result is declared. */
fdl_status fdl_annotations_open(fdl_annotations *self, fdl_operator *op, fdl_error *error);

/* These are given the size that the image had. */
fdl_status fdl_annotations_frame(const fdl_annotations *self, fdl_sample *sample, int width,
                                 int height, const fdl_framing *framing, fdl_error *error);
fdl_status fdl_annotations_warp(const fdl_annotations *self, fdl_sample *sample, int width,
                                int height, const fdl_affine *map, fdl_error *error);

/* For an operator that leaves this sample's image where it is, and has not written it yet. */
fdl_status fdl_annotations_keep(const fdl_annotations *self, fdl_sample *sample, fdl_error *error);

/* Refuse a column, and one of its values, that is not rows of four numbers. */
fdl_status fdl_boxes_require(const fdl_column *column, fdl_error *error);
fdl_status fdl_boxes_count(const fdl_sample *sample, int column, int64_t *count, fdl_error *error);

#endif
