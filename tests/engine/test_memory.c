/* The memory budget holds when samples suddenly grow, and it changes no byte. */
#include <string.h>

#include "core/base.h"
#include "core/operator.h"
#include "support/operators.h"

enum {
    SMALL_RUN = 1500, /* long enough for claims to grow to their limit */
    PERIOD = SMALL_RUN + 40,
    COUNT = 2 * PERIOD + 7,
    LARGE_SIDE = 900,
    LARGE_BYTES = LARGE_SIDE * LARGE_SIDE * 3,
};

static int64_t side_of(int64_t index)
{
    return index % PERIOD < SMALL_RUN ? 2 : LARGE_SIDE;
}

static fdl_status open_images(void *column, fdl_operator *op, fdl_error *error)
{
    fdl_operator_set_count(op, COUNT);
    const fdl_column image = {"image", FDL_UINT8, 3, {FDL_VARIES, FDL_VARIES, 3}};
    return fdl_operator_declare(op, &image, column, error);
}

/* Every pixel of an image is the low byte of its index. */
static fdl_status run_images(void *column, fdl_sample *sample, fdl_error *error)
{
    const int64_t index = fdl_sample_index(sample), side = side_of(index);
    void *pixels = fdl_sample_write(sample, *(const int *)column, (int64_t[]){side, side, 3});
    if (pixels)
        memset(pixels, (uint8_t)index, (size_t)(side * side * 3));
    return FDL_OK;
}

static fdl_iterator *open_images_with(const char *operators, fdl_options options)
{
    static const fdl_descriptor images = {.name = "images",
                                          .kind = FDL_SOURCE,
                                          .state_size = sizeof(int),
                                          .open = open_images,
                                          .run = run_images};
    fdl_pipeline *pipeline = test_pipeline("[images%s]", operators);
    fdl_pipeline_register(pipeline, &images);
    return open_pipeline(pipeline, options);
}

/* Takes a batch, whose samples must be the next of the endless series 0 to COUNT - 1. */
static void expect_next(fdl_iterator *iterator, int64_t *next)
{
    fdl_batch *batch = next_batch(iterator);
    const int64_t *indices = fdl_batch_column(batch, "index")->data, rows = fdl_batch_size(batch);
    const fdl_tensor *image = fdl_batch_column(batch, "image");
    for (int64_t row = 0; row < rows; row++, ++*next) {
        const uint8_t first = ((const uint8_t *)image->data)[row * fdl_tensor_count(image) / rows];
        if (indices[row] != *next % COUNT || first != (uint8_t)indices[row])
            ck_abort_msg("sample %ld came in the place of %ld", indices[row], *next % COUNT);
    }
    fdl_batch_release(batch);
}

static size_t peak_of(fdl_iterator *iterator)
{
    fdl_report *report = report_of(iterator);
    const size_t peak = report->memory_peak;
    fdl_report_free(report);
    return peak;
}

static const char *const followers[] = {
    "",
    ", pad_batch: {size: 2}",
    ", thin: {every: 1000000, workers: 2}, pad_batch: {size: 2}",
};

START_TEST(large_samples_after_small_ones_come_in_order_and_within_the_budget)
{
    const size_t budget = 8 << 20;
    const int workers = _i % 2 ? 2 : FDL_INLINE;
    fdl_iterator *iterator = open_images_with(
        followers[_i / 2], (fdl_options){.epochs = 2, .workers = workers, .memory = budget});
    for (int64_t next = 0; next < INT64_C(2) * COUNT;) {
        next += _i / 2 == 2 && next % COUNT == 0; /* `thin` drops the first */
        expect_next(iterator, &next);
    }
    ck_assert_int_eq(drain(iterator).samples, 0);
    /* Uncut, one chunk would hold 40 large samples. */
    ck_assert_uint_le(peak_of(iterator), budget + 16 * (size_t)LARGE_BYTES);
    fdl_iterator_close(iterator);
}
END_TEST

/* These change no pixel, but work in scratch memory, where a large image has to wait for room. */
#define COPIES ", color_jitter: {brightness: [1, 1]}, color_jitter: {brightness: [1, 1]}"

START_TEST(any_budget_and_any_workers_deliver_all_and_may_be_closed_at_any_point)
{
    static const char *const pipelines[] = {
        COPIES,
        COPIES ", pad_batch: {size: 3}",
        COPIES ", resize: {size: [2, 2]}, batch: {size: 5}",
    };
    seed_random(_i);
    const fdl_options options = {.epochs = FDL_ENDLESS,
                                 .workers = (int)random_between(1, 6),
                                 .connector = (int)random_between(0, 2),
                                 .memory = (size_t)1 << random_between(16, 24),
                                 .no_fuse = one_in(2)};
    fdl_iterator *iterator = open_images_with(pipelines[_i % 3], options);
    const int64_t end = SMALL_RUN + random_between(-5, 45);
    for (int64_t next = 0; next < end;) {
        expect_next(iterator, &next);
        if (next > SMALL_RUN && one_in(4))
            add_request(iterator, (int)random_between(0, 2), FDL_SET_WORKERS,
                        (int)random_between(1, 6));
    }
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(the_workers_scratch_memory_stays_within_the_budget)
{
    const char *const pipeline = "[pictures: {count: 32}, center_crop: {size: 1200}, "
                                 "color_jitter: {brightness: 0.5}, resize: {size: [8, 8]}, "
                                 "batch: {size: 16}]";
    const size_t budget = _i ? 16 << 20 : 1, image = (size_t)1200 * 1200 * 3;
    fdl_iterator *iterator = open_pipeline(test_pipeline("%s", pipeline),
                                           (fdl_options){.workers = 16, .memory = budget});
    ck_assert_uint_eq(drain(iterator).digest, digest_of(test_pipeline("%s", pipeline),
                                                        (fdl_options){.workers = FDL_INLINE}));
    ck_assert_uint_ge(peak_of(iterator), image);
    ck_assert_uint_le(peak_of(iterator), budget + 4 * image);
    fdl_iterator_close(iterator);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, large_samples_after_small_ones_come_in_order_and_within_the_budget,
                        0, 2 * FDL_LENGTH(followers));
    tcase_add_loop_test(tests,
                        any_budget_and_any_workers_deliver_all_and_may_be_closed_at_any_point, 0,
                        (int)number_from("RANDOM_BUDGETS", 12));
    tcase_add_loop_test(tests, the_workers_scratch_memory_stays_within_the_budget, 0, 2);
}
