#include "ops/image/deferred.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "device/devices.h"
#include "ops/image/window.h"

/* Any other operator that needs the pixels says so when it opens. The user's code may ask at any
 * time. */
static const fdl_operator *find_users_code(const fdl_operator *op)
{
    bool batched = false;
    for (op = op->parent; op && !(batched && !op->run->device_choice->keeps_batches);
         op = op->parent) {
        if (fdl_operator_runs(op) && (fdl_operator_is_users(op) || op->flags & FDL_WAITS))
            return op;
        batched |= strcmp(op->name, "batch") == 0;
    }
    return NULL;
}

static fdl_status find_renderer(fdl_operator *op, const char *device, fdl_renderer **renderer,
                                fdl_error *error)
{
    fdl_device_choice *run = op->run->device_choice;
    const char *name = device ? device : run->name;
    FDL_TRY(fdl_device_check_name(name, error));
    void *queue = name && fdl_device_is_host(name) ? NULL : run->queue;
    const bool automatic = !queue && fdl_device_is_automatic(name);
    const fdl_operator *obstacle = automatic ? find_users_code(op) : NULL;
    if (obstacle)
        fdl_log(op->run->log, FDL_LOG_INFO,
                "%s%s stays on the host, since %s may need the pixels there", op->place, op->name,
                obstacle->name);
    if (obstacle || (automatic && run->avoided))
        return FDL_OK;
    fdl_context *context = NULL;
    fdl_text own_gpu;
    name = queue ? NULL : fdl_device_name_for_rank(name, op->run->local_rank, &own_gpu);
    fdl_status status = fdl_context_open(name, queue, &context, error);
    if (context && !run->renderer)
        status = fdl_renderer_new(context, run->keeps_batches, queue, &run->renderer, error);
    else if (context && fdl_renderer_store(run->renderer)->context != context)
        status = fdl_fail(error, FDL_ERROR_USAGE, "an earlier operator uses another device");
    *renderer = context ? run->renderer : NULL;
    run->by_choice |= context && automatic;
    if (context && status == FDL_OK)
        run->chosen = context->info.name; /* the renderer keeps the context */
    fdl_context_release(context);
    return status;
}

fdl_status fdl_deferred_begin(fdl_operator *op, int column, const char *device,
                              fdl_renderer **renderer, fdl_error *error)
{
    *renderer = NULL;
    fdl_column image = op->schema.fields[column].column;
    if (op->schema.fields[column].rendering)
        return FDL_OK;
    FDL_TRY(find_renderer(op, device, renderer, error));
    if (!*renderer)
        return FDL_OK;
    const fdl_rendering rendering = {*renderer, image.dtype,
                                     image.ndim == 3 ? (int)image.shape[2] : 1,
                                     .normalize.dtype = image.dtype};
    const fdl_rendering *kept = fdl_arena_copy(&op->arena, &rendering, sizeof rendering);
    if (!kept)
        return fdl_fail_memory(error);
    FDL_TRY(fdl_operator_declare(op, &image, NULL, error));
    fdl_field_defer(&op->schema.fields[column], kept);
    return FDL_OK;
}

void fdl_deferred_update(fdl_sample *sample, int column)
{
    const fdl_field *field = &sample->op->schema.fields[column];
    const fdl_recipe *recipe = fdl_deferred_recipe(sample, column);
    fdl_tensor *tensor = &sample->values[column].tensor;
    const int first = field->planar;
    tensor->dtype = field->column.dtype;
    tensor->ndim = field->column.ndim;
    tensor->shape[first] = recipe->height;
    tensor->shape[first + 1] = recipe->width;
    tensor->shape[(first + 2) % 3] = field->rendering->channels;
}

void fdl_image_local_free(void *local)
{
    fdl_image_local *own = local;
    fdl_buffer_release(own->recipe);
    fdl_decoder_free(own->decoder);
    free(own);
}

fdl_image_local *fdl_image_local_of(fdl_sample *sample)
{
    void **local = fdl_sample_local(sample);
    return *local = *local ? *local : calloc(1, sizeof(fdl_image_local));
}

fdl_recipe *fdl_deferred_start(fdl_sample *sample, int column, int width, int height,
                               fdl_rect region, size_t size)
{
    fdl_image_local *local = fdl_image_local_of(sample);
    if (!local)
        return NULL;
    fdl_buffer_release(local->recipe);
    local->recipe = fdl_recipe_new(sample->pool, width, height, region, size);
    sample->values[column] = (fdl_value){{local->recipe}, local->recipe};
    if (local->recipe)
        fdl_deferred_update(sample, column);
    return local->recipe;
}

fdl_status fdl_deferred_upload(fdl_sample *sample, int column, const fdl_window *window,
                               fdl_rect region, fdl_error *error)
{
    const fdl_view from = fdl_window_view(window, region);
    const size_t row_size = fdl_view_row_size(&from);
    fdl_recipe *recipe = fdl_deferred_start(sample, column, window->width, window->height, region,
                                            row_size * (size_t)from.height);
    if (!recipe)
        return fdl_fail_memory(error);
    const fdl_view to = {recipe->pixels, (ptrdiff_t)row_size, from.width,
                         from.height,    from.channels,       from.depth};
    fdl_pixels_copy(fdl_kernels_for(sample->op->run->isa), &from, &to);
    return FDL_OK;
}

fdl_status fdl_deferred_continue(fdl_operator *op, int column, fdl_rendering **rendering,
                                 fdl_error *error)
{
    const fdl_rendering *before = op->inputs[0]->schema.fields[column].rendering;
    fdl_rendering *own = before ? fdl_arena_copy(&op->arena, before, sizeof *before) : NULL;
    if (rendering)
        *rendering = own;
    if (!own)
        return before ? fdl_fail_memory(error) : FDL_OK;
    if (before->normalize.dtype != before->dtype)
        return fdl_fail(error, FDL_ERROR_USAGE, "on a device, put it before normalize");
    fdl_field_defer(&op->schema.fields[column], own);
    return FDL_OK;
}
