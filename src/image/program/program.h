/* An image program: the steps that turn one sample's image into its result.
 *
 * A step is plain data. It holds what its operator drew for this sample, and says how the picture
 * moves. That one description gives the region to decode, the pixels on the CPU and on a device,
 * and the new places of masks and boxes.
 *
 * A program is built forwards, which gives each step its sizes. It is then walked backwards once,
 * which gives each step the region that the later steps need from it. */
#ifndef FDL_IMAGE_PROGRAM_PROGRAM_H
#define FDL_IMAGE_PROGRAM_PROGRAM_H

#include <feedline/device.h>

#include "core/base.h"
#include "core/cpu.h"
#include "core/error.h"
#include "image/kernels/affine.h"
#include "image/kernels/framing.h"

#define FDL_MAX_SIDE (1 << 24)
#define FDL_USUAL_STEPS 4 /* such as a crop, a resize, a flip and normalize */

typedef struct fdl_step fdl_step;

typedef struct fdl_step_data {
    const void *data;
    size_t size; /* in bytes; needed only for data that is to be copied */
} fdl_step_data;

/* What a step's own kernel needs for one image. */
typedef struct fdl_kernel_needs {
    fdl_step_data arguments;
    size_t scratch_size; /* the bytes that the kernel's first pass writes; 0 to skip that pass */
} fdl_kernel_needs;

/* The function table for one kind of step. An operator's file may define its own. A kind has either
 * `run` or `run_in_place`, and both return false when out of memory. */
typedef struct fdl_step_kind {
    /* Gives the part of the input that is needed to make `step->region`. If this is NULL, the step
     * reads its whole input and makes its whole result. */
    fdl_rect (*find_source)(const fdl_step *step);
    /* Fills `to`, which is `step->region` of the result and has no gaps between its rows. `from` is
     * `step->source` of the input, and may be mirrored. */
    bool (*run)(const fdl_step *step, const fdl_view *from, const fdl_view *to, fdl_isa isa,
                fdl_arena *scratch);
    /* Changes `step->region` in place. That must be the same rectangle as `step->source`. */
    bool (*run_in_place)(const fdl_step *step, const fdl_canvas *canvas);
    /* Optional. Turns a view of `step->source` into a view of `step->region` without moving any
     * pixels, or returns false if this step cannot do that. */
    bool (*run_on_view)(const fdl_step *step, fdl_view *view);

    /* Optional. Whether `run` reads a view of this shape from top to bottom, and so accepts one
     * with a row maker. */
    bool (*allows_maker)(const fdl_step *step, const fdl_view *from, fdl_isa isa);
    /* Optional, and only where a maker is allowed. Turns a view of `step->source` into a view of
     * `step->region` that has a maker. */
    bool (*defer)(const fdl_step *step, fdl_view *view, fdl_isa isa, fdl_arena *scratch);

    const fdl_kernel *kernel; /* optional; see device/image/step.h */
    /* Optional. Changes `needs`, which starts with the step's own arguments and no scratch memory.
     * Returns false when out of memory. */
    bool (*find_needs)(const fdl_step *step, fdl_arena *arena, fdl_kernel_needs *needs);
} fdl_step_kind;

/* How a step moves the picture. Masks and boxes move in the same way. */
typedef enum fdl_motion {
    FDL_UNMOVED,
    FDL_FRAMED, /* by `framing` */
    FDL_MAPPED, /* by `map` */
} fdl_motion;

/* Such as `.arguments = FDL_STEP_DATA(sigma)`. */
#define FDL_STEP_DATA(object)     \
    {                             \
        &(object), sizeof(object) \
    }

/* What an operator says about a step that it appends. */
typedef struct fdl_new_step {
    const fdl_step_kind *kind;
    fdl_step_data arguments; /* for this sample; the program keeps a copy */
    fdl_step_data constants; /* for all samples; they must live as long as the operator */
    /* A step that moves the picture gives one of these two, and the size of its result. */
    const fdl_framing *framing;
    const fdl_affine *map;
    fdl_size size;
} fdl_new_step;

