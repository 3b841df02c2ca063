#include "image/program/program.h"

#include <math.h>

fdl_status fdl_program_check_size(fdl_size size, fdl_error *error)
{
    if ((int64_t)size.width * size.height <= FDL_MAX_CANVAS_PIXELS &&
        FDL_MAX(size.width, size.height) <= FDL_MAX_SIDE)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the result would be %d wide and %d high, past %d pixels or %d on a side",
                    size.width, size.height, FDL_MAX_CANVAS_PIXELS, FDL_MAX_SIDE);
}

bool fdl_program_grow(fdl_program *program)
{
    program->spare = fdl_arena_alloc(program->arena, FDL_USUAL_STEPS * sizeof(fdl_step));
    program->spare_end = program->spare ? program->spare + FDL_USUAL_STEPS : NULL;
    return program->spare != NULL;
}

fdl_rect fdl_program_find_regions(const fdl_program *program, fdl_rect region)
{
    for (fdl_step *step = program->last; step; step = step->previous) {
        if (step->kind->find_source) {
            step->region = region;
            step->source = step->kind->find_source(step);
        } else {
            step->region = fdl_whole(step->to);
            step->source = fdl_whole(step->from);
        }
        region = step->source;
    }
    return region;
}

fdl_rect fdl_source_at_same_place(const fdl_step *step)
{
    return step->region;
}

fdl_rect fdl_source_by_map(const fdl_step *step)
{
    const fdl_affine back = fdl_affine_inverse(&step->map);
    const fdl_rect region = step->region;
    const fdl_box made = {region.x, region.y, region.x + region.width, region.y + region.height};
    const fdl_box read = fdl_affine_move_box(&back, made, step->from);
    const int x = (int)read.left, y = (int)read.top;
    return fdl_region_inside(
        (fdl_rect){x, y, (int)ceil(read.right) - x, (int)ceil(read.bottom) - y}, step->from);
}
