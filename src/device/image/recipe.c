#include "device/image/recipe.h"

#include <string.h>

enum {
    ALIGNMENT = 16,
    STEP_SPACE = FDL_USUAL_STEPS * (sizeof(fdl_step) + ALIGNMENT), /* in bytes */
};

fdl_recipe *fdl_recipe_new(fdl_pool *pool, fdl_size size, fdl_rect region, size_t pixel_bytes)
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
    const size_t size = FDL_ROUND_UP(sizeof *step + step->arguments.size, ALIGNMENT);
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
    fdl_step *copy = memcpy(recipe->free_space, step, sizeof *step);
    if (step->arguments.size > 0)
        copy->arguments.data = memcpy(copy + 1, step->arguments.data, step->arguments.size);
    fdl_steps_link(&recipe->first, &recipe->last, copy);
    recipe->free_space += size;
    recipe->free_size -= size;
    recipe->size = step->to;
    return true;
}
