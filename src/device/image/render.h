/* Making batches of images on a device. A run has one renderer. Safe from any thread. */
#ifndef FDL_DEVICE_IMAGE_RENDER_H
#define FDL_DEVICE_IMAGE_RENDER_H

#include "core/value.h"
#include "device/image/recipe.h"
#include "device/image/store.h"

typedef struct fdl_renderer fdl_renderer;

/* Batches are copied back to the host, unless they `stay`. See outputs.h for the trainer's queue.
 * The caller frees `*renderer`, also on failure. */
fdl_status fdl_renderer_new(fdl_context *context, bool stay, cl_command_queue trainer,
                            fdl_renderer **renderer, fdl_error *error);

/* Takes NULL. */
void fdl_renderer_free(fdl_renderer *renderer);

fdl_image_store *fdl_renderer_store(fdl_renderer *renderer);
bool fdl_renderer_keeps_batches(const fdl_renderer *renderer);

/* Gives `batch`, which has its type and shape, its data. For one that stays, it does not wait for
 * the device to finish, only to decode. FDL_ERROR_DATA means that it marked recipes `damaged`. */
fdl_status fdl_render(const fdl_rendering *rendering, fdl_recipe *const *recipes, fdl_value *batch,
                      fdl_pool *pool, fdl_error *error);

/* When a batch that stayed on the device is there. */
cl_event fdl_rendered_event(const fdl_value *batch);

#endif
