#include <stdio.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/text.h"
#include "support/files.h"
#include "support/history.h"
#include "support/operators.h"

#define RECORDS "records: {shards: [7, 9, 3]}, "
#define STREAM "records: {shards: 19, stream: true}, "
#define PICTURES "pictures: {count: 9, varied: true}, shuffle, "
#define TWO "[[" RECORDS "shuffle], [records: {shards: 19, first: 50}]]"
#define TWO_STREAMS \
    "[[" STREAM "shuffle_buffer: {size: 3}], [records: {shards: 5, first: 50}, shuffle]]"
#define BATCH "draw, pad_batch: {size: 4}"

static const char *const pipelines[] = {
    "range: {count: 10}, shuffle, delay: {wait_us: 1}, batch: {size: 3}",
    "image_folder: {path: folder}, shuffle, one_hot, batch: {size: 2}",
    "idx: {images: images.idx}, shuffle, cast: {column: image, dtype: float32}",
    "shards: {path: dataset}, shuffle: {mode: window, window: 4}, batch: {size: 4}",
    PICTURES "encode_image, decode_image, random_resized_crop: {size: 8}, random_flip, normalize",
    PICTURES
    "resize: {size: 12}, random_crop: {size: 10}, center_crop: {size: 8}, batch: {size: 2}",
    RECORDS "shuffle: {mode: files}, shuffle: {mode: infile}, " BATCH,
    RECORDS "sample: {count: 11, weights: weight}, " BATCH,
    RECORDS "category: {per_class: 2, classes_per_batch: 2}, partition, " BATCH,
    RECORDS "shuffle, split: {parts: {a: 0.7, b: 0.3}, part: a}, " BATCH,
    RECORDS "shuffle, repeat, skip: {count: 3}, take: {count: 13}, " BATCH,
    RECORDS "shuffle, reject: {every: 4, on_error: skip}, " BATCH,
    RECORDS "shuffle, reject: {every: 4, on_error: replace}, shuffle_buffer: {size: 5}, " BATCH,
    RECORDS "shuffle, bucket: {column: words, boundaries: [4, 8], tokens: 24}, repeat: {count: 2}",
    RECORDS "shuffle, truncate: {columns: words, length: 7, keep: end}, "
            "pack_sequences: {columns: words, length: 12, open_rows: 3}, batch: {size: 2}",
    STREAM "shuffle_buffer: {size: 4}, reject: {every: 5, on_error: skip}, "
           "pack_sequences: {columns: words, length: 9, open_rows: 2}, repeat: {count: 2}",
    RECORDS "shuffle, dedup: {key: patient}, cache: {size: 1K}, " BATCH,
    PICTURES "to_device: {device: host}, random_crop: {size: 8}, batch: {size: 2}",
    STREAM "shuffle_buffer: {size: 6}, " BATCH,
    RECORDS "shuffle, fan: {every: 4, on_error: skip}, draw",
    RECORDS "shuffle, take: {count: 6}, fan, twice, fan, " BATCH,
    RECORDS "shuffle, fan, shuffle_buffer: {size: 7}, " BATCH,
    RECORDS "fan, bucket: {column: words, boundaries: [1, 3], size: 4}, repeat: {count: 2}",
    STREAM "shuffle_buffer: {size: 3}, fan, shuffle_buffer: {size: 4}, twice, "
           "pack_sequences: {columns: words, length: 9, open_rows: 2}, take: {count: 7}",
    RECORDS "shuffle, reject: {every: 4, on_error: skip}, pad_batch: {size: 5}, unbatch, draw",
    RECORDS "shuffle_buffer: {size: 3}, reject: {every: 4, on_error: skip}, twice, "
            "fan: {every: 3, on_error: skip}, shuffle_buffer: {size: 9}, draw",
    RECORDS "take: {count: 5}, unbatch: {columns: words}, draw, batch: {size: 3}",
    STREAM "repeat: {count: 2}, skip: {count: 3}, partition, take: {count: 30}, " BATCH,
    "concat: {inputs: " TWO "}, shuffle, " BATCH,
    "concat: {inputs: " TWO_STREAMS "}, " BATCH,
    "mix: {weights: [1, 2], inputs: " TWO "}, " BATCH,
    "mix: {count: 30, inputs: " TWO_STREAMS "}, shuffle_buffer: {size: 4}, " BATCH,
    "zip: {by_position: true, inputs: [[" RECORDS
    "shuffle], [range: {count: 19}, rename: {column: index, to: n}]]}",
    "zip: {by_position: true, inputs: [[" STREAM
    "draw], [range: {count: 4}, shuffle, repeat]]}, select: {columns: id}",
};

