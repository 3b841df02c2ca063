#include "image/program/program.h"

#include <math.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"

fdl_step *fdl_step_copy(const fdl_step *step, void *memory, fdl_step *last)
{
    fdl_step *copy = memory;
    *copy = *step;
    if (step->arguments.size > 0)
        copy->arguments.data = memcpy(copy + 1, step->arguments.data, step->arguments.size);
    copy->previous = last;
    copy->next = NULL;
    if (last)
        last->next = copy;
    return copy;
}

fdl_status fdl_program_check_size(fdl_extent size, fdl_error *error)
{
    if ((int64_t)size.width * size.height <= FDL_MAX_CANVAS_PIXELS &&
        FDL_MAX(size.width, size.height) <= FDL_MAX_SIDE)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the result would be %d wide and %d high, past %d pixels or %d on a side",
                    size.width, size.height, FDL_MAX_CANVAS_PIXELS, FDL_MAX_SIDE);
}

fdl_status fdl_program_append(fdl_program *program, const fdl_step *step, fdl_error *error)
{
    if (step->kind->paint)
        FDL_TRY(fdl_program_check_size(program->size, error));
    void *memory = fdl_arena_alloc(program->arena, fdl_step_size(step));
    if (!memory)
        return fdl_fail_memory(error);
    fdl_step *added = program->last = fdl_step_copy(step, memory, program->last);
    if (!program->first)
        program->first = added;
    added->author = program->author;
    added->from = program->size;
    if (step->motion == FDL_FRAMED)
        program->size = (fdl_extent){step->framing.width, step->framing.height};
    added->to = program->size;
    return FDL_OK;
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
