/* What the model in test_chains.c cannot say: distributions, whole shards, and refusals. */
#include <math.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/operator.h"
#include "support/history.h"
#include "support/operators.h"
#include "support/sources.h"

#define RECORDS "[records: {shards: [10, 10, 10, 10, 10, 10]}, "
#define PARTS "split: {parts: {train: 0.8, val: 0.2}, part: val"

static const fdl_options twice = {.epochs = 2};

static bool same_order(const history *run)
{
    for (int64_t i = 0; i < run->length; i++) {
        if (run->samples[i].id != run->samples[run->length + i].id)
            return false;
    }
    return true;
}

START_TEST(each_shuffle_keeps_together_what_it_says)
{
    const history *files = run_text(twice, RECORDS "shuffle: {mode: files}]");
    const history *infile = run_text(twice, RECORDS "shuffle: {mode: infile}]");
    const history *window = run_text(twice, RECORDS "shuffle: {mode: window, window: 20}]");
    for (int64_t i = 0; i < 120; i++) {
        ck_assert(files->samples[i].id == files->samples[i - i % 10].id + i % 10);
        ck_assert(infile->samples[i].id / 10 == i % 60 / 10);
        const int64_t shard = window->samples[i].id / 10, start = i - i % 20;
        ck_assert(shard == files->samples[start].id / 10 ||
                  shard == files->samples[start + 10].id / 10);
    }
    ck_assert(!same_order(files) && !same_order(infile) && !same_order(window));
    ck_assert(same_order(run_text(twice, RECORDS "shuffle: {reshuffle: false}]")));
    forget_histories();
}
END_TEST

START_TEST(weighted_draws_follow_the_weights)
{
    const history *run =
        run_text(twice, "[records: {shards: 6}, sample: {count: 15000, weights: weight}]");
    double times[6] = {0};
    for (int64_t i = 0; i < run->sample_count; i++)
        times[run->samples[i].id]++;
    for (int id = 0; id < 6; id++)
        ck_assert_double_eq_tol(times[id], 5000 * weight_of(id), 400);
    ck_assert(!same_order(run));
    forget_histories();
}
END_TEST

START_TEST(ranks_get_whole_batches_of_classes)
{
    for (int rank = 0; rank < 2; rank++) {
        const history *run = run_text(
            (fdl_options){.epochs = 9, .rank = rank, .world = 2}, RECORDS
            "category: {per_class: 3, classes_per_batch: 2}, partition, pad_batch: {size: 6}]");
        ck_assert_int_eq(run->step_count, 9);
        for (const step *at = run->steps; at < run->steps + run->step_count; at++) {
            int of_class[CLASS_COUNT] = {0};
            for (int64_t i = 0; i < at->size; i++)
                of_class[label_of(run->samples[at->first + i].id)]++;
            for (int label = 0; label < CLASS_COUNT; label++)
                ck_assert(at->size == 6 && (of_class[label] == 0 || of_class[label] == 3));
        }
    }
    forget_histories();
}
END_TEST

START_TEST(a_group_stays_on_its_side_as_the_data_grows)
{
    const history *before =
        run_text((fdl_options){0}, "[records: {shards: 3000}, " PARTS ", group: patient}]");
    const history *after =
        run_text((fdl_options){0}, "[records: {shards: [3000, 900]}, " PARTS ", group: patient}]");
    ck_assert_double_eq_tol((double)before->length, 600, 150);
    for (int64_t i = 0; i < before->length; i++)
        ck_assert(after->samples[i].id == before->samples[i].id);
    ck_assert_int_ge(after->samples[before->length].id, 3000);
    forget_histories();
}
END_TEST

START_TEST(a_split_of_a_split_has_its_share)
{
    const history *run =
        run_text((fdl_options){0}, "[records: {shards: 30000}, " PARTS ", group: patient}, " PARTS
                                   ", group: patient}]");
    ck_assert_double_eq_tol((double)run->length, 1200, 250);
    forget_histories();
}
END_TEST

START_TEST(every_rank_sees_every_class)
{
    const history *run =
        run_text((fdl_options){.world = 4}, RECORDS "category: {per_class: 100}, partition]");
    double of_class[CLASS_COUNT] = {0};
    for (int64_t i = 0; i < 100; i++)
        of_class[label_of(run->samples[i].id)]++;
    for (int label = 0; label < CLASS_COUNT; label++)
        ck_assert_double_eq_tol(of_class[label], 25, 15);
    forget_histories();
}
END_TEST

START_TEST(a_stand_in_is_the_same_on_any_number_of_ranks)
{
    const char *yaml = RECORDS "shuffle, partition, reject: {every: 3, on_error: replace}, draw]";
    const history *alone = run_text(twice, "%s", yaml),
                  *run = run_text((fdl_options){.rank = 2, .world = 60}, "%s", yaml);
    const history *third = run_text((fdl_options){.epochs = 2, .rank = 1, .world = 3}, "%s", yaml);
    ck_assert_int_eq(run->samples[0].id, alone->samples[2].id);
    for (int64_t i = 0; i < 40; i++)
        ck_assert(third->samples[i].id == alone->samples[3 * i + 1].id &&
                  third->samples[i].draw == alone->samples[3 * i + 1].draw &&
                  third->samples[i].id % 3 != 0);
    forget_histories();
}
END_TEST

