#include "device/image/warp.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/tensor.h"
#include "device/image/jpeg.h"
#include "device/image/warp_source.h"
#include "device/kernel.h"
#include "image/kernels/taps.h"

#define VARIANT(from, to)                                                                       \
    {                                                                                           \
        "warp", warp_source, (const fdl_kernel_param[])                                         \
        {                                                                                       \
            {"plan", FDL_KERNEL_INPUT, FDL_INT32}, {"source", FDL_KERNEL_INPUT, from},          \
                {"target", FDL_KERNEL_OUTPUT, to}, {"first_job", FDL_KERNEL_SCALAR, FDL_INT32}, \
                {"channels", FDL_KERNEL_CONSTANT, FDL_INT32},                                   \
                {"planar", FDL_KERNEL_CONSTANT, FDL_INT32},                                     \
            {                                                                                   \
                0                                                                               \
            }                                                                                   \
        }                                                                                       \
    }

#define VARIANTS(from)                                                           \
    VARIANT(from, from), VARIANT(from, FDL_FLOAT32), VARIANT(from, FDL_FLOAT16), \
        VARIANT(from, FDL_BFLOAT16)

const fdl_kernel fdl_warp_kernels[] = {VARIANTS(FDL_UINT8), VARIANTS(FDL_UINT16), {0}};

/* One image, in the order of the first round's launches. */
typedef struct image {
    const fdl_recipe *recipe;
    int64_t row;
    cl_mem slab;                                   /* NULL if it is uploaded */
    const void *pixels;                            /* to upload */
    size_t offset;                                 /* of its pixels, in bytes */
    const fdl_resize_taps *taps[FDL_MAX_SCALINGS]; /* by round; NULL where the kernel needs none */
} image;

typedef struct planning {
    fdl_warp *warp;
    image *images;
    int rounds;
    size_t depth;
    fdl_jpeg_batch jpegs;
    size_t used; /* of the upload */
} planning;

static size_t bytes_of(const planning *self, const fdl_recipe *recipe)
{
    return fdl_recipe_pixel_bytes(recipe, self->warp->rendering);
}

static image locate(const planning *self, int64_t row)
{
    const fdl_recipe *recipe = self->warp->recipes[row];
    const fdl_resident *resident = recipe->resident;
    if (recipe->coded_size > 0)
        return (image){recipe, row, self->warp->lane->decoded.buffer, NULL,
                       self->jpegs.targets[row]};
    if (recipe->has_pixels)
        return (image){recipe, row, NULL, recipe->pixels};
    if (resident->slab->spilled)
        return (image){recipe, row, NULL, resident->slab->spilled + resident->offset};
    return (image){recipe, row, resident->slab->buffer, NULL, resident->offset};
}

/* There are few slabs. */
static void group_by_slab(image *images, int64_t count)
{
    for (int64_t first = 0, end = 0; first < count; first = end) {
        for (int64_t i = end = first + 1; i < count; i++) {
            const image candidate = images[i];
            if (candidate.slab == images[first].slab) {
                images[i] = images[end];
                images[end++] = candidate;
            }
        }
    }
}

_Static_assert(FDL_WARP_QUICK == (int)FDL_QUICK && FDL_WARP_EXACT == (int)FDL_EXACT &&
                   FDL_WARP_PRECISE == (int)FDL_PRECISE,
               "the kernel's arithmetic is the CPU's");

static fdl_resize resize_of(const fdl_scaling *scaling)
{
    return (fdl_resize){scaling->from_width,
                        scaling->from_height,
                        scaling->to_width,
                        scaling->to_height,
                        (fdl_filter)scaling->filter,
                        {scaling->left, scaling->top, scaling->width, scaling->height},
                        scaling->quick};
}

/* Only the last resize may be a level off, or two such could add up; and the nearest filter's ties
 * must fall as the CPU's doubles have them. False when out of memory. */
static bool find_taps(const planning *self, image *own)
{
    fdl_arena *scratch = &self->warp->lane->scratch;
    for (int round = 0; round < own->recipe->scaling_count; round++) {
        const fdl_resize resize = resize_of(&own->recipe->scalings[round]);
        if (round == self->rounds - 1 && resize.filter != FDL_NEAREST)
            continue;
        fdl_resize_taps *taps = fdl_arena_alloc(scratch, sizeof *taps);
        if (!taps || !fdl_resize_taps_compute(&resize, (int)self->depth, scratch, taps))
            return false;
        own->taps[round] = taps;
    }
    return true;
}

static size_t taps_size(const fdl_taps *taps)
{
    return FDL_ROUND_UP((size_t)taps->outputs * (size_t)(1 + taps->count) * sizeof(int), 16);
}

static size_t jobs_end(const planning *self)
{
    return FDL_ROUND_UP(sizeof(fdl_warp_plan) +
                            (size_t)(self->rounds * self->warp->count) * sizeof(fdl_warp_job),
                        16);
}

