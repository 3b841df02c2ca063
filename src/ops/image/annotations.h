/* The masks and boxes that go with an image, and that a geometric operator moves with it.
 *
 * A box is clipped to the picture. A box of which nothing is left becomes four zeros, and stays so.
 * That keeps the rows in step with their labels. */
#ifndef FDL_OPS_IMAGE_ANNOTATIONS_H
#define FDL_OPS_IMAGE_ANNOTATIONS_H

#include "core/sample.h"
#include "image/program/program.h"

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

/* For `open`, once the image's result is declared as `image`. `*name` becomes the name of one of
 * the columns, if there is any. */
fdl_status fdl_annotations_open(fdl_annotations *self, fdl_operator *op, const fdl_column *image,
                                const char **name, fdl_error *error);

/* Moves the masks and boxes by the running operator's steps, which begin at `step`. `size` is the
 * image's size before those steps. */
fdl_status fdl_annotations_move(const fdl_annotations *self, fdl_sample *sample, fdl_size size,
                                const fdl_step *step, bool first_to_move, fdl_error *error);

/* These refuse a column, and a sample's value, that does not consist of rows of four numbers. */
fdl_status fdl_boxes_require(const fdl_column *column, fdl_error *error);
fdl_status fdl_boxes_count(const fdl_sample *sample, int column, int64_t *count, fdl_error *error);

#endif
