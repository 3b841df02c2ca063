#include "ops/image/chain.h"

#include "core/error.h"
#include "image/program/steps.h"
#include "ops/image/device_entry.h"

enum {
    MAX_SMALL_PIXELS = 1 << 20,
    MIN_DEFERRED_BYTES = 32 << 10, /* a smaller image stays in the first-level cache anyway */
};

inline fdl_status fdl_image_view(const fdl_tensor *image, bool channels_first, fdl_view *view,
                                 fdl_error *error)
{
    const int64_t *sides = image->shape + channels_first;
    const int64_t height = sides[0], width = sides[1];
    if (height < 1 || width < 1 || height > FDL_MAX_SIDE || width > FDL_MAX_SIDE) {
        fdl_error_set(error, "the image is %s, but its sides must be from 1 to %d",
                      fdl_type_text(image->dtype, image->ndim, image->shape).text, FDL_MAX_SIDE);
        return FDL_ERROR_DATA;
    }
    const int channels = image->ndim == 3 ? (int)image->shape[channels_first ? 0 : 2] : 1;
    const int depth = (int)fdl_dtype_size(image->dtype);
    *view =
        (fdl_view){image->data, width * channels * depth, (int)width, (int)height, channels, depth};
    return FDL_OK;
}

static inline fdl_status append_steps(const fdl_operator *op, const fdl_ticket *ticket,
                                      fdl_program *program, fdl_error *error)
{
    if (!op->as_image->append)
        return FDL_OK;
    program->operator_id = op->id;
    if (!(op->flags & FDL_RANDOM))
        return op->as_image->append(op->state, NULL, program, error);
    fdl_random random = fdl_operator_random(op, ticket);
    return op->as_image->append(op->state, &random, program, error);
}

fdl_chain *fdl_chain_begin(fdl_sample *sample, fdl_size size)
{
    fdl_chain *chain = fdl_arena_alloc(&sample->scratch, sizeof *chain);
    if (!chain)
        return NULL;
    chain->program = (fdl_program){&sample->scratch, size, .spare = chain->steps,
                                   chain->steps + FDL_USUAL_STEPS};
    chain->size = size;
    chain->owns_pixels = chain->in_column = false;
    chain->recipe = NULL;
    chain->failed = NULL;

    fdl_error error;
    const fdl_operator *op = sample->op;
    while ((chain->failure = append_steps(op, &sample->ticket, &chain->program, &error)) ==
               FDL_OK &&
           op->as_image->planned.joined_after)
        op = op->as_image->planned.next;
    fdl_rect wanted = fdl_whole(chain->program.size);
    if (chain->failure != FDL_OK) {
        chain->failed = op;
        wanted = (fdl_rect){0, 0, 1, 1}; /* the earlier operators still run, to find their errors */
        if (!(chain->message = fdl_arena_text(&sample->scratch, error.message)))
            return NULL;
    }
    chain->next_step = chain->program.first;
    chain->region = fdl_program_find_regions(&chain->program, wanted);
    return chain;
}

/* Masks and boxes go by the image's full size, so an operator that has any rules out a draft. */
bool fdl_chain_reduces(fdl_sample *sample, fdl_size size)
{
    const fdl_operator *op = sample->op->as_image->planned.next;
    while (op && op->as_image->keeps_scale && !op->as_image->annotation_name)
        op = op->as_image->planned.next;
    fdl_program program = {&sample->scratch, size};
    if (!op || op->as_image->annotation_name ||
        append_steps(op, &sample->ticket, &program, NULL) != FDL_OK)
        return false;
    const fdl_step *step = program.first;
    return step && step->kind == &fdl_resize_step && step->framing.shown.width >= step->to.width &&
           step->framing.shown.height >= step->to.height;
}

/* A recipe holds its pixels until its batch is made. Large ones would take gigabytes for each
 * batch, and copying them takes about as long as shrinking them. So if a crop or a resize from
 * `step` on leaves little of `held`, the host runs the steps up to there. */
static bool shrinks_large_image(const fdl_step *step, fdl_rect held)
{
    const int64_t pixels = (int64_t)held.width * held.height;
    for (; step && pixels > MAX_SMALL_PIXELS; step = step->next) {
        if ((step->kind == &fdl_crop_step || step->kind == &fdl_resize_step) &&
            (int64_t)step->region.width * step->region.height < pixels / 4)
            return true;
    }
    return false;
}

/* Whether the previous operator has just written these pixels to where they leave the stage. No
 * other column can share them yet. */
static bool lies_in_output(const fdl_sample *sample, int column)
{
    const fdl_output_slot *slot = &sample->output_slots[column];
    return slot->used && slot->writer == sample->op->id - 1 &&
           sample->values[column].tensor.data == (slot->row ? slot->row : slot->kept->buffer);
}