static void put_data(void)
{
    enter_scratch_folder();
    const char *const files[] = {"folder/a/1.jpg", "folder/a/2.jpg", "folder/b/3.jpg"};
    for (size_t i = 0; i < FDL_LENGTH(files); i++)
        put_file(files[i], files[i]);
    put_bytes("images.idx",
              "\0\0\x08\x02\0\0\0\x04\0\0\0\x02"
              "abcdefgh",
              20);

    fdl_writer *writer = NULL;
    const fdl_writer_options options = {sizeof options, .shard_size = 100};
    ck_assert(fdl_writer_open("dataset", &(fdl_column){"id", FDL_INT64}, 1, &options, &writer,
                              NULL) == FDL_OK);
    for (int64_t id = 0; id < 17; id++)
        fdl_writer_add(writer, &(fdl_tensor){&id, FDL_INT64}, NULL);
    ck_assert(fdl_writer_commit(writer, NULL) == FDL_OK);
    fdl_writer_close(writer);
}

static void check(fdl_pipeline *pipeline, const char *name)
{
    const fdl_options options = {.seed = 5, .epochs = 3};
    const history *whole = assert_resumes(pipeline, options, INT64_MAX, name);
    ck_assert_msg(whole->status == FDL_END, "%s", whole->error.message);
    fdl_pipeline_free(pipeline);
    forget_histories();
}

START_TEST(a_pipeline_resumes_at_every_step)
{
    put_data();
    check(test_pipeline("[%s]", pipelines[_i]), pipelines[_i]);
}
END_TEST

START_TEST(a_distant_first_epoch_is_reached_unread)
{
    const history *run = run_text((fdl_options){.first_epoch = 1 << 30, .epochs = (1 << 30) + 1},
                                  "[" STREAM "shuffle_buffer: {size: 3}, repeat: {count: 2}]");
    ck_assert_int_eq(run->step_count, 38);
    ck_assert_int_eq(run->steps[0].epoch, 1 << 30);
    forget_histories();
}
END_TEST

START_TEST(the_end_of_each_epoch_is_told_if_asked)
{
    fdl_iterator *iterator =
        open_pipeline(test_pipeline("[%s take: {count: 2}]", _i ? STREAM "repeat, " : RECORDS),
                      (fdl_options){.first_epoch = 1, .epochs = 3, .epoch_ends = true});
    const fdl_status statuses[] = {FDL_OK, FDL_OK,           FDL_END_OF_EPOCH, FDL_OK,
                                   FDL_OK, FDL_END_OF_EPOCH, FDL_END};
    for (size_t i = 0; i < FDL_LENGTH(statuses); i++) {
        fdl_batch *batch = NULL;
        ck_assert_int_eq(fdl_iterator_next(iterator, &batch, NULL), statuses[i]);
        fdl_batch_release(batch);
    }
    fdl_iterator_close(iterator);
}
END_TEST

static fdl_status write_draw(void *context, fdl_sample *sample, fdl_error *error)
{
    double *draw = fdl_sample_write(sample, fdl_sample_column(sample, "draw"), NULL);
    if (draw)
        *draw = fdl_sample_random(sample);
    return fdl_sample_index(sample) == 15 ? FDL_END : FDL_OK;
}

static fdl_status drop_some(void *context, fdl_sample *sample, fdl_error *error)
{
    if (fdl_sample_random(sample) < 0.3)
        fdl_sample_drop(sample);
    return FDL_OK;
}