static size_t measure_upload(const planning *self)
{
    size_t size = jobs_end(self) + self->jpegs.upload_size;
    for (const image *at = self->images; at < self->images + self->warp->count; at++) {
        size += at->pixels ? FDL_ROUND_UP(bytes_of(self, at->recipe), 16) : 0;
        for (int i = 0; i < self->rounds; i++)
            size +=
                at->taps[i] ? taps_size(&at->taps[i]->across) + taps_size(&at->taps[i]->down) : 0;
    }
    return size;
}

static fdl_warp_taps write_taps(planning *self, const fdl_taps *taps, int first_input)
{
    const fdl_warp_taps written = {(long)(self->used / sizeof(int)), taps->count};
    int *table = (int *)self->warp->lane->mapped + written.offset;
    for (int i = 0; i < taps->outputs; i++)
        table[i] = first_input + taps->starts[i];
    memcpy(table + taps->outputs, taps->weights,
           (size_t)taps->outputs * (size_t)taps->count * sizeof(int));
    self->used += taps_size(taps);
    return written;
}

static fdl_warp_job *jobs_of(const planning *self, int round)
{
    return (fdl_warp_job *)((fdl_warp_plan *)self->warp->lane->mapped + 1) +
           round * self->warp->count;
}

/* Without a resize, one that changes nothing carries the crops. */
static fdl_warp_job make_job(const fdl_recipe *recipe, int round, bool last)
{
    const int width = recipe->width, height = recipe->height;
    const bool resizes = recipe->scaling_count > 0;
    const fdl_scaling unchanged = {recipe->place,     width,          height, width, height,
                                   FDL_WARP_BILINEAR, .width = width, height};
    fdl_warp_job job = {.scaling = resizes ? recipe->scalings[round] : unchanged};
    job.width = last ? width : job.scaling.width;
    job.height = last ? height : job.scaling.height;
    job.after = last && resizes ? recipe->place : fdl_placement_whole(job.width, job.height);
    return job;
}

/* Returns the number of elements in the round's target. */
static long write_round(planning *self, int round)
{
    const bool last = round == self->rounds - 1;
    long elements = 0;
    for (int64_t i = 0; i < self->warp->count; i++) {
        const image *own = &self->images[i];
        fdl_warp_job job = make_job(own->recipe, round, last);
        const long size = (long)job.width * job.height * self->warp->rendering->channels;
        job.source =
            round == 0 ? (long)(own->offset / self->depth) : jobs_of(self, round - 1)[i].target;
        job.pitch = round == 0 ? own->recipe->columns : jobs_of(self, round - 1)[i].width;
        job.target = last ? own->row * size : elements;
        elements += size;
        const fdl_resize_taps *taps = own->taps[round];
        if (taps) {
            const fdl_resize resize = resize_of(&job.scaling);
            const fdl_rect source = fdl_resize_source(&resize);
            job.across = write_taps(self, &taps->across, source.x);
            job.down = write_taps(self, &taps->down, source.y);
            job.arithmetic = taps->down.arithmetic;
        }
        jobs_of(self, round)[i] = job;
    }
    return elements;
}

static fdl_status write_upload(planning *self, fdl_error *error)
{
    fdl_warp *warp = self->warp;
    fdl_lane *lane = warp->lane;
    FDL_TRY(fdl_warp_check(warp, fdl_lane_prepare(warp->lanes, lane, measure_upload(self)),
                           "prepare an upload", error));
    fdl_warp_plan *plan = lane->mapped;
    memcpy(plan->scale, warp->rendering->normalize.scale, sizeof plan->scale);
    memcpy(plan->bias, warp->rendering->normalize.bias, sizeof plan->bias);
    fdl_jpeg_batch_write(&self->jpegs, jobs_end(self));
    self->used = jobs_end(self) + self->jpegs.upload_size;
    for (image *at = self->images; at < self->images + warp->count; at++) {
        if (!at->pixels)
            continue;
        memcpy((char *)lane->mapped + self->used, at->pixels, bytes_of(self, at->recipe));
        at->offset = self->used;
        self->used += FDL_ROUND_UP(bytes_of(self, at->recipe), 16);
    }
    for (int round = 0; round < self->rounds; round++) {
        const long elements = write_round(self, round);
        if (round < self->rounds - 1)
            FDL_TRY(fdl_warp_check(warp,
                                   fdl_room_make(&lane->between[round % 2], warp->store->context,
                                                 CL_MEM_READ_WRITE, (size_t)elements * self->depth),
                                   "make room for resized images", error));
    }
    return FDL_OK;
}