struct fdl_step {
    const fdl_step_kind *kind;
    fdl_step_data arguments, constants;
    fdl_motion motion;
    int operator_id; /* of the operator that appended the step */
    union {
        fdl_framing framing;
        fdl_affine map;
    };
    fdl_size from, to;       /* the sizes of the whole input and of the whole result */
    fdl_rect source, region; /* the parts of those that are read and made */
    fdl_step *previous, *next;
};

/* Adds a step to the end of a list. */
static inline void fdl_steps_link(fdl_step **first, fdl_step **last, fdl_step *step)
{
    step->previous = *last;
    step->next = NULL;
    *(*last ? &(*last)->next : first) = step;
    *last = step;
}

typedef struct fdl_program {
    fdl_arena *arena; /* holds the steps and their arguments */
    fdl_size size;    /* of the image after the last step */
    int operator_id;  /* for the steps that are appended next */
    fdl_step *first, *last;
    fdl_step *spare, *spare_end; /* memory for further steps; may be NULL */
} fdl_program;

/* Refuses a result that is too large to be made at once. */
fdl_status fdl_program_check_size(fdl_size size, fdl_error *error);

/* Gives the program memory for more steps. False when out of memory. */
bool fdl_program_grow(fdl_program *program);

/* A step that runs in place on too large an image is an FDL_ERROR_DATA. This is inline so that the
 * compiler builds the step in its final place, which matters for small images. */
static inline fdl_status fdl_program_append(fdl_program *program, const fdl_new_step *step,
                                            fdl_error *error)
{
    if (step->kind->run_in_place)
        FDL_TRY(fdl_program_check_size(program->size, error));
    fdl_step_data arguments = step->arguments;
    if (arguments.size > 0)
        arguments.data = fdl_arena_copy(program->arena, arguments.data, arguments.size);
    if ((arguments.size > 0 && !arguments.data) ||
        (program->spare == program->spare_end && !fdl_program_grow(program)))
        return fdl_fail_memory(error);

    fdl_step *added = program->spare++;
    added->kind = step->kind;
    added->arguments = arguments;
    added->constants = step->constants;
    added->motion = step->framing ? FDL_FRAMED : step->map ? FDL_MAPPED : FDL_UNMOVED;
    added->operator_id = program->operator_id;
    added->from = program->size;
    if (step->framing) {
        /* Copied as a whole, it would go through the stack and stall the CPU. */
        const fdl_rect *shown = &step->framing->shown;
        added->framing.shown = (fdl_rect){shown->x, shown->y, shown->width, shown->height};
        added->framing.mirrored = step->framing->mirrored;
        added->framing.border = step->framing->border;
        _Static_assert(sizeof(fdl_framing) == sizeof(fdl_rect) + 2 * sizeof(int),
                       "copy all fields");
    } else if (step->map) {
        added->map = *step->map;
    }
    if (added->motion != FDL_UNMOVED)
        program->size = step->size;
    added->to = program->size;
    fdl_steps_link(&program->first, &program->last, added);
    return FDL_OK;
}

/* Walks backwards from `region` of the program's result, and sets each step's `source` and
 * `region`. Returns the region that the program needs of its input. */
fdl_rect fdl_program_find_regions(const fdl_program *program, fdl_rect region);

/* Narrows steps whose regions are already set, when only `region` of the last step's result is
 * needed. Each new `source` lies inside the old one, since the caller holds no other pixels. */
void fdl_steps_narrow(fdl_step *last, fdl_rect region);

/* A `find_source` for a step in which each pixel depends only on the pixel at the same place. */
fdl_rect fdl_source_at_same_place(const fdl_step *step);

/* A `find_source` for an FDL_MAPPED step that takes the nearest pixel. */
fdl_rect fdl_source_by_map(const fdl_step *step);

/* The part of `rect` that lies inside an image. If there is none, it is the image's first pixel,
 * since a region is never empty. */
static inline fdl_rect fdl_region_inside(fdl_rect rect, fdl_size size)
{
    const int x = FDL_MAX(rect.x, 0), y = FDL_MAX(rect.y, 0);
    const int width = FDL_MIN(rect.x + rect.width, size.width) - x;
    const int height = FDL_MIN(rect.y + rect.height, size.height) - y;
    return width > 0 && height > 0 ? (fdl_rect){x, y, width, height} : (fdl_rect){0, 0, 1, 1};
}

#endif
