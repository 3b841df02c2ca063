/* A new geometric operator needs one file and its kernel. This file defines a vertical flip, and
 * checks it on the CPU and on the device, with masks and boxes. The oracle is index arithmetic. */
#include "device/image/step.h"
#include "device/vertical_flip_source.h"
#include "ops/image/chain.h"
#include "ops/image/parameters.h"
#include "support/device.h"
#include "support/operators.h"

typedef struct vertical_flip {
    int column;
    fdl_annotations annotations;
} vertical_flip;

static atomic_int rows_flipped;

static bool run_flip(const fdl_step *step, const fdl_view *from, const fdl_view *to, fdl_isa isa,
                     fdl_arena *scratch)
{
    for (int y = 0; y < to->height; y++) {
        const fdl_view source =
            fdl_view_crop(*from, (fdl_rect){0, to->height - 1 - y, to->width, 1});
        const fdl_view target = fdl_view_crop(*to, (fdl_rect){0, y, to->width, 1});
        fdl_pixels_copy(fdl_kernels_for(isa), &source, &target);
    }
    rows_flipped += to->height;
    return true;
}

static const fdl_step_kind flip_step = {
    .find_source = fdl_source_by_map,
    .run = run_flip,
    .kernel = FDL_STEP_KERNEL(vertical_flip_source),
};

static fdl_status append_flip(const void *state, fdl_random *random, fdl_program *program,
                              fdl_error *error)
{
    const fdl_affine map = {{1, 0}, {0, -1}, {0, program->size.height}};
    return fdl_program_append(program, &(fdl_new_step){&flip_step, .map = &map}, error);
}

static fdl_status open_flip(void *state, fdl_operator *op, fdl_error *error)
{
    vertical_flip *self = state;
    op->flags &=
        ~(unsigned)FDL_USERS_CODE; /* it is registered, but stands for a built-in operator */
    const fdl_image_operator part = {self->column, append_flip, &flip_step, FDL_ANY_PIXELS,
                                     &self->annotations};
    return fdl_image_open_sized(op, &part, NULL, error);
}

static const fdl_descriptor vertical_flip_op = {
    .size = sizeof(fdl_descriptor),
    .name = "vertical_flip",
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_IMAGE_COLUMN_PARAM(vertical_flip)},
            {FDL_MASKS_PARAM(vertical_flip)},
            {FDL_BOXES_PARAM(vertical_flip)},
            {0},
        },
    .state_size = sizeof(vertical_flip),
    .open = open_flip,
    .run = fdl_image_run,
};

/* The pipeline mirrors, pads at the bottom, flips, and cuts out the middle. */
enum {
    COUNT = 3,
    HEIGHT = 12,
    WIDTH = 9,
    PADDING = 2,
    CROP_HEIGHT = 6,
    CROP_WIDTH = 5,
    CROP_LEFT = (WIDTH - CROP_WIDTH) / 2,
    CROP_TOP = (HEIGHT + PADDING - CROP_HEIGHT) / 2 - PADDING, /* counted from below the padding */
};

#define MOVED "masks: mask, boxes: boxes"
#define PIPELINE                                                                           \
    "[to_device, random_flip: {p: 1, " MOVED "}, pad: {padding: [0, 0, 0, 2], " MOVED "}," \
    " vertical_flip: {" MOVED "}, center_crop: {size: [6, 5], " MOVED "}, batch: {size: 3}]"

static uint8_t images[COUNT][HEIGHT][WIDTH][3], masks[COUNT][HEIGHT][WIDTH];
static const float boxes[COUNT][1][4] = {{{3, 5, 5, 7}}, {{0, 0, 9, 12}}, {{0, 0, 1, 2}}};
static const float moved_boxes[COUNT][1][4] = {{{2, 3, 4, 5}}, {{0, 0, 5, 6}}, {{0, 0, 0, 0}}};

static fdl_iterator *open_flipping(fdl_options options)
{
    for (size_t i = 0; i < sizeof images; i++)
        ((uint8_t *)images)[i] = (uint8_t)random_between(0, 255);
    for (size_t i = 0; i < sizeof masks; i++)
        ((uint8_t *)masks)[i] = (uint8_t)random_between(0, 255);
    const fdl_array arrays[] = {
        {{"image", FDL_UINT8, 3, {HEIGHT, WIDTH, 3}}, images},
        {{"mask", FDL_UINT8, 2, {HEIGHT, WIDTH}}, masks},
        {{"boxes", FDL_FLOAT32, 2, {1, 4}}, boxes},
    };
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_register(pipeline, &vertical_flip_op);
    fdl_pipeline_add_arrays(pipeline, COUNT, arrays, FDL_LENGTH(arrays));
    fdl_pipeline_parse(pipeline, PIPELINE);
    options.epochs = 1;
    return open_pipeline(pipeline, options);
}

START_TEST(it_moves_images_masks_and_boxes_on_the_cpu_and_on_the_device)
{
    const bool on_device = _i / 2, fused = _i % 2;
    rows_flipped = 0;
    fdl_iterator *iterator = open_flipping(
        (fdl_options){.device = on_device ? test_device() : "host", .no_fuse = !fused});
    fdl_batch *batch = next_batch(iterator);
    const uint8_t *image = fdl_batch_column(batch, "image")->data;
    const uint8_t *mask = fdl_batch_column(batch, "mask")->data;
    for (int row = 0; row < COUNT; row++) {
        for (int i = 0; i < CROP_HEIGHT * CROP_WIDTH; i++, image += 3, mask++) {
            const int y = HEIGHT - 1 - (CROP_TOP + i / CROP_WIDTH);
            const int x = WIDTH - 1 - (CROP_LEFT + i % CROP_WIDTH);
            ck_assert_mem_eq(image, images[row][y][x], 3);
            ck_assert_int_eq(*mask, masks[row][y][x]);
        }
    }
    ck_assert_mem_eq(fdl_batch_column(batch, "boxes")->data, moved_boxes, sizeof moved_boxes);
    /* With fusion, the crop reaches back through the new step. */
    ck_assert_int_eq(rows_flipped,
                     on_device ? 0 : COUNT * (fused ? CROP_HEIGHT : HEIGHT + PADDING));
    fdl_batch_release(batch);
    fdl_iterator_close(iterator);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, it_moves_images_masks_and_boxes_on_the_cpu_and_on_the_device, 0, 4);
}
