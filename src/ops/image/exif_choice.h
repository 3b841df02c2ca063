/* The `exif` parameter of the operators that decode.
 *
 * Some datasets' masks and boxes were drawn on the upright photo, and others' on the pixels as they
 * are stored. So a rotated file in a pipeline that has such annotations is an error until the user
 * says which. A second image of the sample may be such a mask, so the same holds unless that image
 * is known to have the same orientation. This is a mistake in the pipeline and not a bad sample, so
 * `on_error` does not apply. */
#ifndef FDL_OPS_IMAGE_EXIF_CHOICE_H
#define FDL_OPS_IMAGE_EXIF_CHOICE_H

#include "core/operator.h"
#include "image/codecs/decode.h"

enum {
    FDL_EXIF_IGNORE,
    FDL_EXIF_APPLY,
    FDL_EXIF_AUTO,
};

typedef struct fdl_exif_choice {
    int given;
    bool of_masks;
} fdl_exif_choice;

/* For a state with a field `exif`. */
#define FDL_EXIF_PARAM(state)                                                        \
    .name = "exif", .type = FDL_PARAM_CHOICE, .offset = offsetof(state, exif.given), \
    .choices = (const char *const[]){"false", "true", "auto", NULL}, .fallback = "auto"

/* Compares the orientations of the sample's file and of the file of `planned.next_decoder`, if
 * there is one. Call this before the decoder reads the header of the file to decode. */
fdl_status fdl_exif_choice_compare(fdl_sample *sample, fdl_decoder *decoder, fdl_error *error);

/* Call this for each file, with the orientation in its header. `unturned_column` is the planner's,
 * and may be NULL. */
fdl_status fdl_exif_choice_check(const fdl_exif_choice *choice, const char *unturned_column,
                                 fdl_orientation orientation, fdl_error *error);

#endif