/* Models are compared on a validation set for years, so these lists must never change. */
START_TEST(the_parts_of_a_split_never_change)
{
    ck_assert_str_eq(spell(run_text((fdl_options){0}, RECORDS PARTS "}]")),
                     "3|4|9|15|21|32|36|38|40|41|42|47|");
    ck_assert_str_eq(spell(run_text((fdl_options){0}, RECORDS PARTS ", stratify: label}]")),
                     "9|15|18|23|31|36|41|42|46|48|54|59|");
    ck_assert_str_eq(spell(run_text((fdl_options){0}, RECORDS PARTS ", group: patient}]")),
                     "12|13|14|33|34|35|36|37|38|48|49|50|51|52|53|");
    forget_histories();
}
END_TEST

static const char *const refusals[][2] = {
    {"repeat: {count: 2}, " PARTS "}", "its input repeats records"},
    {"sample: {replacement: true}, " PARTS "}", "its input repeats records"},
    {"shuffle, take: {count: 30}, " PARTS "}", "the parts would not stay fixed"},
    {"partition, " PARTS "}", "put it before partition"},
    {"split: {parts: {a: 0.5, b: 0.4}, part: a}", "add up to 0.9"},
    {"split: {parts: {train: 0.5, val: 0.5}, part: vla}", "did you mean 'val'?"},
    {"sample: {count: 61}", "there are only 60"},
    {"sample: {indices: [60]}", "there are only 60"},
    {"shuffle, shuffle: {mode: files}", "has mixed"},
    {"category: {values: cta}", "did you mean 'cat'?"},
    {"category: {values: 9}", "no record has '9'"},
    {"draw, sample: {weights: draw}", "that comes from draw"},
    {"category: {per_class: 2, classes_per_batch: 2}, shuffle", "would break up the batches"},
    {"category: {per_class: 2, classes_per_batch: 2}, thin: {every: 2}", "would break up"},
    {"category: {per_class: 2, classes_per_batch: 2}, take: {count: 1}", "a multiple of the 4"},
    {"category: {per_class: 2, classes_per_batch: 2}, batch: {size: 8}", "batches of 4"},
    {"category: {per_class: 2, classes_per_batch: 2, on_error: replace}", "other classes"},
    {"thin: {every: 2}, shuffle", "cannot follow a stream"},
    {"repeat, shuffle", "before the input becomes endless"},
    {"partition, partition", "partitioned already"},
};

START_TEST(a_chain_that_makes_no_sense_is_refused)
{
    expect_failure(test_pipeline(RECORDS "%s]", refusals[_i][0]), FDL_ERROR_USAGE, refusals[_i][1]);
}
END_TEST

/* A user's shard operator: the records by falling weight, begun further on in each pass. */
typedef struct ranking {
    int column;
    int64_t order[6];
} ranking;

static atomic_int live_lists;

static fdl_status open_ranking(void *state, fdl_operator *op, fdl_error *error)
{
    ranking *self = state;
    for (int64_t wanted = 2, count = 0; wanted >= 0; wanted--) {
        for (int64_t position = 0; position < fdl_operator_input(op).count; position++) {
            double weight = 0;
            FDL_TRY(fdl_operator_peek(op, position, self->column, &weight, error));
            if (weight == (double)wanted)
                self->order[count++] = position;
        }
    }
    return FDL_OK;
}

static int64_t count_ranking(const void *state, int64_t input_count)
{
    return 4;
}

static fdl_status pre_ranking(const void *state, const fdl_pass *pass, void *list, fdl_error *error)
{
    live_lists++;
    *(int64_t *)list = pass->number;
    return pass->number < 3 ? FDL_OK : fdl_fail(error, FDL_ERROR_DATA, "it has run out");
}

static int64_t execute_ranking(const void *state, const void *list, int64_t position)
{
    return ((const ranking *)state)->order[*(const int64_t *)list + position];
}

static void post_ranking(void *list)
{
    live_lists--;
}

START_TEST(users_add_their_own)
{
    const fdl_descriptor descriptor = {
        .name = "ranking",
        .kind = FDL_SHARD_OPERATOR,
        .params = (const fdl_param[]){{FDL_PARAM(ranking, column, COLUMN)}, {0}},
        .state_size = sizeof(ranking),
        .open = open_ranking,
        .list_size = sizeof(int64_t),
        .count = count_ranking,
        .pre = pre_ranking,
        .execute = execute_ranking,
        .post = post_ranking,
    };
    fdl_pipeline *pipeline =
        test_pipeline("[records: {shards: 6}, ranking: {column: weight}, pad_batch: {size: 3}]");
    fdl_pipeline_register(pipeline, &descriptor);
    const history *run = history_of(pipeline, (fdl_options){.epochs = 9, .workers = 4}, INT64_MAX);
    ck_assert_str_eq(spell(run), "2 5 1|4|/5 1 4|0|/1 4 0|3|");
    assert_contains(run->error.message, "ranking: it has run out");
    assert_resumes(pipeline, (fdl_options){.epochs = 3}, INT64_MAX, "ranking");
    ck_assert_int_eq(live_lists, 0);
    fdl_pipeline_free(pipeline);
    forget_histories();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, each_shuffle_keeps_together_what_it_says);
    tcase_add_test(tests, weighted_draws_follow_the_weights);
    tcase_add_test(tests, ranks_get_whole_batches_of_classes);
    tcase_add_test(tests, a_group_stays_on_its_side_as_the_data_grows);
    tcase_add_test(tests, a_split_of_a_split_has_its_share);
    tcase_add_test(tests, every_rank_sees_every_class);
    tcase_add_test(tests, a_stand_in_is_the_same_on_any_number_of_ranks);
    tcase_add_test(tests, the_parts_of_a_split_never_change);
    tcase_add_loop_test(tests, a_chain_that_makes_no_sense_is_refused, 0, FDL_LENGTH(refusals));
    tcase_add_test(tests, users_add_their_own);
}
