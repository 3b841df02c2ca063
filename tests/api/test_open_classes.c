/* Pipelines that are open together must agree on the numbers of one dataset's classes. */
#include <sys/wait.h>
#include <unistd.h>

#include "core/base.h"
#include "core/text.h"
#include "support/files.h"
#include "support/run.h"

/* Each letter is a class, with one image. */
static void put_classes(const char *folder, const char *letters)
{
    for (; *letters; letters++) {
        fdl_text path;
        fdl_text_set(&path, "%s/%c/1.jpg", folder, *letters);
        put_file(path.chars, "x");
    }
}

static fdl_pipeline *folder_at(const char *path)
{
    return pipeline_of("[image_folder: {path: %s}]", path);
}

static fdl_iterator *open_inline(fdl_pipeline *pipeline)
{
    return open_pipeline(pipeline, (fdl_options){.workers = FDL_INLINE});
}

/* `wanted` has a digit for each sample's label. */
static void expect_labels(fdl_pipeline *pipeline, const char *wanted)
{
    fdl_iterator *iterator = open_inline(pipeline);
    for (; *wanted; wanted++) {
        fdl_batch *batch = next_batch(iterator);
        ck_assert_int_eq(*(const int64_t *)fdl_batch_column(batch, "label")->data, *wanted - '0');
        fdl_batch_release(batch);
    }
    fdl_iterator_close(iterator);
}

static const char *const siblings[][2] = {
    {"data/train", "./data/val/"},
    {"data/train/images", "data/Test/images"},
    {"seg_train/seg_train", "seg_test/seg_test"},
    {"office/amazon", "office/webcam"},
};

START_TEST(the_second_of_two_siblings_is_refused_until_the_first_closes)
{
    enter_scratch_folder();
    const char *train = siblings[_i][0], *val = siblings[_i][1];
    put_classes(train, "abc");
    put_classes(val, "ac");
    fdl_iterator *first = open_inline(folder_at(train));
    expect_failure(folder_at(val), FDL_ERROR_USAGE, "the class 'c' is number 1 in");
    expect_failure(folder_at(val), FDL_ERROR_USAGE, "the same `classes`");
    expect_labels(pipeline_of("[image_folder: {path: %s, classes: %s}]", val, train), "02");
    expect_labels(folder_at(train), "012");
    fdl_iterator_close(first);

    first = open_inline(folder_at(val));
    expect_failure(folder_at(train), FDL_ERROR_USAGE, "the class 'c' is number 2 in");
    fdl_iterator_close(first);
    expect_labels(folder_at(train), "012");
}
END_TEST

START_TEST(unrelated_datasets_and_agreeing_splits_are_accepted)
{
    enter_scratch_folder();
    put_classes("data/set10/train", "abc");
    put_classes("data/set10/val", "ab");
    put_classes("data/set100/train", "bc");
    put_classes("data/set10/other", "cxyz");
    fdl_iterator *first = open_inline(folder_at("data/set10/train"));
    expect_labels(folder_at("data/set10/val"), "01");
    expect_labels(folder_at("data/set100/train"), "01");
    expect_labels(folder_at("data/set10/other"), "0123");
    fdl_iterator_close(first);
}
END_TEST

START_TEST(the_advice_works_when_it_is_followed)
{
    enter_scratch_folder();
    put_classes("data/cifar", "abcde");
    put_classes("data/stl", "acdex");
    put_classes("data/few", "ce");
    put_classes("data/val", "acx");
    fdl_iterator *first = open_inline(folder_at("data/cifar"));
    expect_labels(folder_at("data/stl"), "01234");

    expect_failure(folder_at("data/few"), FDL_ERROR_USAGE, "give this one `classes: data/cifar`");
    expect_labels(pipeline_of("[image_folder: {path: data/few, classes: data/cifar}]"), "24");
    expect_failure(folder_at("data/few"), FDL_ERROR_USAGE, "unrelated, give `classes: data/few`");
    expect_labels(pipeline_of("[image_folder: {path: data/few, classes: data/few}]"), "01");

    expect_failure(folder_at("data/val"), FDL_ERROR_USAGE, "followed by those that only this one");
    expect_labels(pipeline_of("[image_folder: {path: data/val, classes: [a, b, c, d, e, x]}]"),
                  "025");
    fdl_iterator_close(first);
}
END_TEST