/* This and run_in_place() are out of line, so that fdl_image_run() has a small stack frame. */
__attribute__((noinline)) static fdl_status begin_from_column(fdl_sample *sample, fdl_chain **begun,
                                                              fdl_error *error)
{
    const fdl_operator *op = sample->op;
    const fdl_image_operator *part = op->as_image;
    const fdl_tensor *image = &sample->values[part->column].tensor;
    fdl_recipe *recipe = op->inputs[0]->schema.fields[part->column].rendering ? image->data : NULL;
    fdl_view view;
    if (!recipe)
        FDL_TRY(fdl_image_view(image, part->channels_first && !part->takes_image, &view, error));
    const fdl_size size = recipe ? recipe->size : (fdl_size){view.width, view.height};
    fdl_chain *chain = *begun = fdl_chain_begin(sample, size);
    if (!chain)
        return fdl_fail_memory(error);
    chain->recipe = recipe;
    if (!recipe)
        chain->view = fdl_view_crop(view, chain->region);
    if (!part->takes_image) { /* the column is unchanged unless a step runs */
        chain->in_column = true;
        chain->owns_pixels = lies_in_output(sample, part->column);
    }
    return FDL_OK;
}

inline fdl_status fdl_chain_take(fdl_sample *sample, fdl_chain **chain, fdl_error *error)
{
    const fdl_image_operator *part = sample->op->as_image;
    if (!part->planned.joined_before)
        return begin_from_column(sample, chain, error);
    *chain = sample->values[part->column].tensor.data;
    return FDL_OK;
}

/* Gives the chain new memory for its region, which the caller fills. It is the column's own if
 * `is_result`, and so lies in the batch where that is possible. False after a failure. */
static inline bool allocate(fdl_sample *sample, fdl_chain *chain, bool is_result)
{
    const fdl_image_operator *part = sample->op->as_image;
    const fdl_size size = {chain->region.width, chain->region.height};
    fdl_view *view = &chain->view;
    chain->owns_pixels = true;
    chain->in_column = is_result;
    if (is_result)
        view->depth = (int)fdl_dtype_size(sample->op->schema.fields[part->column].column.dtype);
    fdl_view_set_size(view, size);
    if (is_result) {
        const int64_t shape[] = {view->channels, view->height, view->width, view->channels};
        view->pixels = fdl_sample_write(sample, part->column, shape + !part->channels_first);
    } else {
        view->pixels =
            fdl_arena_alloc(&sample->scratch, (size_t)view->stride * (size_t)size.height);
    }
    return view->pixels != NULL;
}

static bool copy_pixels(fdl_sample *sample, fdl_chain *chain, bool is_result)
{
    const fdl_view from = chain->view;
    if (!allocate(sample, chain, is_result))
        return false;
    fdl_pixels_copy(fdl_kernels_for(sample->op->run->isa), &from, &chain->view);
    return true;
}

static inline bool is_for_device(const fdl_operator *op)
{
    return op->schema.fields[op->as_image->column].rendering != NULL;
}

/* Only the region that `next_step` reads is uploaded. False when out of memory. */
__attribute__((noinline)) static bool enter_device(fdl_sample *sample, fdl_chain *chain,
                                                   const fdl_step *next_step)
{
    if (next_step)
        fdl_chain_narrow(chain, next_step->source);
    chain->recipe = fdl_recipe_start_from(sample, chain->size, chain->region, &chain->view);
    return chain->recipe != NULL;
}

inline fdl_status fdl_chain_give(fdl_sample *sample, fdl_chain *chain)
{
    const fdl_image_operator *part = sample->op->as_image;
    if (part->planned.joined_after) {
        sample->values[part->column].tensor.data = chain;
        return FDL_OK;
    }
    if (!is_for_device(sample->op))
        return chain->in_column || copy_pixels(sample, chain, true) ? FDL_OK : sample->failure;
    if (!chain->recipe && !enter_device(sample, chain, NULL))
        return fdl_fail_memory(fdl_sample_fail(sample, FDL_ERROR_SYSTEM));
    return fdl_recipe_to_column(sample, chain->recipe);
}

/* Whether the memory that this step fills will hold the chain's result. */
static inline bool makes_result(const fdl_operator *op, const fdl_step *step)
{
    if (op->as_image->planned.joined_after || is_for_device(op))
        return false;
    while ((step = step->next) && step->kind->run_in_place)
        continue;
    return step == NULL;
}

__attribute__((noinline)) static bool run_in_place(fdl_sample *sample, fdl_chain *chain,
                                                   const fdl_step *step)
{
    const bool is_result = makes_result(sample->op, step);
    if ((!chain->owns_pixels || (is_result && !chain->in_column)) &&
        !copy_pixels(sample, chain, is_result))
        return false;
    const fdl_canvas canvas = {chain->view, fdl_augment_kernels_for(sample->op->run->isa),
                               &sample->scratch};
    return step->kind->run_in_place(step, &canvas);
}