START_TEST(callbacks_resume_at_every_step)
{
    static const int64_t ids[15] = {9, 8, 7, 6, 5, 4, 3, 2, 1};
    const fdl_callback drawing = {.run = write_draw,
                                  .columns = &(fdl_column){"draw", FDL_FLOAT64},
                                  .column_count = 1,
                                  .flags = FDL_RANDOM};
    fdl_pipeline *pipeline = fdl_pipeline_new();
    if (_i == 0)
        fdl_pipeline_add_arrays(pipeline, 15, &(fdl_array){{"id", FDL_INT64}, ids}, 1);
    else
        fdl_pipeline_add_source(pipeline, _i == 1 ? 15 : FDL_VARIES, &drawing);
    fdl_pipeline_add_map(pipeline, &drawing);
    fdl_pipeline_add_filter(pipeline, &(fdl_callback){.run = drop_some, .flags = FDL_RANDOM});
    fdl_pipeline_parse(pipeline, "[batch: {size: 2}]");
    check(pipeline, "callbacks");
}
END_TEST

static bool names(const char *pipeline, const char *name)
{
    for (const char *at = pipeline; (at = strstr(at, name)); at++) {
        if ((at == pipeline || strchr(" [", at[-1])) && strchr(":,]", at[strlen(name)]))
            return true;
    }
    return false;
}

/* `arrow` is resumed in ops/test_arrow.c, and these by assert_repeats_and_resumes() in cli/. */
#define RESUMED_BY_COMMAND                                                                      \
    "webdataset, tfrecord, mindrecord, lmdb, npy, cifar, tokens, csv, jsonl, text, load_file, " \
    "encode_label, decode_mask, pad, random_affine, color_jitter, random_grayscale, "           \
    "gaussian_blur, rand_augment, trivial_augment, random_erase, mixup, cutmix, "               \
    "drop_empty_boxes, copy,"

START_TEST(those_tests_cover_every_operator)
{
    for (const fdl_descriptor *const *op = fdl_descriptors(); *op; op++) {
        bool covered = names("arrays, arrow, callback, map, filter, flat_map, " RESUMED_BY_COMMAND,
                             (*op)->name);
        for (size_t i = 0; i < FDL_LENGTH(pipelines); i++)
            covered |= names(pipelines[i], (*op)->name);
        ck_assert_msg(covered, "add %s to a pipeline here", (*op)->name);
    }
}
END_TEST

enum {
    COUNT = 101,
};

/* How often each record has come in each of two epochs. */
typedef struct ledger {
    int times[2][COUNT];
    const history *alone; /* on one rank, in stored order */
} ledger;

/* Returns the state that all ranks have after so many steps. */
static const char *run_ranks(ledger *book, int world, int64_t size, const char *state,
                             int64_t steps)
{
    fdl_pipeline *pipeline = test_pipeline(
        "[records: {shards: %d}, shuffle, partition, draw, pad_batch: {size: %ld}]", COUNT, size);
    const history *first = NULL;
    for (int rank = 0; rank < world; rank++) {
        const fdl_options options = {.epochs = 2,
                                     .rank = rank,
                                     .world = world,
                                     .resume_state = state,
                                     .workers = FDL_INLINE};
        const history *run = history_of(pipeline, options, steps);
        first = first ? first : run;
        ck_assert_msg(run->status == FDL_OK || run->status == FDL_END, "%s", run->error.message);
        ck_assert(run->step_count == first->step_count);
        for (const step *at = run->steps; at < run->steps + run->step_count; at++) {
            ck_assert(strcmp(at->state, first->steps[at - run->steps].state) == 0 &&
                      strlen(at->state) < 1000);
            for (const seen *got = run->samples + at->first;
                 got < run->samples + at->first + at->size; got++) {
                book->times[at->epoch][got->id]++;
                if (got->draw != book->alone->samples[at->epoch * COUNT + got->id].draw)
                    ck_abort_msg("record %ld has another draw", got->id);
            }
        }
    }
    fdl_pipeline_free(pipeline);
    return first && first->step_count ? first->steps[first->step_count - 1].state : state;
}

START_TEST(other_ranks_go_on_without_a_loss_or_a_repeat)
{
    const int world = (int[]){1, 2, 3, 5, 7}[_i];
    for (int64_t steps = 0; steps <= 19; steps++) {
        ledger book = {
            .alone = run_text((fdl_options){.epochs = 2}, "[records: {shards: %d}, draw]", COUNT)};
        const char *state = run_ranks(&book, 4, 3, NULL, steps);
        state = run_ranks(&book, world, steps % 2 ? 3 : 5, state, steps % 5);
        run_ranks(&book, steps % 3 ? world : 2, 4, state, INT64_MAX);
        for (int i = 0; i < 2 * COUNT; i++)
            ck_assert(book.times[i / COUNT][i % COUNT] == 1);
        forget_histories();
    }
}
END_TEST

