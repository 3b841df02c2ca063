/* Running image operators on a sample.
 *
 * A chain is a run of neighbouring operators in one stage that work on the same image. They share
 * one image program. The chain's first operator has all of them append their steps, and finds the
 * region that each step must make. Each operator then runs only its own steps, or leaves them for
 * the device. So time and errors are charged to the operator that causes them.
 *
 * Inside a chain the image is a view of some region, so a crop or a flip moves no pixels. The last
 * operator writes the column. Without fusion each operator is a chain of its own, and the same code
 * runs.
 *
 * A large image is not written out between the decoder's colour conversion, a resize and normalize.
 * Its view has a maker instead, and the later step makes each row as it reads it. That step's
 * operator is then charged for the time, but making a row cannot fail. */
#ifndef FDL_OPS_IMAGE_CHAIN_H
#define FDL_OPS_IMAGE_CHAIN_H

#include "core/sample.h"
#include "ops/image/annotations.h"
#include "ops/image/describe.h"

/* The `run` of every operator that appends steps. */
fdl_status fdl_image_run(void *state, fdl_sample *sample, fdl_error *error);

/* One sample's way through a chain. It lies in the sample's scratch memory. Between two joined
 * operators, the column's value points to it. */
typedef struct fdl_chain {
    fdl_program program;
    const fdl_step *next_step; /* the first that has not run */
    fdl_size size;             /* of the whole image before that step */
    fdl_rect region;           /* the part of the image that the chain holds */

    /* On the host, `view` shows the region. On a device, `recipe` collects the steps. A column that
     * a device makes gets its recipe at the first step that is left to the device. */
    fdl_view view;
    bool owns_pixels; /* the view has no gaps and nothing else shares it, so it may be changed */
    bool in_column;   /* the view is the running operator's result, and is already the column */
    struct fdl_recipe *recipe;

    /* The operator that could not append its steps, if any. It fails when its turn comes. */
    const fdl_operator *failed;
    fdl_status failure;
    const char *message;

    fdl_step steps[FDL_USUAL_STEPS]; /* the memory for the program's first steps */
} fdl_chain;

/* Narrows the view to `part` of the image, which the chain holds. */
static inline void fdl_chain_narrow(fdl_chain *chain, fdl_rect part)
{
    if (part.width == chain->region.width && part.height == chain->region.height)
        return;
    const fdl_rect in_view = {part.x - chain->region.x, part.y - chain->region.y, part.width,
                              part.height};
    chain->view = fdl_view_crop(chain->view, in_view);
    chain->region = part;
    chain->owns_pixels = chain->in_column = false;
}

/* For an operator that makes the image itself. Builds the program for an image of this size. The
 * caller then provides `region`, as `view` or as `recipe`. NULL when out of memory. */
fdl_chain *fdl_chain_begin(fdl_sample *sample, fdl_size size);

/* For any other operator. Gives the chain that holds the operator's input. */
fdl_status fdl_chain_take(fdl_sample *sample, fdl_chain **chain, fdl_error *error);

/* Whether the chain's steps from `step` on, which follow `op`'s own work, let an image of this
 * shape have a maker. */
bool fdl_chain_reads_by_rows(const fdl_operator *op, const fdl_step *step, const fdl_view *shape);

/* Hands the image to the next operator of the chain, or else writes it to the column. */
fdl_status fdl_chain_give(fdl_sample *sample, fdl_chain *chain);

/* Whether the running operator's image, if it had this size, would next be resized without being
 * enlarged. The answer is the same with and without fusion. */
bool fdl_chain_reduces(fdl_sample *sample, fdl_size size);

/* Views a tensor as an image. An image that is empty, or has a side beyond FDL_MAX_SIDE, is an
 * FDL_ERROR_DATA. */
fdl_status fdl_image_view(const fdl_tensor *image, bool channels_first, fdl_view *view,
                          fdl_error *error);

#endif