bool fdl_chain_reads_by_rows(const fdl_operator *op, const fdl_step *step, const fdl_view *shape)
{
    if (fdl_view_row_size(shape) * (size_t)shape->height < MIN_DEFERRED_BYTES)
        return false;
    const fdl_operator *last = op;
    while (!is_for_device(last) && last->as_image->planned.joined_after)
        last = last->as_image->planned.next;
    fdl_view view = *shape;
    while (step && step->kind->run_on_view && step->kind->run_on_view(step, &view))
        step = step->next;
    return step && !is_for_device(last) && step->kind->allows_maker &&
           step->kind->allows_maker(step, &view, op->run->isa);
}

/* Whether the step's result can be left to be made as the next steps read it. */
__attribute__((noinline)) static bool can_defer(const fdl_operator *op, const fdl_step *step,
                                                fdl_view view)
{
    if (!step->kind->allows_maker(step, &view, op->run->isa))
        return false;
    fdl_view_set_size(&view, (fdl_size){step->region.width, step->region.height});
    return fdl_chain_reads_by_rows(op, step->next, &view);
}

/* False when out of memory. */
static inline bool run_on_host(fdl_sample *sample, fdl_chain *chain, const fdl_step *step)
{
    const fdl_step_kind *kind = step->kind;
    fdl_chain_narrow(chain, step->source);
    chain->region = step->region;
    if (kind->run_in_place)
        return run_in_place(sample, chain, step);
    if (kind->run_on_view && kind->run_on_view(step, &chain->view)) {
        chain->owns_pixels = chain->in_column = false;
        return true;
    }
    if (kind->defer && can_defer(sample->op, step, chain->view)) {
        chain->owns_pixels = chain->in_column = false;
        return kind->defer(step, &chain->view, sample->op->run->isa, &sample->scratch);
    }
    const fdl_view from = chain->view;
    return allocate(sample, chain, makes_result(sample->op, step)) &&
           kind->run(step, &from, &chain->view, sample->op->run->isa, &sample->scratch);
}

/* Whether the chain starts from a recipe whose pixels are on the host, and should be shrunk there.
 * That happens after `copy`, and if the decoder is in another chain. */
static bool starts_from_large_recipe(const fdl_operator *op, const fdl_chain *chain)
{
    const fdl_recipe *source = chain->recipe->source;
    return !op->as_image->planned.joined_before && source->has_pixels && source->coded_size == 0 &&
           !source->resident && shrinks_large_image(chain->next_step, source->region);
}

/* Runs the recipe's steps on the host, so that the chain holds a view. False when out of memory. */
__attribute__((noinline)) static bool leave_device(fdl_sample *sample, fdl_chain *chain)
{
    const fdl_rendering *type = sample->op->schema.fields[sample->op->as_image->column].rendering;
    const fdl_recipe *recipe = chain->recipe;
    fdl_steps_narrow(recipe->last, chain->region);
    chain->recipe = NULL;
    chain->region = recipe->source->region;
    chain->view = (fdl_view){recipe->source->pixels, .channels = type->channels,
                             .depth = (int)fdl_dtype_size(type->dtype)};
    fdl_view_set_size(&chain->view, (fdl_size){chain->region.width, chain->region.height});
    for (const fdl_step *step = recipe->first; step; step = step->next) {
        if (!run_on_host(sample, chain, step))
            return false;
    }
    return true;
}

fdl_status fdl_image_run(void *state, fdl_sample *sample, fdl_error *error)
{
    const fdl_operator *op = sample->op;
    fdl_chain *chain = NULL;
    FDL_TRY(fdl_chain_take(sample, &chain, error));
    if (chain->failed == op)
        return fdl_fail(error, chain->failure, "%s", chain->message);
    const fdl_step *step = chain->next_step;
    if (chain->recipe && starts_from_large_recipe(op, chain) && !leave_device(sample, chain))
        return fdl_fail_memory(error);
    const bool goes_to_device = !chain->recipe && is_for_device(op);
    if (op->as_image->annotation_name)
        FDL_TRY(fdl_annotations_move(op->as_image->annotations, sample, chain->size, step,
                                     op->as_image->planned.first_to_move, error));
    for (; step && step->operator_id == op->id; step = step->next) {
        if (goes_to_device && !chain->recipe && !shrinks_large_image(step, step->source) &&
            !enter_device(sample, chain, step))
            return fdl_fail_memory(error);
        if (chain->recipe && !fdl_step_runs_on_device(step->kind))
            return fdl_fail(error, FDL_ERROR_USAGE, "one of its steps has no kernel for a device");
        if (chain->recipe ? !fdl_recipe_append(chain->recipe, step, sample->pool)
                          : !run_on_host(sample, chain, step))
            return sample->failure != FDL_OK ? sample->failure : fdl_fail_memory(error);
        chain->size = step->to;
    }
    chain->next_step = step;
    return fdl_chain_give(sample, chain);
}