START_TEST(only_inferred_numbers_that_are_delivered_are_refused)
{
    enter_scratch_folder();
    put_classes("train", "abc");
    put_classes("val", "ac");
    fdl_iterator *first =
        open_inline(pipeline_of("[image_folder: {path: train, classes: [c, b, a]}]"));
    expect_failure(folder_at("val"), FDL_ERROR_USAGE, "but number 2 in train");
    expect_labels(pipeline_of("[image_folder: {path: val, classes: [a, c]}]"), "01");
    expect_labels(pipeline_of("[image_folder: {path: val}, encode_label: {classes: [c, b, a]}]"),
                  "20");
    fdl_iterator_close(
        open_inline(pipeline_of("[image_folder: {path: val}, select: {columns: image}]")));
    fdl_iterator_close(first);
}
END_TEST

START_TEST(tables_and_metadata_are_compared_by_column)
{
    enter_scratch_folder();
    put_file("train.csv", "label,kind\na,x\nb,y\nc,z\n");
    put_file("val.jsonl", "{\"label\": \"c\", \"other\": \"z\"}\n");
    put_file("test/metadata.csv", "file_name,label\n1.jpg,c\n");
    fdl_iterator *first = open_inline(
        pipeline_of("[csv: {path: train.csv}, encode_label, encode_label: {column: kind}]"));
    expect_failure(pipeline_of("[jsonl: {path: val.jsonl}, encode_label, batch: {size: 1}]"),
                   FDL_ERROR_USAGE, "encode_label: the class 'c' is number 0 in val.jsonl");
    expect_failure(folder_at("test"), FDL_ERROR_USAGE, "but number 2 in train.csv");
    expect_labels(pipeline_of("[jsonl: {path: val.jsonl}, encode_label: {classes: [a, b, c]}, "
                              "encode_label: {column: other}]"),
                  "2");
    fdl_iterator_close(first);
}
END_TEST

static void pack_folder(const char *from, const char *to)
{
    fdl_pipeline *pipeline = folder_at(from);
    ck_assert_int_eq(fdl_pack(pipeline, to, NULL, NULL), FDL_OK);
    fdl_pipeline_free(pipeline);
}

START_TEST(splits_that_were_packed_apart_are_refused_when_they_meet)
{
    enter_scratch_folder();
    put_classes("photos/train", "abc");
    put_classes("photos/val", "ac");
    pack_folder("photos/train", "train.shards");
    pack_folder("photos/val", "val.shards");
    fdl_iterator *first = open_inline(pipeline_of("[shards: {path: train.shards}]"));
    expect_failure(pipeline_of("[shards: {path: val.shards}]"), FDL_ERROR_USAGE,
                   "pack both with the same `classes`");
    expect_labels(pipeline_of("[shards: {path: val.shards}, encode_label: {classes: [a, b, c]}]"),
                  "02");
    fdl_iterator_close(first);
}
END_TEST

START_TEST(a_forked_child_has_no_open_pipelines)
{
    enter_scratch_folder();
    put_classes("train", "abc");
    put_classes("val", "ac");
    fdl_iterator *first = open_inline(folder_at("train"));
    const pid_t child = fork();
    if (child == 0) {
        const fdl_options options = {.size = sizeof options, .workers = FDL_INLINE};
        _exit((int)fdl_iterator_open(folder_at("val"), &options, &(fdl_iterator *){0}, NULL));
    }
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    fdl_iterator_close(first);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_second_of_two_siblings_is_refused_until_the_first_closes, 0,
                        FDL_LENGTH(siblings));
    tcase_add_test(tests, unrelated_datasets_and_agreeing_splits_are_accepted);
    tcase_add_test(tests, the_advice_works_when_it_is_followed);
    tcase_add_test(tests, only_inferred_numbers_that_are_delivered_are_refused);
    tcase_add_test(tests, tables_and_metadata_are_compared_by_column);
    tcase_add_test(tests, splits_that_were_packed_apart_are_refused_when_they_meet);
    tcase_add_test(tests, a_forked_child_has_no_open_pipelines);
}
