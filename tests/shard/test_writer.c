#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shard/numbered.h"
#include "support/files.h"

static int64_t count_records(const char *path)
{
    fdl_iterator *iterator =
        open_pipeline(pipeline_of("[shards: {path: %s}]", path), (fdl_options){0});
    const transcript read = numbered_read(iterator, INT64_MAX);
    ck_assert_int_eq(read.status, FDL_END);
    fdl_iterator_close(iterator);
    return read.samples;
}

START_TEST(nothing_shows_before_the_commit)
{
    fdl_writer *writer = numbered_writer("set", 1000);
    for (int i = 0; i < 20; i++)
        ck_assert_int_eq(numbered_add(writer, i, NULL), FDL_OK);
    ck_assert(access("set", F_OK) != 0);
    ck_assert_int_gt(count_descriptors(".set.partial"), 1);
    ck_assert_int_eq(fdl_writer_commit(writer, NULL), FDL_OK);
    ck_assert_int_eq(count_records("set"), 20);

    fdl_error error;
    ck_assert_int_eq(numbered_add(writer, 20, &error), FDL_ERROR_USAGE);
    assert_contains(error.message, "already committed");
    fdl_writer_close(writer);
    ck_assert_int_eq(count_descriptors("/set"), 0);
}
END_TEST

START_TEST(a_writer_that_does_not_commit_leaves_the_old_dataset)
{
    numbered_write("set", 5, 0);
    for (int count = 0; count < 2; count++) {
        fdl_writer *writer = numbered_writer("set", 0);
        if (count > 0)
            ck_assert_int_eq(numbered_add(writer, 0, NULL), FDL_OK);
        else
            ck_assert_int_eq(fdl_writer_commit(writer, NULL), FDL_ERROR_DATA);
        fdl_writer_close(writer);
        ck_assert(access(".set.partial", F_OK) != 0);
        ck_assert_int_eq(count_records("set"), 5);
    }
}
END_TEST

START_TEST(a_failed_add_fails_the_commit)
{
    fdl_writer *writer = numbered_writer("set", 0);
    numbered_add(writer, 0, NULL);
    ck_assert_int_eq(fdl_writer_add(writer, (fdl_tensor[3]){{&(float){1}, FDL_FLOAT32}}, NULL),
                     FDL_ERROR_USAGE);
    ck_assert_int_eq(numbered_add(writer, 1, NULL), FDL_ERROR_USAGE);
    fdl_error error;
    ck_assert_int_eq(fdl_writer_commit(writer, &error), FDL_ERROR_USAGE);
    assert_contains(error.message, "set: record 1: column 'data' is int32");
    fdl_writer_close(writer);
    ck_assert(access("set", F_OK) != 0);
}
END_TEST

START_TEST(a_full_disk_fails_the_commit)
{
    signal(SIGXFSZ, SIG_IGN);
    ck_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){3 << 19, RLIM_INFINITY}) == 0);
    fdl_writer *writer = numbered_writer("set", 0);
    for (int i = 0; i < 20000; i++)
        numbered_add(writer, i, NULL);
    fdl_error error;
    ck_assert_int_eq(fdl_writer_commit(writer, &error), FDL_ERROR_SYSTEM);
    assert_contains(error.message, "shard-00000.mdb: cannot write it: File too large");
    fdl_writer_close(writer);
    ck_assert(access("set", F_OK) != 0 && access(".set.partial", F_OK) != 0);
}
END_TEST

START_TEST(columns_that_cannot_be_stored_are_refused)
{
    const struct {
        fdl_column columns[2];
        const char *message;
    } cases[] = {
        {{{"a"}, {"index"}}, "every source gets a column 'index'"},
        {{{"a"}, {"a"}}, "two columns are named 'a'"},
        {{{"a"}, {"caf\xe9"}}, "not UTF-8"},
        {{{"a"}, {"b", .class_count = -1}}, "negative"},
    };
    fdl_writer *writer = NULL;
    fdl_error error;
    ck_assert_int_eq(fdl_writer_open("set", cases[_i].columns, 2, NULL, &writer, &error),
                     FDL_ERROR_USAGE);
    assert_contains(error.message, cases[_i].message);
    ck_assert(!writer && access(".set.partial", F_OK) != 0);
}
END_TEST

START_TEST(a_forked_child_cannot_harm_the_writer)
{
    fdl_writer *writer = numbered_writer("set", 0);
    numbered_add(writer, 0, NULL);
    if (fork() == 0) {
        const fdl_status status = fdl_writer_commit(writer, NULL);
        fdl_writer_close(writer);
        _exit(status != FDL_ERROR_USAGE);
    }
    int outcome = -1;
    ck_assert(wait(&outcome) > 0 && outcome == 0);
    ck_assert_int_eq(fdl_writer_commit(writer, NULL), FDL_OK);
    fdl_writer_close(writer);
    ck_assert_int_eq(count_records("set"), 1);
}
END_TEST

START_TEST(the_content_hash_leaves_out_labels_and_paths)
{
    const fdl_column columns[] = {{"image", FDL_BYTES}, {"label", FDL_INT64}, {"path", FDL_TEXT}};
    fdl_string images[] = {{"same", 4}, {"same", 4}, {"sane", 4}};
    fdl_writer *writer = NULL;
    ck_assert_int_eq(fdl_writer_open("set", columns, 3, NULL, &writer, NULL), FDL_OK);
    for (int64_t i = 0; i < 3; i++) {
        const fdl_tensor values[] = {{&images[i], FDL_BYTES},
                                     {&(int64_t){i % 2}, FDL_INT64},
                                     {&(fdl_string){i % 2 ? "a" : "b", 1}, FDL_TEXT}};
        fdl_writer_add(writer, values, NULL);
    }
    ck_assert_int_eq(fdl_writer_commit(writer, NULL), FDL_OK);
    fdl_writer_close(writer);

    fdl_dataset *dataset = NULL;
    uint8_t hashes[3][16];
    ck_assert_int_eq(fdl_dataset_open("set", &dataset, NULL), FDL_OK);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(fdl_dataset_hash(dataset, i, hashes[i], NULL), FDL_OK);
    ck_assert_mem_eq(hashes[0], hashes[1], 16);
    ck_assert_mem_ne(hashes[0], hashes[2], 16);
    ck_assert_int_eq(fdl_dataset_hash(dataset, 3, hashes[0], NULL), FDL_ERROR_USAGE);
    fdl_dataset_close(dataset);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_scratch_folder, NULL);
    tcase_add_test(tests, nothing_shows_before_the_commit);
    tcase_add_test(tests, a_writer_that_does_not_commit_leaves_the_old_dataset);
    tcase_add_test(tests, a_failed_add_fails_the_commit);
    tcase_add_test(tests, a_full_disk_fails_the_commit);
    tcase_add_loop_test(tests, columns_that_cannot_be_stored_are_refused, 0, 4);
    tcase_add_test(tests, a_forked_child_cannot_harm_the_writer);
    tcase_add_test(tests, the_content_hash_leaves_out_labels_and_paths);
}
