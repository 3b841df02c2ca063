/* A user's own join. The expected samples come from a loop that walks through each input in turn,
 * and knows nothing of `turn`. */
#include <math.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/operator.h"
#include "support/history.h"
#include "support/operators.h"

/* Input 1 gives a share of the outputs that rises from none to all over `ramp` outputs. */
typedef struct curriculum {
    int64_t ramp;
    int64_t bad_pick, bad_turn, late_turn; /* the outputs at which it makes a mistake, or -1 */
} curriculum;

static int closes;

static int64_t hard_before(int64_t ramp, int64_t number)
{
    return number < ramp ? number * number / (2 * ramp) : ramp / 2 + number - ramp;
}

static int pick_curriculum(const void *state, const fdl_join_output *output)
{
    const curriculum *self = state;
    if (output->number == self->bad_pick)
        return 2;
    return hard_before(self->ramp, output->number + 1) > hard_before(self->ramp, output->number);
}

static int64_t turn_curriculum(const void *state, const fdl_join_output *output, int input)
{
    const curriculum *self = state;
    const int64_t hard = hard_before(self->ramp, output->number);
    if (output->number == self->bad_turn)
        return -1;
    return (input == 1 ? hard : output->number - hard) + (output->number == self->late_turn);
}

static fdl_status open_curriculum(void *state, fdl_operator *op, fdl_error *error)
{
    const int64_t ramp = ((const curriculum *)state)->ramp;
    if (ramp == 99)
        return fdl_operator_declare(op, &(fdl_column){"level", FDL_INT64}, NULL, error);
    return ramp % 2 == 0 ? FDL_OK : fdl_fail(error, FDL_ERROR_USAGE, "ramp must be even");
}

static void count_close(void *state)
{
    closes++;
}

static int pick_in_turn(const void *state, const fdl_join_output *output)
{
    return (int)(output->number % output->input_count);
}

static int64_t count_rounds(const void *state, const fdl_join_output *output, int input)
{
    return output->number / output->input_count;
}

/* Each of two inputs is drawn in proportion to its length. */
static int pick_by_length(const void *state, const fdl_join_output *output)
{
    return output->random * (double)output->epoch_length >= (double)output->input_lengths[0];
}

static const fdl_param curriculum_params[] = {
    {FDL_PARAM(curriculum, ramp, INT), .fallback = "40", .min = 1},
    {FDL_PARAM(curriculum, bad_pick, INT), .fallback = "-1"},
    {FDL_PARAM(curriculum, bad_turn, INT), .fallback = "-1"},
    {FDL_PARAM(curriculum, late_turn, INT), .fallback = "-1"},
    {0},
};

static const fdl_descriptor joins[] = {
    {.name = "curriculum",
     .kind = FDL_JOIN,
     .params = curriculum_params,
     .state_size = sizeof(curriculum),
     .open = open_curriculum,
     .close = count_close,
     .join = {pick_curriculum, turn_curriculum}},
    {.name = "streamed_curriculum",
     .kind = FDL_JOIN,
     .params = curriculum_params,
     .state_size = sizeof(curriculum),
     .join = {pick_curriculum}},
    {.name = "round_robin", .kind = FDL_JOIN, .join = {pick_in_turn, count_rounds}},
    {.name = "by_length", .kind = FDL_JOIN, .join = {pick_by_length}},
};

#define EASY "[records: {shards: 7}]"
#define HARD "[records: {shards: 5, first: 100}]"
#define HARD_STREAM "[records: {shards: 5, first: 100, stream: true}]"

static fdl_pipeline *with_joins(const char *yaml)
{
    fdl_pipeline *pipeline = test_pipeline("%s", yaml);
    for (size_t i = 0; i < FDL_LENGTH(joins); i++)
        fdl_pipeline_register(pipeline, &joins[i]);
    return pipeline;
}

static const history *run(const char *yaml, fdl_options options)
{
    fdl_pipeline *pipeline = with_joins(yaml);
    const history *whole = history_of(pipeline, options, 10000);
    fdl_pipeline_free(pipeline);
    ck_assert_msg(whole->status == FDL_END, "%s: %s", yaml, whole->error.message);
    return whole;
}

/* The inputs are EASY and HARD, and `inputs` says which of them each sample should come from. */
static void assert_inputs_go_on(const history *got, const int *inputs)
{
    int64_t taken[2] = {0};
    for (int64_t i = 0; i < got->sample_count; i++) {
        const int input = inputs ? inputs[i] : (int)got->samples[i].source;
        ck_assert_int_eq(got->samples[i].source, input);
        ck_assert_int_eq(got->samples[i].id, input ? 100 + taken[1]++ % 5 : taken[0]++ % 7);
    }
}

START_TEST(round_robin_starts_a_short_input_again)
{
    const history *got = run("[round_robin: {inputs: [[records: {shards: 3}], "
                             "[records: {shards: 2, first: 10}], [records: {shards: 1, first: 20}]]"
                             "}, pad_batch: {size: 3}]",
                             (fdl_options){.epochs = 2});
    ck_assert_str_eq(spell(got), "0 10 20|1 11 20|/2 10 20|0 11 20|");
    ck_assert_int_eq(got->length, 2);
    forget_histories();
}
END_TEST

