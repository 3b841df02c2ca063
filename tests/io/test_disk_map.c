#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base.h"
#include "core/text.h"
#include "io/disk_map.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/suite.h"

enum {
    LIMIT = 16 << 20,
    MAX_VALUE = 8000,
    FITTING = 2000, /* values that take half of the limit */
    FILES = 16,
    THREADS = 4,
};

static uint64_t free_space = UINT64_C(1) << 40;

/* The map calls this in place of the C library's. */
int fstatvfs(int fildes, struct statvfs *buf)
{
    *buf = (struct statvfs){.f_frsize = 1, .f_bavail = free_space};
    return 0;
}

static XXH128_hash_t key_of(int number)
{
    return XXH3_128bits(&number, sizeof number);
}

static size_t make_value(int number, uint8_t *value)
{
    const XXH128_hash_t key = key_of(number);
    const size_t size = number % 50 ? key.low64 % MAX_VALUE : 0;
    memset(value, number, size);
    memcpy(value, &key, FDL_MIN(size, sizeof key));
    return size;
}

/* A value that is found must be the right one. */
static bool has(fdl_disk_map *map, int number)
{
    uint8_t wanted[MAX_VALUE];
    fdl_arena scratch = {0};
    size_t size = 0;
    const void *found = fdl_disk_map_get(map, key_of(number), &scratch, &size);
    if (found && (size != make_value(number, wanted) || memcmp(found, wanted, size) != 0))
        ck_abort_msg("entry %d has a wrong value", number);
    if (!found && size != 0)
        ck_abort_msg("missing entry %d has a size", number);
    fdl_arena_free(&scratch);
    return found != NULL;
}

static bool put(fdl_disk_map *map, int number)
{
    uint8_t value[MAX_VALUE];
    return fdl_disk_map_put(map, key_of(number), value, make_value(number, value));
}

/* Looks up a dataset's entries, and adds those that are missing. Returns how many were found. */
static int run_epoch(fdl_disk_map *map, int first, int count)
{
    int found = 0;
    for (int number = first; number < first + count; number++) {
        if (has(map, number))
            found++;
        else
            put(map, number);
    }
    return found;
}

static int run_in_new_map(int64_t limit, int first, int count)
{
    fdl_disk_map *map = fdl_disk_map_open(".", limit);
    ck_assert_ptr_nonnull(map);
    const int found = run_epoch(map, first, count);
    fdl_disk_map_close(map);
    return found;
}

static fdl_text path_of(int file)
{
    fdl_text path;
    fdl_text_set(&path, "%02d.map", file);
    return path;
}

static int64_t size_of_files(void)
{
    int64_t total = 0;
    struct stat info;
    for (int i = 0; i < FILES; i++)
        total += stat(path_of(i).chars, &info) == 0 ? info.st_size : 0;
    ck_assert_int_eq(count_entries("."), FILES);
    return total;
}

START_TEST(a_later_run_finds_every_entry)
{
    ck_assert_int_eq(run_in_new_map(LIMIT, 0, FITTING), 0);
    ck_assert_int_eq(run_in_new_map(LIMIT, 0, FITTING), FITTING);
    ck_assert_int_eq(run_in_new_map(LIMIT, FITTING, 100), 0);
}
END_TEST

START_TEST(a_dataset_that_does_not_fit_keeps_its_part)
{
    fdl_disk_map *map = fdl_disk_map_open(".", LIMIT);
    run_epoch(map, 0, 5 * FITTING);
    const int kept = run_epoch(map, 0, 5 * FITTING);
    ck_assert_int_gt(kept, 3 * FITTING / 2);
    ck_assert_int_ge(run_epoch(map, 0, 5 * FITTING), kept);
    ck_assert(!fdl_disk_map_has_space(map, key_of(-1), (size_t)2 * MAX_VALUE));
    fdl_disk_map_close(map);
    ck_assert_int_ge(run_in_new_map(LIMIT, 0, 5 * FITTING), kept);
    ck_assert_int_le(size_of_files(), LIMIT);
}
END_TEST

