/* A rank whose share of a pass is empty goes on with the next pass, as long as the others do. */
#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base.h"
#include "support/files.h"
#include "support/operators.h"

enum {
    FILE_COUNT = 3,
    RECORDS_PER_FILE = 1000000000, /* in a stream's `index` */
    STEPS = 60,
};

static void put_tar(int file, int samples)
{
    char name[32];
    snprintf(name, sizeof name, "%d.tar", file);
    struct archive *tar = archive_write_new();
    archive_write_set_format_ustar(tar);
    ck_assert_int_eq(archive_write_open_filename(tar, name), ARCHIVE_OK);
    for (int i = 0; i < samples; i++) {
        struct archive_entry *member = archive_entry_new();
        snprintf(name, sizeof name, "%d.txt", i);
        archive_entry_set_pathname(member, name);
        archive_entry_set_filetype(member, AE_IFREG);
        ck_assert_int_eq(archive_write_header(tar, member), ARCHIVE_OK);
        archive_entry_free(member);
    }
    archive_write_free(tar);
}

/* Only the file in the middle has samples that are wanted. */
static bool is_wanted(int64_t index)
{
    return index / RECORDS_PER_FILE == 1;
}

static fdl_status drop_unwanted(void *context, fdl_sample *sample, fdl_error *error)
{
    if (!is_wanted(fdl_sample_index(sample)))
        fdl_sample_drop(sample);
    return FDL_OK;
}

typedef struct setup {
    const char *before, *after; /* the operators around the filter */
    int world;
    int unwanted; /* samples in each of the other files */
} setup;

static const setup setups[] = {
    {"partition", "repeat", 2, 4},
    {"partition", "repeat", 2, 0},
    {"shuffle: {mode: files}, partition", "repeat", 3, 4},
    {"shuffle: {mode: files}, partition", "shuffle_buffer: {size: 3}, repeat", 3, 4},
    {"partition", "repeat: {count: 2}, repeat", 2, 4},
};

static fdl_pipeline *filtered_tars(const setup *how)
{
    fdl_pipeline *pipeline =
        pipeline_of("[webdataset: {path: '{0..2}.tar', stream: true}, %s]", how->before);
    fdl_pipeline_add_filter(pipeline, &(fdl_callback){sizeof(fdl_callback), drop_unwanted});
    char after[256];
    snprintf(after, sizeof after, "[%s, take: {count: %d}]", how->after, STEPS);
    fdl_pipeline_parse(pipeline, after);
    return pipeline;
}

static int64_t next_index(fdl_iterator *iterator)
{
    fdl_batch *batch = next_batch(iterator);
    const int64_t index = *(const int64_t *)fdl_batch_column(batch, "index")->data;
    fdl_batch_release(batch);
    return index;
}

static void put_tars(int unwanted)
{
    enter_scratch_folder();
    for (int file = 0; file < FILE_COUNT; file++)
        put_tar(file, file == 1 ? 4 : unwanted);
}

START_TEST(every_rank_takes_every_step_and_resumes)
{
    const setup *how = &setups[_i];
    put_tars(how->unwanted);
    for (int rank = 0; rank < how->world; rank++) {
        fdl_options options = {.rank = rank, .world = how->world};
        fdl_iterator *whole = open_pipeline(filtered_tars(how), options), *resumed = NULL;
        int times[4] = {0};
        for (int step = 0; step < STEPS; step++) {
            if (step == 8) { /* at the end of a pass */
                char *state = NULL;
                ck_assert_int_eq(fdl_iterator_state(whole, NULL, &state, NULL), FDL_OK);
                options.resume_state = state;
                options.workers = FDL_INLINE;
                resumed = open_pipeline(filtered_tars(how), options);
                free(state);
            }
            const int64_t index = next_index(whole);
            ck_assert(is_wanted(index) && (!resumed || next_index(resumed) == index));
            times[index % RECORDS_PER_FILE]++;
        }
        for (int i = 0; i < 4; i++)
            ck_assert_int_eq(times[i], STEPS / 4);
        fdl_iterator_close(whole);
        fdl_iterator_close(resumed);
    }
}
END_TEST

/* Records 1 and 3 pass the filter, so most passes leave each of the four ranks nothing. */
START_TEST(shares_of_records_may_be_empty_too)
{
#define SHARE "records: {shards: 4}, shuffle, partition"
    static const char *const texts[] = {
        SHARE ", thin: {every: 2}, repeat",
        SHARE ", reject: {every: 2, on_error: skip}, bucket: {column: words, boundaries: 99, size: "
              "1}, repeat",
        "mix: {inputs: [&a [" SHARE ", thin: {every: 2}], *a]}",
    };
    for (int rank = 0; rank < 4; rank++) {
        fdl_iterator *iterator = open_pipeline(test_pipeline("[%s]", texts[_i]),
                                               (fdl_options){.rank = rank, .world = 4});
        for (int step = 0; step < STEPS; step++)
            ck_assert_int_eq(next_index(iterator) % 2, 1);
        fdl_iterator_close(iterator);
    }
}
END_TEST

START_TEST(a_share_that_is_always_empty_is_an_error_before_the_first_step)
{
    put_tars(4);
    fdl_pipeline *pipeline = filtered_tars(&(setup){"partition", "repeat"});
    const transcript result = run_pipeline(pipeline, (fdl_options){.rank = 2, .world = FILE_COUNT});
    ck_assert_int_eq(result.status, FDL_ERROR_DATA);
    ck_assert_int_eq(result.steps, 0);
    assert_contains(result.error.message, "rank 2's share of input 0 had no samples");
    assert_contains(result.error.message, "shuffle before partition");
    fdl_pipeline_free(pipeline);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_rank_takes_every_step_and_resumes, 0, FDL_LENGTH(setups));
    tcase_add_loop_test(tests, shares_of_records_may_be_empty_too, 0, 3);
    tcase_add_test(tests, a_share_that_is_always_empty_is_an_error_before_the_first_step);
}