static const history *resume_text(const char *saved, const char *resumed, fdl_options options)
{
    options.resume_state = run_text((fdl_options){0}, "[%s]", saved)->steps[1].state;
    fdl_pipeline *pipeline = test_pipeline("[%s]", resumed);
    const history *run = history_of(pipeline, options, INT64_MAX);
    fdl_pipeline_free(pipeline);
    return run;
}

static const struct {
    const char *saved, *resumed;
    fdl_options options;
    const char *message;
} strangers[] = {
    {RECORDS "shuffle", "records: {shards: 20}, shuffle", {0}, "other data: it has '19 records"},
    {RECORDS "shuffle", "records: {shards: 19, first: 1}, shuffle", {0}, "other data"},
    {RECORDS "shuffle",
     RECORDS "draw",
     {0},
     "another order: it has 'shuffle' where this has 'nothing more'"},
    {RECORDS "shuffle", RECORDS "shuffle: {reshuffle: false}", {0}, "'shuffle reshuffle=false'"},
    {RECORDS "shuffle: {mode: files}",
     "records: {shards: [9, 7, 3]}, shuffle: {mode: files}",
     {0},
     "over 3 shards"},
    {RECORDS "shuffle", RECORDS "shuffle", {.seed = 1}, "from the seed 0, not 1"},
    {RECORDS "partition: {layout: block}, " BATCH,
     RECORDS "partition: {layout: block}, " BATCH,
     {.world = 2},
     "from a world of 1, not 2"},
    {RECORDS "category: {per_class: 3}",
     RECORDS "category: {per_class: 3, values: 0}",
     {0},
     "values=0"},
    {RECORDS "category: {per_class: 3}",
     RECORDS "select: {columns: id}, rename: {column: id, to: label}, category: {per_class: 3}",
     {0},
     "another order"},
    {STREAM BATCH, STREAM "pad_batch: {size: 5}", {0}, "another batch size"},
    {"mix: {inputs: " TWO "}", "mix: {weights: [1, 2], inputs: " TWO "}", {0}, "--new-weights"},
};

START_TEST(a_strangers_state_is_refused_with_what_differs)
{
    const history *run =
        resume_text(strangers[_i].saved, strangers[_i].resumed, strangers[_i].options);
    assert_contains(run->error.message, strangers[_i].message);
    ck_assert(run->status == FDL_ERROR_USAGE && !run->first_state);
    forget_histories();
}
END_TEST

START_TEST(what_decides_no_order_may_change)
{
    const char *changed =
        "records: {shards: [10, 9]}, shuffle, draw, delay: {workers: 3}, pad_batch: {size: 5}";
    const history *run =
        resume_text(RECORDS "shuffle, pad_batch: {size: 5}", changed, (fdl_options){0});
    assert_same_steps(run, run_text((fdl_options){0}, "[%s]", changed), 2, changed);
    forget_histories();
}
END_TEST

/* Each input goes on where it stood, so no record is left out or comes early. */
START_TEST(a_mix_takes_new_weights_when_asked)
{
    const char *inputs = _i ? "[[records: {shards: 500, stream: true}], [records: {shards: 500}]]"
                            : "[[records: {shards: 500}], [records: {shards: 500}]]";
    fdl_text saved, resumed;
    fdl_text_set(&saved, "mix: {count: 400, weights: [9, 1], inputs: %s}, pad_batch: {size: 50}",
                 inputs);
    fdl_text_set(&resumed, "mix: {count: 400, weights: [1, 2], inputs: %s}, pad_batch: {size: 50}",
                 inputs);
    const history *before = run_text((fdl_options){0}, "[%s]", saved.chars);
    const history *after =
        resume_text(saved.chars, resumed.chars, (fdl_options){.new_weights = true});
    ck_assert_int_eq(after->sample_count, 300);
    int64_t next[2] = {0};
    for (int64_t i = 0; i < 400; i++) {
        const seen *sample = i < 100 ? &before->samples[i] : &after->samples[i - 100];
        ck_assert_int_eq(sample->id, next[sample->source]++);
    }
    ck_assert_double_eq_tol((double)next[1], 10 + 200, 12);

    fdl_pipeline *pipeline = test_pipeline("[%s]", resumed.chars);
    assert_same_steps(
        history_of(pipeline, (fdl_options){.resume_state = after->steps[2].state}, INT64_MAX),
        after, 3, "again");
    fdl_pipeline_free(pipeline);
    forget_histories();
}
END_TEST