START_TEST(a_new_dataset_pushes_out_the_one_used_longest_ago)
{
    const int count = 2 * FITTING / 3;
    run_in_new_map(LIMIT, 0, count);
    run_in_new_map(LIMIT, count, count);
    ck_assert_int_eq(run_in_new_map(LIMIT, 0, count), count);
    run_in_new_map(LIMIT, 2 * count, count);
    /* A full bucket may also cost an entry. */
    ck_assert_int_gt(run_in_new_map(LIMIT, 2 * count, count), count - 10);
    ck_assert_int_gt(run_in_new_map(LIMIT, 0, count), count - 10);
    ck_assert_int_lt(run_in_new_map(LIMIT, count, count), count - 100);
}
END_TEST

START_TEST(a_lower_limit_frees_the_space)
{
    run_in_new_map(LIMIT, 0, FITTING);
    ck_assert_int_eq(run_in_new_map(LIMIT / 4, 0, FITTING), 0);
    ck_assert_int_le(size_of_files(), LIMIT / 4);
    ck_assert_ptr_null(fdl_disk_map_open(".", 0));
}
END_TEST

/* Each round spoils more of the files: their headers, then their slots, and then their values. */
START_TEST(damage_only_loses_entries)
{
    run_in_new_map(LIMIT, 0, FITTING);
    for (int64_t reach = 64; reach < LIMIT / FILES; reach *= 4) {
        for (int i = 0; i < FILES; i++) {
            const int file = open(path_of(i).chars, O_WRONLY);
            for (int n = 0; n < 40; n++) {
                const uint8_t byte = (uint8_t)random_between(0, 255);
                ck_assert_int_eq(pwrite(file, &byte, 1, random_between(8, reach)), 1);
            }
            ck_assert_int_eq(one_in(8) ? ftruncate(file, reach) : 0, 0);
            close(file);
        }
        run_in_new_map(LIMIT, 0, FITTING);
        ck_assert_int_le(size_of_files(), LIMIT);
    }
    run_in_new_map(LIMIT, 0, FITTING);
    ck_assert_int_gt(run_in_new_map(LIMIT, 0, FITTING), FITTING * 9 / 10);
}
END_TEST

START_TEST(a_map_outlives_its_folder)
{
    ck_assert_int_eq(mkdir("folder", 0700), 0);
    fdl_disk_map *map = fdl_disk_map_open("folder", LIMIT);
    run_epoch(map, 0, 100);
    remove_tree("folder");
    ck_assert_int_eq(run_epoch(map, 0, 200), 100);
    fdl_disk_map_close(map);
    ck_assert_ptr_null(fdl_disk_map_open("folder", LIMIT));
    ck_assert(!put(NULL, 0) && !has(NULL, 0));
}
END_TEST

START_TEST(a_limit_on_file_sizes_raises_no_signal)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){LIMIT / FILES / 4, before.rlim_max});
    fdl_disk_map *map = fdl_disk_map_open(".", LIMIT);
    const int found = run_epoch(map, 0, FITTING) + run_epoch(map, 0, FITTING);
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert_int_eq(found, 0);
}
END_TEST

START_TEST(maps_leave_half_of_the_descriptors)
{
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)4 * FILES, before.rlim_max});
    fdl_disk_map *first = fdl_disk_map_open(".", LIMIT), *second = fdl_disk_map_open(".", LIMIT);
    setrlimit(RLIMIT_NOFILE, &before);
    ck_assert(first && !second);
    fdl_disk_map_close(first);
}
END_TEST

START_TEST(a_process_that_is_out_of_descriptors_deletes_nothing)
{
    fdl_disk_map *first = fdl_disk_map_open(".", LIMIT);
    run_epoch(first, 0, FITTING);
    fdl_disk_map_close(first);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){FILES, before.rlim_max});
    const fdl_disk_map *refused = fdl_disk_map_open(".", LIMIT);
    setrlimit(RLIMIT_NOFILE, &before);
    ck_assert(!refused);
    fdl_disk_map *later = fdl_disk_map_open(".", LIMIT);
    ck_assert_int_eq(run_epoch(later, 0, FITTING), FITTING);
    fdl_disk_map_close(later);
}
END_TEST

static void *add_own_part(void *map)
{
    static _Atomic int next_part;
    run_epoch(map, next_part++ % THREADS * FITTING / THREADS, FITTING / THREADS);
    return NULL;
}

