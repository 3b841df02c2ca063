#include "image/program/program.h"

#include <math.h>

fdl_status fdl_program_check_size(fdl_extent size, fdl_error *error)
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

static int within_side(double coordinate)
{
    return (int)FDL_CLAMP(coordinate, 0, FDL_MAX_SIDE);
}

/* The upright box around the region's corners, after the inverse of the map has moved them. */
fdl_rect fdl_source_by_map(const fdl_step *step)
{
    const fdl_affine *map = &step->map;
    const fdl_rect region = step->region;
    const double determinant = map->across.x * map->down.y - map->down.x * map->across.y;
    fdl_point low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        const double x = region.x + (corner & 1 ? region.width : 0) - map->origin.x;
        const double y = region.y + (corner & 2 ? region.height : 0) - map->origin.y;
        const fdl_point point = {(map->down.y * x - map->down.x * y) / determinant,
                                 (map->across.x * y - map->across.y * x) / determinant};
        low = (fdl_point){FDL_MIN(low.x, point.x), FDL_MIN(low.y, point.y)};
        high = (fdl_point){FDL_MAX(high.x, point.x), FDL_MAX(high.y, point.y)};
    }
    const int left = within_side(floor(low.x)), top = within_side(floor(low.y));
    const int right = within_side(ceil(high.x)), bottom = within_side(ceil(high.y));
    return fdl_region_inside((fdl_rect){left, top, right - left, bottom - top}, step->from);
}
