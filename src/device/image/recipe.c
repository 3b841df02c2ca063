#include "device/image/recipe.h"

#include "core/base.h"

_Static_assert(FDL_WARP_CHANNELS == FDL_MAX_CHANNELS && (int)FDL_WARP_BILINEAR == FDL_BILINEAR &&
                   (int)FDL_WARP_BICUBIC == FDL_BICUBIC,
               "the kernel agrees with the CPU");

/* Of an image of which only this region lies beneath. */
static fdl_placement place_region(fdl_rect region)
{
    return (fdl_placement){-region.x,
                           -region.y,
                           1,
                           region.x,
                           region.y,
                           region.x + region.width,
                           region.y + region.height};
}

fdl_recipe *fdl_recipe_new(fdl_pool *pool, int width, int height, fdl_rect region,
                           size_t pixel_bytes)
{
    fdl_recipe *recipe = fdl_buffer_new(pool, sizeof *recipe + pixel_bytes);
    if (recipe)
        *recipe = (fdl_recipe){
            .has_pixels = pixel_bytes > 0,
            .columns = region.width,
            .rows = region.height,
            .place = place_region(region),
            .width = width,
            .height = height,
        };
    return recipe;
}

void fdl_recipe_crop(fdl_recipe *recipe, fdl_rect rect)
{
    const fdl_placement was = recipe->place;
    recipe->place = (fdl_placement){
        was.x + was.step * rect.x,
        was.y + rect.y,
        was.step,
        FDL_MAX(was.left - rect.x, 0),
        FDL_MAX(was.top - rect.y, 0),
        FDL_MIN(was.right - rect.x, rect.width),
        FDL_MIN(was.bottom - rect.y, rect.height),
    };
    recipe->width = rect.width;
    recipe->height = rect.height;
}

void fdl_recipe_flip(fdl_recipe *recipe)
{
    fdl_placement *place = &recipe->place;
    const int left = place->left;
    place->x += place->step * (recipe->width - 1);
    place->step = -place->step;
    place->left = recipe->width - place->right;
    place->right = recipe->width - left;
}

void fdl_recipe_resize(fdl_recipe *recipe, const fdl_resize *resize)
{
    const fdl_rect made = resize->region;
    recipe->scalings[recipe->scaling_count++] = (fdl_scaling){recipe->place,
                                                              resize->from_width,
                                                              resize->from_height,
                                                              resize->to_width,
                                                              resize->to_height,
                                                              (int)resize->filter,
                                                              resize->quick,
                                                              made.x,
                                                              made.y,
                                                              made.width,
                                                              made.height};
    recipe->place = place_region(made);
    recipe->width = resize->to_width;
    recipe->height = resize->to_height;
}