/* The kernels' queue goes on once the upload is there, and the batch's buffer is free. */
static fdl_status upload(const planning *self, fdl_error *error)
{
    fdl_warp *warp = self->warp;
    const fdl_lane *lane = warp->lane;
    cl_event events[] = {NULL, warp->output->after};
    FDL_TRY(fdl_warp_check(warp,
                           clEnqueueWriteBuffer(lane->copies, lane->upload.buffer, CL_FALSE, 0,
                                                self->used, lane->mapped, 0, NULL, events),
                           "upload a batch", error));
    cl_int code = clFlush(lane->copies);
    if (code == CL_SUCCESS)
        code = clEnqueueBarrierWithWaitList(warp->store->queue, events[1] ? 2 : 1, events, NULL);
    clReleaseEvent(events[0]);
    return fdl_warp_check(warp, code, "upload a batch", error);
}

static fdl_status launch(const planning *self, int round, int64_t first, int64_t end,
                         fdl_error *error)
{
    fdl_warp *warp = self->warp;
    const fdl_rendering *rendering = warp->rendering;
    const fdl_lane *lane = warp->lane;
    const bool last = round == self->rounds - 1;
    cl_mem pixels = self->images[first].slab ? self->images[first].slab : lane->upload.buffer;
    const fdl_binding bindings[] = {
        {"plan", .buffer = lane->upload.buffer, FDL_INT32},
        {"source", .buffer = round == 0 ? pixels : lane->between[(round - 1) % 2].buffer,
         rendering->dtype},
        {"target", .buffer = last ? warp->output->room.buffer : lane->between[round % 2].buffer,
         last ? rendering->normalize.dtype : rendering->dtype},
        {"first_job", round * warp->count + first},
        {"channels", rendering->channels},
        {"planar", last && rendering->normalize.planar},
        {0},
    };
    fdl_launch work = {"warp",     bindings,           .items = {0, 0, (size_t)(end - first)},
                       {32, 4, 1}, warp->store->queue, .code = &warp->code};
    for (const fdl_warp_job *job = jobs_of(self, round) + first; job < jobs_of(self, round) + end;
         job++) {
        work.items[0] = FDL_MAX(work.items[0], (size_t)job->width);
        work.items[1] = FDL_MAX(work.items[1], (size_t)job->height);
    }
    return fdl_kernel_launch(warp->store->context, &work, error);
}

static fdl_status launch_all(const planning *self, fdl_error *error)
{
    const int64_t count = self->warp->count;
    FDL_TRY(fdl_jpeg_batch_launch(&self->jpegs, error));
    for (int round = 0; round < self->rounds; round++) {
        for (int64_t first = 0, end = 0; first < count; first = end) {
            while (end < FDL_MIN(count, first + FDL_MAX_LAUNCHED) &&
                   (round > 0 || self->images[end].slab == self->images[first].slab))
                end++;
            FDL_TRY(launch(self, round, first, end, error));
        }
    }
    return FDL_OK;
}

/* A miss that a cache has room for is a hit from here on. */
static fdl_status keep_misses(const planning *self, fdl_error *error)
{
    fdl_warp *warp = self->warp;
    for (const image *at = self->images; at < self->images + warp->count; at++) {
        fdl_resident *resident = at->recipe->resident;
        if (!resident || resident->ready || !resident->slab->buffer)
            continue;
        FDL_TRY(
            fdl_warp_check(warp,
                           clEnqueueCopyBuffer(warp->store->queue, warp->lane->upload.buffer,
                                               resident->slab->buffer, at->offset, resident->offset,
                                               bytes_of(self, at->recipe), 0, NULL, NULL),
                           "cache an image", error));
        resident->ready = true;
    }
    return FDL_OK;
}

static fdl_status enqueue(planning *self, fdl_error *error)
{
    fdl_warp *warp = self->warp;
    FDL_TRY(write_upload(self, error));
    FDL_TRY(upload(self, error));
    FDL_TRY(launch_all(self, error));
    FDL_TRY(keep_misses(self, error));
    FDL_TRY(fdl_warp_check(
        warp, clEnqueueMarkerWithWaitList(warp->store->queue, 0, NULL, &warp->lane->done),
        "mark the end of a batch", error));
    return fdl_warp_check(warp, clFlush(warp->store->queue), "start on a batch", error);
}

fdl_status fdl_warp_enqueue(fdl_warp *warp, fdl_error *error)
{
    const fdl_rendering *rendering = warp->rendering;
    planning self = {warp,
                     fdl_arena_alloc(&warp->lane->scratch, (size_t)warp->count * sizeof(image)),
                     FDL_MAX(rendering->scaling_count, 1), fdl_dtype_size(rendering->dtype)};
    if (!self.images)
        return fdl_fail_memory(error);
    FDL_TRY(fdl_jpeg_batch_plan(&self.jpegs, warp, error));
    for (int64_t row = 0; row < warp->count; row++) {
        self.images[row] = locate(&self, row);
        if (!find_taps(&self, &self.images[row]))
            return fdl_fail_memory(error);
    }
    group_by_slab(self.images, warp->count);
    const fdl_status status = enqueue(&self, error);
    if (status != FDL_OK && warp->lane->copies) { /* what it did enqueue still uses the lane */
        clFinish(warp->lane->copies);
        clFinish(warp->store->queue);
    }
    return status;
}
