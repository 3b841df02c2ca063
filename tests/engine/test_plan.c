#include "core/base.h"
#include "support/operators.h"

/* Such as "range shuffle | batch". */
static const char *stages_of(fdl_pipeline *pipeline, fdl_options options)
{
    static char text[256];
    fdl_iterator *iterator = open_pipeline(pipeline, options);
    fdl_report *report = report_of(iterator);
    char *end = text;
    for (int id = 0; id < report->operator_count; id++) {
        const fdl_operator_report *op = report->operators[id];
        end = stpcpy(end, id == 0                                         ? ""
                          : op->stage == report->operators[id - 1]->stage ? " "
                                                                          : " | ");
        end = stpcpy(end, op->name);
    }
    fdl_report_free(report);
    fdl_iterator_close(iterator);
    return text;
}

static const struct {
    const char *yaml, *stages;
} plans[] = {
    {"[pictures: {count: 9}, shuffle, random_flip, normalize, batch: {size: 2}]",
     "pictures shuffle random_flip normalize batch"},
    {"[range: {count: 9}, delay: {work_us: 1}, batch: {size: 2}, stall]",
     "range delay batch | stall"},
    {"[range: {count: 9}, delay: {wait_us: 1}, batch: {size: 2}]", "range | delay batch"},
    {"[range: {count: 9}, delay: {wait_us: 1}, stall, batch: {size: 2}]",
     "range | delay | stall batch"},
    {"[range: {count: 9}, stall: {workers: 2}, batch: {size: 2}]", "range | stall | batch"},
    {"[range: {count: 9}, shuffle: {connector: 2}, stall]", "range shuffle | stall"},
    {"[pictures: {count: 9, stream: true}, batch: {size: 2}]", "pictures | batch"},
};

START_TEST(neighbours_share_a_stage_unless_one_waits_or_is_pinned)
{
    ck_assert_str_eq(stages_of(test_pipeline("%s", plans[_i].yaml), (fdl_options){0}),
                     plans[_i].stages);
}
END_TEST

START_TEST(no_fuse_gives_each_operator_a_stage)
{
    ck_assert_str_eq(stages_of(test_pipeline("%s", plans[0].yaml), (fdl_options){.no_fuse = true}),
                     "pictures shuffle | random_flip | normalize | batch");
}
END_TEST

START_TEST(pins_beat_options_and_inline_beats_pins)
{
    for (int workers = FDL_INLINE; workers <= 5; workers += 6) {
        fdl_iterator *iterator =
            open_pipeline(test_pipeline("[range: {count: 9}, stall: {workers: 3, connector: 7}]"),
                          (fdl_options){.workers = workers, .connector = 2});
        fdl_report *report = report_of(iterator);
        ck_assert_int_eq(report->stages[0]->workers, workers > 0 ? 5 : 0);
        ck_assert_int_eq(report->stages[0]->connector, 2);
        ck_assert_int_eq(report->stages[1]->workers, workers > 0 ? 3 : 0);
        ck_assert_int_eq(report->stages[1]->connector, 7);
        fdl_report_free(report);
        fdl_iterator_close(iterator);
    }
}
END_TEST

START_TEST(length_is_what_is_delivered)
{
    for (int trial = 0; trial < 200; trial++) {
        const int64_t count = random_between(1, 300), size = random_between(1, 40);
        const bool drop = random_between(0, 1) && size <= count, stream = trial % 4 == 0;
        fdl_iterator *iterator = open_pipeline(
            test_pipeline("[pictures: {count: %ld, stream: %d}, batch: {size: %ld, drop_last: %d}]",
                          count, stream, size, drop),
            (fdl_options){.epochs = 2, .workers = (int)random_between(FDL_INLINE, 3)});
        const int64_t steps = drop ? count / size : (count + size - 1) / size;
        const transcript result = drain(iterator);
        ck_assert_int_eq(fdl_iterator_length(iterator), stream ? FDL_VARIES : steps);
        ck_assert_int_eq(result.steps, 2 * steps);
        ck_assert_int_eq(result.samples, 2 * (drop ? steps * size : count));
        fdl_iterator_close(iterator);
    }
}
END_TEST

START_TEST(a_batch_never_spans_two_epochs)
{
    fdl_iterator *iterator = open_pipeline(pipeline_of("[range: {count: 5}, batch: {size: 3}]"),
                                           (fdl_options){.epochs = FDL_ENDLESS});
    transcript seen = {0};
    for (int step = 0; step < 5; step++) {
        fdl_batch *batch = next_batch(iterator);
        ck_assert_int_eq(fdl_batch_epoch(batch), step / 2);
        ck_assert_int_eq(fdl_batch_step(batch), step % 2);
        transcribe_batch(&seen, batch);
        fdl_batch_release(batch);
    }
    ck_assert_str_eq(seen.indices, "0 1 2|3 4|0 1 2|3 4|0 1 2|");
    fdl_iterator_close(iterator);
}
END_TEST

static const struct {
    const char *yaml, *message;
} refusals[] = {
    {"[shuffle]", "starts with a source"},
    {"[range: {count: 1}, range: {count: 1}]", "one source"},
    {"[range: {count: 9}, batch: {size: 2}, shuffle]", "put it before batch"},
    {"[pictures: {count: 9, stream: true}, shuffle]", "cannot follow a stream"},
    {"[pictures: {count: 9, stream: true, workers: 2}]", "cannot have 2 workers"},
    {"[pictures: {count: 9, stream: true}, stall: {on_error: replace}]", "use on_error: skip"},
    {"[range: {count: 9}, batch: {size: 2}, stall: {on_error: skip}]", "works on batches"},
    {"[range: {count: 9}, batch: {size: 10, drop_last: true}]", "drop_last leaves nothing"},
};

START_TEST(what_cannot_work_is_refused)
{
    expect_failure(test_pipeline("%s", refusals[_i].yaml), FDL_ERROR_USAGE, refusals[_i].message);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, neighbours_share_a_stage_unless_one_waits_or_is_pinned, 0,
                        FDL_LENGTH(plans));
    tcase_add_test(tests, no_fuse_gives_each_operator_a_stage);
    tcase_add_test(tests, pins_beat_options_and_inline_beats_pins);
    tcase_add_test(tests, length_is_what_is_delivered);
    tcase_add_test(tests, a_batch_never_spans_two_epochs);
    tcase_add_loop_test(tests, what_cannot_work_is_refused, 0, FDL_LENGTH(refusals));
}