START_TEST(a_curriculum_is_the_same_with_random_access_and_as_a_stream)
{
    static const char *const texts[] = {
        "[curriculum: {inputs: [" EASY ", " HARD "]}, draw, stall]",
        "[streamed_curriculum: {inputs: [" EASY ", " HARD "]}, draw, stall]",
        "[curriculum: {inputs: [" EASY ", " HARD_STREAM "], count: 12}, draw, stall]",
    };
    int inputs[60];
    for (int i = 0, area = 0; i < 60; i++) { /* the area under the ramp, in 80ths of a sample */
        area += i < 40 ? 2 * i + 1 : 80;
        inputs[i] = area >= 80;
        area %= 80;
    }
    const history *first = run(texts[0], (fdl_options){.epochs = 5, .workers = FDL_INLINE});
    ck_assert_int_eq(first->sample_count, 60);
    assert_inputs_go_on(first, inputs);
    for (size_t i = 0; i < FDL_LENGTH(texts); i++) {
        for (int workers = 1; workers <= 7; workers += 3) {
            const history *got = run(
                texts[i], (fdl_options){.epochs = 5, .workers = workers, .no_fuse = workers == 4});
            ck_assert_int_eq(got->step_count, 60);
            for (int64_t at = 0; at < got->step_count; at++)
                ck_assert_uint_eq(got->steps[at].digest, first->steps[at].digest);
        }
    }
    forget_histories();
}
END_TEST

START_TEST(random_picks_follow_the_seed)
{
    const char *text = "[by_length: {inputs: [" EASY ", " HARD "]}]";
    const history *a = run(text, (fdl_options){.epochs = 100, .seed = 1}),
                  *b = run(text, (fdl_options){.epochs = 100, .seed = 2});
    assert_inputs_go_on(a, NULL);
    int64_t hard = 0, different = 0;
    for (int64_t i = 0; i < 1200; i++) {
        hard += a->samples[i].source;
        different += a->samples[i].source != b->samples[i].source;
    }
    ck_assert_double_eq_tol((double)hard, 500, 4 * sqrt(1200 * 35.0 / 144));
    ck_assert_int_gt(different, 400);
    forget_histories();
}
END_TEST

static const char *const resumed[] = {
    "[curriculum: {inputs: [[records: {shards: 7}, shuffle], " HARD "], ramp: 20}, shuffle, draw, "
    "partition, pad_batch: {size: 2}]",
    "[curriculum: {inputs: [" EASY ", " HARD_STREAM "], ramp: 20, count: 8}, draw, partition, "
    "shuffle_buffer: {size: 3}]",
    "[by_length: {inputs: [[records: {shards: 7}, shuffle, partition], "
    "[records: {shards: 5, first: 100}, partition]]}, draw]",
    "[round_robin: {inputs: [[records: {shards: 7}, partition, pad_batch: {size: 2}], "
    "[records: {shards: 6, first: 100}, partition, pad_batch: {size: 3}]]}]",
    "[round_robin: {inputs: [[records: {shards: 7}, thin: {every: 3}], "
    "[round_robin: {inputs: [" EASY ", " HARD
    "]}, select: {columns: [id, label, weight, patient, words, index]}]], count: 6}, partition]",
};

START_TEST(it_resumes_at_every_step)
{
    fdl_pipeline *pipeline = with_joins(resumed[_i]);
    for (int world = 1; world <= 2; world++) {
        const fdl_options options = {
            .epochs = 3, .seed = 5, .workers = 2, .rank = world - 1, .world = world};
        const history *whole = assert_resumes(pipeline, options, 100, resumed[_i]);
        ck_assert_msg(whole->status == FDL_END, "%s", whole->error.message);
    }
    fdl_pipeline_free(pipeline);
    forget_histories();
}
END_TEST

START_TEST(other_ranks_go_on_from_a_state)
{
    const char *text = "[curriculum: {inputs: [" EASY ", " HARD "], ramp: 12}, partition, "
                       "pad_batch: {size: 1}]";
    const history *whole = run(text, (fdl_options){.epochs = 2});
    const char *after_six = run(text, (fdl_options){.world = 2})->steps[2].state;
    for (int rank = 0; rank < 3; rank++) {
        const history *got = run(
            text, (fdl_options){.epochs = 2, .rank = rank, .world = 3, .resume_state = after_six});
        ck_assert_int_eq(got->sample_count, 6);
        for (int64_t i = 0; i < 6; i++)
            ck_assert_int_eq(got->samples[i].id, whole->samples[6 + 3 * i + rank].id);
    }
    fdl_pipeline *changed = with_joins("[curriculum: {inputs: [" EASY ", " HARD "], ramp: 14}, "
                                       "partition, pad_batch: {size: 1}]");
    assert_contains(run_pipeline(changed, (fdl_options){.resume_state = after_six}).error.message,
                    "ramp=12");
    fdl_pipeline_free(changed);
    forget_histories();
}
END_TEST

