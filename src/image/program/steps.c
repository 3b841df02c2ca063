#include "image/program/steps.h"

#include <string.h>

#include "core/error.h"

/* Where a crop's region lies in its input. It may leave the input. */
static inline fdl_rect place_in_input(const fdl_step *step)
{
    const fdl_framing *framing = &step->framing;
    const fdl_rect region = step->region;
    const int x = fdl_mirror_if(framing->mirrored, region.x, region.width, step->to.width);
    return (fdl_rect){framing->shown.x + x, framing->shown.y + region.y, region.width,
                      region.height};
}

static fdl_rect find_crop_source(const fdl_step *step)
{
    return fdl_region_inside(place_in_input(step), step->from);
}

static bool crop_view(const fdl_step *step, fdl_view *view)
{
    const fdl_rect region = step->region, source = step->source;
    if ((int64_t)source.width * source.height != (int64_t)region.width * region.height)
        return false;
    /* A region of one pixel may lie outside the image, and still has a source of its size. */
    if (region.width == 1 && region.height == 1 &&
        (place_in_input(step).x != source.x || place_in_input(step).y != source.y))
        return false;
    view->mirrored ^= step->framing.mirrored;
    return true;
}

/* For a region that leaves the image. */
static bool run_crop(const fdl_step *step, const fdl_view *from, const fdl_view *to, fdl_isa isa,
                     fdl_arena *scratch)
{
    const fdl_rect wanted = place_in_input(step);
    fdl_rect place = {step->source.x - wanted.x, step->source.y - wanted.y, from->width,
                      from->height};
    memset(to->pixels, 0, (size_t)to->stride * (size_t)to->height);
    if (place.x < 0 || place.y < 0 || place.x >= to->width || place.y >= to->height)
        return true; /* the region shows nothing of the image */
    fdl_view source = *from;
    source.mirrored ^= step->framing.mirrored;
    place.x = fdl_mirror_if(step->framing.mirrored, place.x, place.width, to->width);
    const fdl_view target = fdl_view_crop(*to, place);
    fdl_pixels_copy(fdl_kernels_for(isa), &source, &target);
    return true;
}

const fdl_step_kind fdl_crop_step = {
    .find_source = find_crop_source,
    .run = run_crop,
    .run_on_view = crop_view,
};

typedef struct resize_arguments {
    fdl_filter filter;
    bool quick;
} resize_arguments;

fdl_status fdl_program_resize(fdl_program *program, fdl_rect rect, fdl_size size, fdl_filter filter,
                              bool quick, fdl_error *error)
{
    /* The longer side of a very thin image can grow without bound. */
    if (fdl_program_check_size(size, NULL) != FDL_OK)
        return fdl_fail(
            error, FDL_ERROR_DATA,
            "the image is %d wide and %d high, and would grow past %d pixels or %d on a side",
            program->size.width, program->size.height, FDL_MAX_CANVAS_PIXELS, FDL_MAX_SIDE);
    const resize_arguments arguments = {filter, quick};
    const fdl_framing framing = {rect};
    const fdl_new_step step = {&fdl_resize_step, FDL_STEP_DATA(arguments), .framing = &framing,
                               .size = size};
    return fdl_program_append(program, &step, error);
}

fdl_resize fdl_step_resize(const fdl_step *step)
{
    const resize_arguments *arguments = step->arguments.data;
    const fdl_rect shown = step->framing.shown;
    return (fdl_resize){shown.width,       shown.height, step->to.width,  step->to.height,
                        arguments->filter, step->region, arguments->quick};
}

static fdl_rect find_resize_source(const fdl_step *step)
{
    const fdl_resize resize = fdl_step_resize(step);
    fdl_rect source = fdl_resize_source(&resize);
    source.x += step->framing.shown.x;
    source.y += step->framing.shown.y;
    return source;
}

static bool run_resize(const fdl_step *step, const fdl_view *from, const fdl_view *to, fdl_isa isa,
                       fdl_arena *scratch)
{
    const fdl_resize resize = fdl_step_resize(step);
    return fdl_resize_run(fdl_kernels_for(isa), &resize, from, to, scratch, NULL) == FDL_OK;
}

static bool resize_allows_maker(const fdl_step *step, const fdl_view *from, fdl_isa isa)
{
    const fdl_resize resize = fdl_step_resize(step);
    return fdl_resize_goes_by_rows(&resize, from->depth);
}

static bool defer_resize(const fdl_step *step, fdl_view *view, fdl_isa isa, fdl_arena *scratch)
{
    const fdl_resize resize = fdl_step_resize(step);
    return fdl_resize_defer(fdl_kernels_for(isa), &resize, view, scratch);
}

const fdl_step_kind fdl_resize_step = {
    .find_source = find_resize_source,
    .run = run_resize,
    .allows_maker = resize_allows_maker,
    .defer = defer_resize,
};

static bool run_normalize(const fdl_step *step, const fdl_view *from, const fdl_view *to,
                          fdl_isa isa, fdl_arena *scratch)
{
    fdl_pixels_normalize(fdl_kernels_for(isa), step->constants.data, from, to->pixels);
    return true;
}

static bool normalize_allows_maker(const fdl_step *step, const fdl_view *from, fdl_isa isa)
{
    return fdl_normalize_goes_by_rows(fdl_kernels_for(isa), from);
}

const fdl_step_kind fdl_normalize_step = {
    .run = run_normalize,
    .allows_maker = normalize_allows_maker,
};
