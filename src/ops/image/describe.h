/* What an operator that works on images tells the planner: its `as_image` part.
 *
 * A per-image operator calls fdl_image_open() and fdl_image_declare() from its `open`, and has
 * fdl_image_run() as its `run`. Its own work is one function, which makes its draws and appends
 * steps to the sample's image program. random_flip.c is a short example, and pad.c is one that has
 * its own kind of step and its own kernel. */
#ifndef FDL_OPS_IMAGE_DESCRIBE_H
#define FDL_OPS_IMAGE_DESCRIBE_H

#include "core/operator.h"
#include "image/kernels/mix.h"
#include "image/program/steps.h"

/* Makes an operator's draws for one sample, and appends any number of steps. `program->size` is the
 * size of the operator's input. It is called before any pixels exist, and may fail for that size.
 */
typedef fdl_status (*fdl_append_fn)(const void *state, fdl_random *random, fdl_program *program,
                                    fdl_error *error);

/* Makes the draws of an operator that mixes the images of a batch. It reads only the shape of
 * `images`, and gives the same answer whenever it is asked. */
typedef fdl_mix (*fdl_draw_mix_fn)(const fdl_operator *op, const fdl_ticket *ticket,
                                   const fdl_tensor *images);

/* Whether a device can run all the steps that an operator appends. */
typedef enum fdl_device_support {
    FDL_HOST_ONLY,
    FDL_DEVICE_BEFORE_NORMALIZE,
    FDL_DEVICE_ANYWHERE,
} fdl_device_support;

/* The images that an operator accepts. */
typedef enum fdl_pixel_types {
    FDL_ANY_PIXELS,
    FDL_INTEGER_PIXELS, /* uint8 or uint16 */
    FDL_COLOUR_PIXELS,  /* uint8, grey or RGB */
} fdl_pixel_types;

/* What the planner has decided for an image operator. Only the planner's passes write it. */
typedef struct fdl_image_plan {
    /* The next operator to run, if it takes this one's image. It may be in a later stage. */
    const fdl_operator *next;
    /* Whether the operator shares an image program with the one before it, and with `next`. */
    bool joined_before, joined_after;
    /* If its column enters a device here: what all of that column's samples have in common, and
     * the operator that names the device, which is NULL for the run's device. */
    struct fdl_rendering *rendering;
    const fdl_operator *device_named_by;
    bool first_to_move; /* no earlier operator moves any masks or boxes */

    /* For an operator with `draw_mix`: the batcher whose device stage mixes the images for it, or
     * NULL if the operator mixes them itself. */
    const fdl_operator *mixed_by;

    /* These are for an operator that decodes photos. See exif_choice.h. */
    const char *unturned_column; /* the name of one that would not turn with the photo; or NULL */
    /* The next decoder, if its file is in the sample already, so that the two can be compared. */
    const fdl_operator *next_decoder;
    int decoder_group; /* the id of the first of the decoders that are linked in that way */
    bool checks_first; /* the CPU checks each JPEG for damage before it goes to the device */
} fdl_image_plan;

typedef struct fdl_image_operator {
    int column;
    fdl_append_fn append; /* may be NULL */
    fdl_device_support device_support;
    fdl_pixel_types accepts;
    struct fdl_annotations *annotations; /* the masks and boxes, if it moves the picture */

    bool takes_image;    /* its steps can be appended to the previous operator's program */
    bool gives_image;    /* the next operator's steps can be appended to its program */
    bool keeps_scale;    /* a decoder's `draft` may look past it for the next resize */
    bool drafts;         /* it decodes at a reduced size, which depends on the next resize */
    bool channels_first; /* its result is CHW; and so is its input, unless it takes an image */

    const char *annotation_name;        /* the name of a column that it takes for masks or boxes */
    const struct fdl_exif_choice *exif; /* if it decodes photos, which it may turn upright */
    const struct fdl_decode_options *decode_options; /* if it can leave JPEGs to a device */
    const struct fdl_device_entry *device_entry;     /* if it asks for a device */
    fdl_draw_mix_fn draw_mix;                        /* if it mixes the images of a batch */

    fdl_image_plan planned;
} fdl_image_operator;

static inline bool fdl_decodes_photos(const fdl_image_operator *part)
{
    return part->exif != NULL;
}

/* Gives the operator a copy of `part` as its `as_image`. */
fdl_status fdl_image_describe(fdl_operator *op, const fdl_image_operator *part, fdl_error *error);

fdl_status fdl_image_check_pixels(const fdl_column *image, fdl_pixel_types accepts,
                                  fdl_error *error);

/* Checks that the column holds HWC images, and gives their type with three dimensions. */
fdl_status fdl_image_require(fdl_operator *op, int column, fdl_pixel_types accepts,
                             fdl_column *image, fdl_error *error);

/* Requires and describes, for an operator that takes an image. */
fdl_status fdl_image_open(fdl_operator *op, const fdl_image_operator *part, fdl_column *image,
                          fdl_error *error);

/* Declares the image that the operator gives, and then its masks and boxes. The sides may be
 * FDL_VARIES. */
fdl_status fdl_image_declare(fdl_operator *op, fdl_column image, int64_t height, int64_t width,
                             fdl_error *error);

/* Opens and declares, for a result of the given size, or with NULL of the input's size. */
fdl_status fdl_image_open_sized(fdl_operator *op, const fdl_image_operator *part,
                                const fdl_size *size, fdl_error *error);

/* Whether the last three dimensions of a value of this column have the channels first. */
bool fdl_channels_come_first(const fdl_operator *op, int column, const int64_t shape[3]);

static inline bool fdl_image_is_decoder(const fdl_operator *op)
{
    return op->as_image && op->as_image->decode_options;
}

#endif
