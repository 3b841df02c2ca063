/* fdl_pack() and its callbacks. What it stores is tested through the command. */
#include <pthread.h>
#include <unistd.h>

#include "core/base.h"
#include "core/tensor.h"
#include "image/encoders.h"
#include "image/pictures.h"
#include "support/files.h"
#include "support/operators.h"

typedef struct watch {
    pthread_t thread;
    int calls, cancel_at, last_reports;
    int64_t done, total, skipped;
} watch;

static fdl_status note_progress(void *context, int64_t done, int64_t total, fdl_error *error)
{
    watch *self = context;
    ck_assert(pthread_equal(self->thread, pthread_self()));
    ck_assert_int_ge(done, self->done);
    self->done = done;
    self->total = total;
    return ++self->calls == self->cancel_at ? FDL_CANCELLED : FDL_OK;
}

static void note_report(void *context, const fdl_report *report, bool last)
{
    watch *self = context;
    self->last_reports += last;
    self->skipped = report->bad_sample_count;
}

static fdl_error failure;

static fdl_status pack(fdl_pipeline *pipeline, const char *path, watch *seen)
{
    seen->thread = pthread_self();
    const fdl_pack_options options = {
        .progress = note_progress, .context = seen, .report = note_report};
    const fdl_status status = fdl_pack(pipeline, path, &options, &failure);
    fdl_pipeline_free(pipeline);
    return status;
}

static const struct {
    const char *operators;
    int64_t done, total, skipped;
} counts[] = {
    {"shuffle", 10, 10},
    {"batch: {size: 4}", 10, 10},
    {"batch: {size: 2}, batch: {size: 5}", 10, 10},
    {"batch: {size: 4, drop_last: true}", 8, FDL_VARIES},
    {"batch: {size: 4}, take: {count: 1}", 4, FDL_VARIES},
    {"reject: {every: 4, on_error: skip}, batch: {size: 4}", 7, 10, 3},
};

START_TEST(progress_counts_records)
{
    enter_scratch_folder();
    watch seen = {0};
    fdl_pipeline *pipeline = test_pipeline("[pictures: {count: 10}, %s]", counts[_i].operators);
    ck_assert_msg(pack(pipeline, "new//folders/out/", &seen) == FDL_OK, "%s", failure.message);
    ck_assert_int_eq(seen.done, counts[_i].done);
    ck_assert_int_eq(seen.total, counts[_i].total);
    ck_assert_int_eq(seen.skipped, counts[_i].skipped);
    ck_assert_int_eq(seen.last_reports, 1);

    fdl_dataset *dataset = NULL;
    ck_assert_int_eq(fdl_dataset_open("new/folders/out", &dataset, NULL), FDL_OK);
    ck_assert_int_eq(fdl_dataset_describe(dataset)->records, counts[_i].done);
    fdl_dataset_close(dataset);
}
END_TEST

static fdl_status block_after_one(void *context, fdl_sample *sample, fdl_error *error)
{
    while (fdl_sample_index(sample) > 0 && !fdl_sample_cancelled(sample))
        usleep(1000);
    return FDL_OK;
}

START_TEST(progress_can_cancel_while_nothing_arrives)
{
    enter_scratch_folder();
    watch seen = {.cancel_at = 8};
    fdl_pipeline *pipeline = test_pipeline("[pictures: {count: 10}]");
    add_map(pipeline, block_after_one, NULL);
    ck_assert_int_eq(pack(pipeline, "folder/out", &seen), FDL_CANCELLED);
    assert_contains(failure.message, "cancelled");
    ck_assert_int_eq(seen.calls, 8);
    ck_assert_int_eq(seen.last_reports, 1);
    ck_assert_msg(rmdir("folder") == 0, "something was left behind");
}
END_TEST

