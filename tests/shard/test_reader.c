#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/prefetch_gate.h"
#include "shard/format/prefetcher.h"
#include "shard/numbered.h"
#include "support/files.h"

enum {
    NOBODY = 65534,
};

/* Each takes another way to the bytes. */
static const char *const memory_settings[] = {"keep_records: 1M", "keep_records: 0",
                                              "keep_records: 0, keep_tables: 0"};

static fdl_iterator *open_shuffled(int setting, int64_t epochs, int workers)
{
    return open_pipeline(
        pipeline_of("[shards: {path: set, %s}, shuffle]", memory_settings[setting]),
        (fdl_options){.epochs = epochs, .workers = workers});
}

/* Reads to the end, and closes. */
static transcript finish(fdl_iterator *iterator)
{
    const transcript read = numbered_read(iterator, INT64_MAX);
    fdl_iterator_close(iterator);
    return read;
}

/* Reads then wait for the disk, if there is one, which starts the prefetch_gate. */
static void drop_from_page_cache(void)
{
    glob_t shards;
    ck_assert(glob("set/*.mdb", 0, NULL, &shards) == 0);
    for (size_t i = 0; i < shards.gl_pathc; i++) {
        const int file = open(shards.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
        close(file);
    }
    globfree(&shards);
}

START_TEST(many_workers_share_few_descriptors)
{
    numbered_write("set", 2000, 8000);
    drop_from_page_cache();
    ck_assert(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    const transcript read = finish(open_shuffled(_i, 2, 4));
    ck_assert_msg(read.status == FDL_END, "%s", read.error.message);
    ck_assert_int_eq(read.samples, 4000);
    ck_assert_int_eq(count_descriptors("/set/"), 0);
}
END_TEST

START_TEST(small_shards_take_no_more_memory_than_their_size)
{
    numbered_write("set", 500, 8000);
    const char *folder = "set";
    fdl_reader measured = {0};
    ck_assert_int_eq(fdl_reader_open(&measured, &folder, 1, 0, 0, NULL), FDL_OK);
    ck_assert_int_gt(measured.manifest.shard_count, 5);
    for (size_t lacking = 0; lacking < 2; lacking++) {
        fdl_reader reader = {0};
        ck_assert_int_eq(
            fdl_reader_open(&reader, &folder, 1, (size_t)measured.size - lacking, 0, NULL), FDL_OK);
        ck_assert(reader.cache.whole == !lacking);
        fdl_reader_close(&reader);
    }
    fdl_reader_close(&measured);
}
END_TEST

START_TEST(closing_one_of_two_readers_leaves_the_other_reading)
{
    numbered_write("set", 500, 20000);
    fdl_iterator *first = open_shuffled(_i, 1, 2), *second = open_shuffled(_i, 2, 2);
    ck_assert_int_eq(numbered_read(first, 100).samples, 100);
    ck_assert_int_eq(numbered_read(second, 100).samples, 100);
    fdl_iterator_close(first);
    ck_assert_int_eq(finish(second).samples, 900);
}
END_TEST

START_TEST(a_read_only_folder_opens)
{
    umask(022);
    numbered_write("set", 50, 0);
    ck_assert(chmod(".", 0755) == 0 && chmod("set/shard-00000.mdb", 0444) == 0);
    ck_assert(chmod("set", 0555) == 0);
    const uid_t user = geteuid();
    if (user == 0 && seteuid(NOBODY) != 0)
        skip_test("root cannot give up its right to write");
    ck_assert(faccessat(AT_FDCWD, "set", W_OK, AT_EACCESS) != 0);
    ck_assert_int_eq(finish(open_shuffled(0, 1, FDL_INLINE)).samples, 50);
    ck_assert(seteuid(user) == 0 && chmod("set", 0755) == 0);
}
END_TEST

START_TEST(reading_leaves_no_mark_on_the_process)
{
    struct sigaction before[NSIG] = {0}, after = {0};
    for (int number = 1; number < SIGRTMIN; number++)
        sigaction(number, NULL, &before[number]);
    numbered_write("set", 100, 8000);
    fdl_iterator *iterator = open_shuffled(1, 2, FDL_INLINE);
    ck_assert_int_eq(numbered_read(iterator, 100).samples, 100);
    ck_assert_int_eq(count_descriptors("/set/"), 3);
    for (int number = 1; number < SIGRTMIN; number++) {
        if (sigaction(number, NULL, &after) == 0)
            ck_assert(after.sa_handler == before[number].sa_handler);
    }
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(a_shard_that_is_cut_in_mid_run_is_named)
{
    numbered_write("set", 600, 40000);
    fdl_iterator *iterator = open_shuffled(_i % 3, FDL_ENDLESS, _i < 3 ? FDL_INLINE : 2);
    ck_assert_int_eq(numbered_read(iterator, 900).samples, 900);
    ck_assert(truncate("set/shard-00001.mdb", 20000) == 0);
    const transcript read = finish(iterator);
    ck_assert_int_eq(read.status, FDL_ERROR_DATA);
    assert_contains(read.error.message, "set/shard-00001.mdb");
    assert_contains(read.error.message, "cut off");
}
END_TEST

START_TEST(a_reader_keeps_to_its_dataset_when_that_is_replaced)
{
    numbered_write("set", 300, 20000);
    fdl_iterator *begun = open_shuffled(1, 2, FDL_INLINE), *idle = open_shuffled(1, 1, FDL_INLINE);
    ck_assert_int_eq(numbered_read(begun, 300).samples, 300);
    numbered_write("set", 900, 30000);
    ck_assert_int_eq(finish(begun).samples, 300);
    const transcript read = finish(idle);
    ck_assert_int_eq(read.status, FDL_ERROR_DATA);
    assert_contains(read.error.message, "swapped");
}
END_TEST

static void flip(int descriptor, int64_t offset, int bit)
{
    unsigned char byte = 0;
    if (pread(descriptor, &byte, 1, offset) != 1 ||
        pwrite(descriptor, &(unsigned char){byte ^ 1U << bit}, 1, offset) != 1)
        ck_abort_msg("cannot flip a bit");
}

/* The steps are short enough to land in every row, and in LMDB's own headers. */
START_TEST(a_flipped_bit_never_gives_wrong_data)
{
    numbered_write("set", 30, 0);
    fdl_dataset *dataset = NULL;
    ck_assert_int_eq(fdl_dataset_open("set", &dataset, NULL), FDL_OK);
    const int file = open("set/shard-00000.mdb", O_RDWR | O_CLOEXEC);
    const int64_t size = fdl_dataset_describe(dataset)->size,
                  step = size / (SANITIZED ? 200 : 2000);
    int refused = 0, unharmed = 0;
    for (int64_t offset = 0; offset < size; offset += random_between(1, 2 * step)) {
        const int bit = (int)random_between(0, 7);
        flip(file, offset, bit);
        ck_assert_int_eq(fdl_dataset_verify(dataset, 0, NULL), FDL_ERROR_DATA);
        const transcript read = finish(open_shuffled((int)random_between(0, 2), 1, FDL_INLINE));
        if (read.status == FDL_END) {
            ck_assert_int_eq(read.samples, 30);
            unharmed++;
        } else {
            assert_contains(read.error.message, "set/shard-00000.mdb");
            refused++;
        }
        flip(file, offset, bit);
    }
    ck_assert(refused > 0 && unharmed > 0);
    ck_assert_int_eq(fdl_dataset_verify(dataset, 0, NULL), FDL_OK);
    close(file);
    fdl_dataset_close(dataset);
}
END_TEST

/* A start at the clock's own beginning makes any read a slow one. */
START_TEST(readahead_starts_after_slow_reads_and_stops_without_them)
{
    numbered_write("set", 300, 20000);
    fdl_reader reader = {0};
    fdl_prefetch_gate prefetch_gate = {0};
    atomic_int distance = 0;
    const size_t memory[] = {1 << 20, 1 << 20, 0, 0};
    ck_assert(
        !fdl_reader_open(&reader, (const char *[]){"set"}, 1, memory[_i + 1], memory[_i], NULL));
    fdl_prefetcher prefetcher = {0};
    ck_assert(!fdl_prefetcher_open(&prefetcher, &reader, NULL));
    fdl_prefetch_gate_init(&prefetch_gate, &distance, reader.size / reader.records);
    fdl_prefetch_gate_after(&prefetch_gate, 1, 0);
    ck_assert_int_eq(distance, 0);
    fdl_prefetch_gate_after(&prefetch_gate, 1, 0);
    ck_assert_int_gt(distance, 0);

    ck_assert(truncate("set/shard-00001.mdb", 0) == 0); /* only a read may complain */
    int announced = 0;
    for (; distance > 0 && announced < 100000; announced++) {
        if (fdl_prefetch_gate_admits(&prefetch_gate, announced % 300))
            fdl_prefetcher_request(&prefetcher, announced % 300);
    }
    ck_assert(announced > 300 && distance == 0);
    fdl_prefetcher_close(&prefetcher);
    fdl_reader_close(&reader);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_scratch_folder, NULL);
    tcase_add_loop_test(tests, many_workers_share_few_descriptors, 0, 3);
    tcase_add_test(tests, small_shards_take_no_more_memory_than_their_size);
    tcase_add_loop_test(tests, closing_one_of_two_readers_leaves_the_other_reading, 0, 3);
    tcase_add_test(tests, a_read_only_folder_opens);
    tcase_add_test(tests, reading_leaves_no_mark_on_the_process);
    tcase_add_loop_test(tests, a_shard_that_is_cut_in_mid_run_is_named, 0, 6);
    tcase_add_test(tests, a_reader_keeps_to_its_dataset_when_that_is_replaced);
    tcase_add_test(tests, a_flipped_bit_never_gives_wrong_data);
    tcase_add_loop_test(tests, readahead_starts_after_slow_reads_and_stops_without_them, 0, 3);
}