START_TEST(it_is_built_call_by_call_and_described)
{
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_register(pipeline, &joins[2]);
    for (int count = 4; count > 0; count -= 2) {
        fdl_pipeline_add(pipeline, "range");
        fdl_pipeline_set_int(pipeline, "count", count);
    }
    fdl_pipeline_add(pipeline, "round_robin");
    fdl_pipeline_set_int(pipeline, "inputs", 2);
    ck_assert_str_eq(run_pipeline(pipeline, (fdl_options){0}).indices, "0|0|1|1|2|0|");
    char *json = NULL;
    fdl_error error;
    ck_assert_msg(fdl_pipeline_describe(pipeline, &json, &error) == FDL_OK, "%s", error.message);
    assert_contains(json, "[\"round_robin\",{\"inputs\":\"2\"}]");
    free(json);
    fdl_pipeline_free(pipeline);
}
END_TEST

#define JOIN(name, params) "[" name ": {inputs: [" EASY ", " HARD "], " params "}"

static const struct {
    const char *yaml, *message;
} refusals[] = {
    {JOIN("curriculum", "bad_pick: 3") "]",
     "curriculum: `pick` gave 2 for output 3, but the inputs are 0 to 1"},
    {JOIN("curriculum", "bad_pick: 4500, count: 5000") "]",
     "curriculum: `pick` gave 2 for output 4500"},
    {JOIN("streamed_curriculum", "bad_pick: 3") "]", "curriculum: `pick` gave 2 for output 3"},
    {JOIN("curriculum", "bad_turn: 4500, count: 5000") "]",
     "curriculum: `turn` gave -1 for output 4500"},
    {JOIN("curriculum", "late_turn: 10") "]",
     "`turn` gave 10 for output 10, but `pick` gives input 0 for 9 of the earlier outputs"},
    {JOIN("curriculum", "ramp: 3") "]", "curriculum: ramp must be even"},
    {JOIN("curriculum", "ramp: 99") "]", "curriculum: it declares a column, but has no `run`"},
    {JOIN("streamed_curriculum", "ramp: 2") ", shuffle]", "it cannot follow a stream"},
    {JOIN("round_robin", "count: 4") ", skip: {count: 1}]", "another order in each epoch"},
    {"[round_robin]", "round_robin: it needs 'inputs'"},
    {"[round_robin: {inputs: [" EASY ", [range: {count: 3}]]}]", "input 1 has no column 'id'"},
    {"[round_robin: {inputs: [" EASY ", [records: {shards: 3}, partition]]}]",
     "partition must be in all inputs"},
};

START_TEST(a_mistake_is_named)
{
    expect_failure(with_joins(refusals[_i].yaml), FDL_ERROR_USAGE, refusals[_i].message);
}
END_TEST

START_TEST(unequal_steps_are_refused)
{
    fdl_pipeline *pipeline = with_joins(JOIN("round_robin", "count: 5") ", partition]");
    assert_contains(run_pipeline(pipeline, (fdl_options){.world = 2}).error.message,
                    "rank 1 would take fewer steps");
    fdl_pipeline_free(pipeline);
}
END_TEST

START_TEST(a_descriptor_is_checked_and_closed)
{
    fdl_descriptor join = {.name = "mine", .kind = FDL_JOIN};
    fdl_pipeline *pipeline = test_pipeline(JOIN("mine", "count: 3") "]");
    fdl_pipeline_register(pipeline, &join);
    expect_failure(pipeline, FDL_ERROR_USAGE, "a join with `join.pick`");

    join.join.pick = pick_in_turn;
    join.state_size = sizeof(int64_t);
    join.params = (const fdl_param[]){{.name = "count", .type = FDL_PARAM_INT}, {0}};
    pipeline = test_pipeline(JOIN("mine", "count: 3") "]");
    fdl_pipeline_register(pipeline, &join);
    expect_failure(pipeline, FDL_ERROR_USAGE, "mine: every join has a parameter 'count'");

    closes = 0;
    digest_of(with_joins(JOIN("curriculum", "ramp: 2") "]"), (fdl_options){0});
    ck_assert_int_eq(closes, 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, round_robin_starts_a_short_input_again);
    tcase_add_test(tests, a_curriculum_is_the_same_with_random_access_and_as_a_stream);
    tcase_add_test(tests, random_picks_follow_the_seed);
    tcase_add_loop_test(tests, it_resumes_at_every_step, 0, FDL_LENGTH(resumed));
    tcase_add_test(tests, other_ranks_go_on_from_a_state);
    tcase_add_test(tests, it_is_built_call_by_call_and_described);
    tcase_add_loop_test(tests, a_mistake_is_named, 0, FDL_LENGTH(refusals));
    tcase_add_test(tests, unequal_steps_are_refused);
    tcase_add_test(tests, a_descriptor_is_checked_and_closed);
}