START_TEST(threads_lose_no_entry)
{
    fdl_disk_map *map = fdl_disk_map_open(".", LIMIT);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, add_own_part, map), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(run_epoch(map, 0, FITTING), FITTING);
    fdl_disk_map_close(map);
}
END_TEST

START_TEST(a_writer_may_be_stopped_or_killed_at_any_time)
{
    const pid_t child = fork();
    if (child == 0) {
        fdl_disk_map *map = fdl_disk_map_open(".", LIMIT);
        for (int number = 0;; number = (number + 1) % 20)
            put(map, FITTING + number);
    }
    run_in_new_map(LIMIT, 0, 100);
    kill(child, SIGSTOP);
    waitpid(child, NULL, WUNTRACED);
    run_in_new_map(LIMIT, 0, FITTING / 2);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    run_in_new_map(LIMIT, 0, FITTING + 20);
    ck_assert_int_gt(run_in_new_map(LIMIT, 0, FITTING + 20), FITTING * 9 / 10);
}
END_TEST

START_TEST(writers_that_take_turns_keep_each_others_entries)
{
    const int64_t limit = INT64_C(1) << 30; /* so that they reserve space for several entries */
    fdl_disk_map *maps[] = {fdl_disk_map_open(".", limit), fdl_disk_map_open(".", limit)};
    for (int number = 0; number < FITTING; number++)
        ck_assert(put(maps[number % 2], number));
    fdl_disk_map_close(maps[0]);
    fdl_disk_map_close(maps[1]);
    ck_assert_int_eq(run_in_new_map(limit, 0, FITTING), FITTING);
}
END_TEST

/* With this limit, each segment adds about 1 GiB to the map. */
START_TEST(a_map_leaves_as_much_space_as_it_takes)
{
    const uint64_t gib = 1 << 30, usual = free_space;
    const size_t size = 40 << 20; /* a segment has space for one such value */
    fdl_disk_map *map = fdl_disk_map_open(".", (int64_t)(64 * gib));
    void *value = calloc(1, size);
    free_space = gib - 1;
    ck_assert(!put(map, 1));
    free_space = gib + gib / 2;
    ck_assert(fdl_disk_map_put(map, key_of(1), value, size));
    ck_assert(!fdl_disk_map_has_space(map, key_of(1), size));
    free_space = 2 * gib;
    ck_assert(fdl_disk_map_has_space(map, key_of(1), size));
    free_space = usual;
    free(value);
    fdl_disk_map_close(map);
}
END_TEST

START_TEST(a_map_that_may_not_grow_reuses_its_space_in_a_later_run)
{
    const uint64_t gib = 1 << 30, usual = free_space;
    const size_t size = 40 << 20;
    void *value = calloc(1, size);
    free_space = gib + gib / 2;
    for (uint64_t run = 0; run < 2; run++) {
        fdl_disk_map *map = fdl_disk_map_open(".", (int64_t)(64 * gib));
        const XXH128_hash_t key = {run, run << 32}; /* all lie in the map's first file */
        ck_assert(fdl_disk_map_put(map, key, value, size));
        ck_assert(!fdl_disk_map_has_space(map, key, size));
        fdl_disk_map_close(map);
    }
    free_space = usual;
    free(value);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_scratch_folder, NULL);
    tcase_add_test(tests, a_later_run_finds_every_entry);
    tcase_add_test(tests, a_dataset_that_does_not_fit_keeps_its_part);
    tcase_add_test(tests, a_new_dataset_pushes_out_the_one_used_longest_ago);
    tcase_add_test(tests, a_lower_limit_frees_the_space);
    tcase_add_test(tests, a_map_leaves_as_much_space_as_it_takes);
    tcase_add_test(tests, a_map_that_may_not_grow_reuses_its_space_in_a_later_run);
    tcase_add_test(tests, damage_only_loses_entries);
    tcase_add_test(tests, a_map_outlives_its_folder);
    tcase_add_test(tests, a_limit_on_file_sizes_raises_no_signal);
    tcase_add_test(tests, maps_leave_half_of_the_descriptors);
    tcase_add_test(tests, a_process_that_is_out_of_descriptors_deletes_nothing);
    tcase_add_test(tests, threads_lose_no_entry);
    tcase_add_test(tests, writers_that_take_turns_keep_each_others_entries);
    tcase_add_test(tests, a_writer_may_be_stopped_or_killed_at_any_time);
}