START_TEST(options_for_a_training_loop_do_not_end_the_packing)
{
    enter_scratch_folder();
    fdl_pipeline *pipeline = test_pipeline("[pictures: {count: 10}]");
    const fdl_pack_options options = {.run = &(fdl_options){.epoch_ends = true}};
    ck_assert_int_eq(fdl_pack(pipeline, "out", &options, &failure), FDL_OK);
    ck_assert(fdl_is_dataset("out"));
    fdl_pipeline_free(pipeline);
}
END_TEST

START_TEST(wrong_requests_are_refused)
{
    enter_scratch_folder();
    put_file("file", "");
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 3}]");
    const fdl_pack_options twice = {.run = &(fdl_options){.epochs = 2}};
    ck_assert_int_eq(fdl_pack(pipeline, "out", &twice, &failure), FDL_ERROR_USAGE);
    assert_contains(failure.message, "one epoch");
    const fdl_pack_options later = {.run = &(fdl_options){.first_epoch = 1}};
    ck_assert_int_eq(fdl_pack(pipeline, "out", &later, &failure), FDL_ERROR_USAGE);
    assert_contains(failure.message, "one epoch");
    ck_assert_int_eq(fdl_pack(pipeline, NULL, NULL, NULL), FDL_ERROR_USAGE);
    ck_assert_int_eq(fdl_pack(pipeline, "file/folder/out", NULL, &failure), FDL_ERROR_DATA);
    assert_contains(failure.message, "file/folder: cannot make the folder");
    fdl_pipeline_free(pipeline);

    pipeline = fdl_pipeline_new();
    fdl_pipeline_add_arrays(pipeline, 2, &(fdl_array){{"flag", FDL_BOOL}, (uint8_t[]){1, 7}}, 1);
    ck_assert_int_eq(pack(pipeline, "out", &(watch){0}), FDL_ERROR_USAGE);
    assert_contains(failure.message, "record 1: column 'flag' is bool, but is given the byte 7");
}
END_TEST

static fdl_status give_file(void *context, fdl_sample *sample, fdl_error *error)
{
    const fdl_bytes *file = context;
    const int column = fdl_sample_column(sample, "image");
    const fdl_tensor old = fdl_sample_read(sample, column);
    ck_assert(old.ndim == 0 && fdl_tensor_count(&old) == 1);
    memcpy(fdl_sample_write_string(sample, column, file->size), file->data, file->size);
    return FDL_OK;
}

START_TEST(a_file_that_a_callback_replaces_leaves_its_seek_index_behind)
{
    enter_scratch_folder();
    const fdl_bytes first = encode_jpeg(random_picture(64, 64, 3, 1), (jpeg_recipe){0});
    fdl_bytes second = encode_jpeg(random_picture(64, 64, 3, 1), (jpeg_recipe){0});
    put_bytes("first/a.jpg", first.data, first.size);
    put_bytes("second/a.jpg", second.data, second.size);
    ck_assert_int_eq(pack(test_pipeline("[image_folder: {path: first}]"), "out", &(watch){0}),
                     FDL_OK);

    uint64_t digests[2];
    for (int i = 0; i < 2; i++) {
        fdl_pipeline *pipeline =
            test_pipeline(i ? "[shards: {path: out}]" : "[image_folder: {path: second}]");
        if (i)
            add_map(pipeline, give_file, &second);
        fdl_pipeline_parse(pipeline, "[decode_image, select: {columns: [image]}]");
        digests[i] = digest_of(pipeline, (fdl_options){.no_fuse = _i});
    }
    ck_assert_uint_eq(digests[0], digests[1]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, progress_counts_records, 0, FDL_LENGTH(counts));
    tcase_add_test(tests, progress_can_cancel_while_nothing_arrives);
    tcase_add_loop_test(tests, a_file_that_a_callback_replaces_leaves_its_seek_index_behind, 0, 2);
    tcase_add_test(tests, options_for_a_training_loop_do_not_end_the_packing);
    tcase_add_test(tests, wrong_requests_are_refused);
}
