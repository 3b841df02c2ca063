#include "device/image/recipe.h"

#include "core/base.h"

enum {
    ALIGNMENT = 16,
    STEP_SPACE = 768, /* bytes; enough for the usual crop, resize, flip and normalize */
};

fdl_recipe *fdl_recipe_new(fdl_pool *pool, fdl_extent size, fdl_rect region, size_t pixel_bytes)
{
    const size_t padded = FDL_ROUND_UP(pixel_bytes, ALIGNMENT);
    fdl_recipe *recipe = fdl_buffer_new(pool, sizeof *recipe + padded + STEP_SPACE);
    if (recipe)
        *recipe = (fdl_recipe){
            .has_pixels = pixel_bytes > 0,
            .region = region,
            .size = size,
            .free_space = (char *)recipe->pixels + padded,
            .free_size = STEP_SPACE,
        };
    return recipe;
}

static void release_extra_buffers(void *recipe)
{
    for (void *extra = ((fdl_recipe *)recipe)->extra, *older = NULL; extra; extra = older) {
        older = *(void **)extra;
        fdl_buffer_release(extra);
    }
}

bool fdl_recipe_append(fdl_recipe *recipe, const fdl_step *step, fdl_pool *pool)
{
    const size_t size = FDL_ROUND_UP(fdl_step_size(step), ALIGNMENT);
    if (size > recipe->free_size) {
        void **extra = fdl_buffer_new(pool, ALIGNMENT + size + STEP_SPACE);
        if (!extra)
            return false;
        *extra = recipe->extra;
        recipe->extra = extra;
        recipe->free_space = (char *)extra + ALIGNMENT;
        recipe->free_size = size + STEP_SPACE;
        fdl_buffer_on_release(recipe, release_extra_buffers);
    }
    recipe->last = fdl_step_copy(step, recipe->free_space, recipe->last);
    recipe->first = recipe->first ? recipe->first : recipe->last;
    recipe->free_space += size;
    recipe->free_size -= size;
    recipe->size = step->to;
    return true;
}