START_TEST(any_changed_or_cut_state_is_refused)
{
    fdl_pipeline *pipeline = test_pipeline("[" STREAM "shuffle_buffer: {size: 3}, " BATCH "]");
    char *state = history_of(pipeline, (fdl_options){0}, 2)->steps[1].state;
    for (char *at = state; *at; at++) {
        const char was = *at;
        for (int cut = 0; cut < 2; cut++) {
            *at = (char)(cut ? 0 : was ^ 1);
            ck_assert(run_pipeline(pipeline, (fdl_options){.resume_state = state}).status ==
                      FDL_ERROR_DATA);
        }
        *at = was;
    }
    ck_assert_int_eq(run_pipeline(pipeline, (fdl_options){.resume_state = state}).steps, 3);
    fdl_pipeline_free(pipeline);
    forget_histories();
}
END_TEST

static int64_t records_read_after(const char *yaml, int64_t steps_before)
{
    fdl_pipeline *pipeline = test_pipeline("%s", yaml);
    const char *state =
        history_of(pipeline, (fdl_options){0}, steps_before)->steps[steps_before - 1].state;
    fdl_iterator *iterator =
        open_pipeline(pipeline, (fdl_options){.workers = FDL_INLINE, .resume_state = state});
    ck_assert_int_eq(drain(iterator).status, FDL_END);
    const int64_t read = records_read(iterator);
    fdl_iterator_close(iterator);
    forget_histories();
    return read;
}

START_TEST(resuming_reads_only_what_is_left_and_what_was_held)
{
    ck_assert_int_eq(records_read_after("[range: {count: 1000}, shuffle, batch: {size: 100}]", 9),
                     100);
    ck_assert_int_eq(
        records_read_after(
            "[range: {count: 1000}, shuffle_buffer: {size: 150}, batch: {size: 100}]", 5),
        500);
}
END_TEST

START_TEST(a_loop_that_reads_ahead_saves_what_it_has_trained_on)
{
    enter_scratch_folder();
    const char *yaml = "[range: {count: 9}, batch: {size: 2}]";
    fdl_iterator *iterator = open_pipeline(pipeline_of("%s", yaml), (fdl_options){0});
    fdl_batch *trained = next_batch(iterator), *ahead = next_batch(iterator);
    ck_assert_int_eq(fdl_iterator_save(iterator, trained, "state", NULL), FDL_OK);
    fdl_iterator *resumed =
        open_pipeline(pipeline_of("%s", yaml), (fdl_options){.resume_file = "state"});
    const transcript rest = drain(resumed);
    ck_assert_str_eq(rest.indices, "2 3|4 5|6 7|8|");
    ck_assert_int_eq(fdl_iterator_save(resumed, trained, "state", NULL), FDL_ERROR_USAGE);
    fdl_batch_release(trained);
    fdl_batch_release(ahead);
    fdl_iterator_close(iterator);
    fdl_iterator_close(resumed);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_distant_first_epoch_is_reached_unread);
    tcase_add_loop_test(tests, the_end_of_each_epoch_is_told_if_asked, 0, 2);
    tcase_add_loop_test(tests, a_pipeline_resumes_at_every_step, 0, FDL_LENGTH(pipelines));
    tcase_add_loop_test(tests, callbacks_resume_at_every_step, 0, 3);
    tcase_add_test(tests, those_tests_cover_every_operator);
    tcase_add_loop_test(tests, other_ranks_go_on_without_a_loss_or_a_repeat, 0, 5);
    tcase_add_loop_test(tests, a_strangers_state_is_refused_with_what_differs, 0,
                        FDL_LENGTH(strangers));
    tcase_add_test(tests, what_decides_no_order_may_change);
    tcase_add_loop_test(tests, a_mix_takes_new_weights_when_asked, 0, 2);
    tcase_add_test(tests, any_changed_or_cut_state_is_refused);
    tcase_add_test(tests, resuming_reads_only_what_is_left_and_what_was_held);
    tcase_add_test(tests, a_loop_that_reads_ahead_saves_what_it_has_trained_on);
}
