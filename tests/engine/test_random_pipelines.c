/* The oracle is the same pipeline run inline, unfused and without its caches, from start to end. */
#include <stdlib.h>

#include "support/files.h"
#include "support/grow.h"
#include "support/history.h"
#include "support/operators.h"

enum {
    MAX_STEPS = 16,
};

typedef struct trial {
    const fdl_pipeline *pipeline;
    const char *name;
    const history *wanted;
    fdl_options options;
    int64_t step;
    char *state;
} trial;

static void disturb(fdl_iterator *iterator)
{
    static const fdl_request_kind kinds[] = {FDL_SET_WORKERS, FDL_ADD_WORKERS, FDL_SET_CONNECTOR};
    const fdl_request_kind kind = kinds[random_between(0, 2)];
    /* Some are rightly refused. */
    add_request(iterator, (int)random_between(0, 6), kind,
                (int)random_between(kind == FDL_ADD_WORKERS ? -2 : 1, 3));
}

/* False at the end. */
static bool take_step(trial *self, fdl_iterator *iterator)
{
    const history *wanted = self->wanted;
    if (self->step == MAX_STEPS)
        return false;
    fdl_batch *batch = NULL;
    transcript got = {0};
    const fdl_status status = fdl_iterator_next(iterator, &batch, &got.error);
    if (status != (self->step < wanted->step_count ? FDL_OK : wanted->status))
        ck_abort_msg("%s: step %ld: '%s', not '%s'", self->name, self->step, got.error.message,
                     wanted->error.message);
    if (status != FDL_OK)
        return false;
    transcribe_batch(&got, batch);
    fdl_batch_release(batch);
    if (got.digest != wanted->steps[self->step].digest)
        ck_abort_msg("%s: step %ld differs", self->name, self->step);
    self->step++;
    return true;
}

/* Goes on from the last state for a while, then saves, and cancels with work under way. */
static bool run_stretch(trial *self)
{
    fdl_options options = self->options;
    options.workers = (int)random_between(1, 3);
    options.connector = (int)random_between(1, 3);
    options.memory = (size_t)random_between(0, 1);
    options.no_fuse = random_between(0, 3) == 0;
    options.resume_state = self->state;
    fdl_iterator *iterator = NULL;
    fdl_error error;
    if (fdl_iterator_open(self->pipeline, &options, &iterator, &error) != FDL_OK)
        ck_abort_msg("%s: at step %ld: %s", self->name, self->step, error.message);
    bool goes_on = true;
    for (int64_t left = random_between(0, MAX_STEPS); goes_on && left > 0; left--) {
        if (random_between(0, 2) == 0)
            disturb(iterator);
        goes_on = take_step(self, iterator);
    }
    free(self->state);
    self->state = NULL;
    if (goes_on) {
        fdl_iterator_cancel(iterator);
        if (fdl_iterator_next(iterator, &(fdl_batch *){NULL}, NULL) == FDL_OK ||
            fdl_iterator_state(iterator, NULL, &self->state, &error) != FDL_OK)
            ck_abort_msg("%s: cancelling at step %ld went wrong", self->name, self->step);
    }
    fdl_iterator_close(iterator);
    return goes_on;
}

/* Returns how many steps it compared. */
static int64_t check(const grown *texts, long number)
{
    fdl_pipeline *plain = test_pipeline("[%s]", texts->uncached.chars);
    fdl_pipeline *pipeline = test_pipeline("[%s]", texts->text.chars);
    const fdl_options options = {sizeof options, (uint64_t)random_between(0, 99), .epochs = 2,
                                 .device = "host"};
    fdl_options oracle = options;
    oracle.workers = FDL_INLINE;
    oracle.no_fuse = true;
    fdl_text name;
    fdl_text_set(&name, "pipeline %ld, [%s] with seed %d", number, texts->text.chars,
                 (int)options.seed);
    put_file("current", name.chars); /* for whoever looks into a hang or a crash */
    trial self = {pipeline, name.chars, history_of(plain, oracle, MAX_STEPS), options};
    while (run_stretch(&self))
        continue;
    fdl_pipeline_free(plain);
    fdl_pipeline_free(pipeline);
    forget_histories();
    return self.step;
}

START_TEST(any_pipeline_gives_the_same_steps_however_it_is_disturbed)
{
    enter_scratch_folder();
    put_files_to_grow_from();
    const long first = number_from("RANDOM_FIRST", 0);
    const long count = number_from("RANDOM_PIPELINES", SANITIZED ? 150 : 1000);
    int64_t steps = 0;
    for (long number = first; number < first + count; number++) {
        seed_random(number);
        const grown texts = grow_pipeline();
        steps += check(&texts, number);
    }
    ck_assert_msg(count < 100 || steps > count * MAX_STEPS / 4, "only %ld steps were compared",
                  steps);
    /* These need a program's pointers, or files that only the tests of the command can write. */
    const char *const left_out = " arrays arrow callback map filter flat_map "
                                 "webdataset tfrecord mindrecord lmdb npy cifar idx ";
    for (const fdl_descriptor *const *op = fdl_descriptors(); count >= 1000 && *op; op++) {
        fdl_text word;
        fdl_text_set(&word, " %s ", (*op)->name);
        ck_assert_msg(first > 0 || times_grown((*op)->name) > 0 || strstr(left_out, word.chars),
                      "no pipeline had %s", (*op)->name);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, any_pipeline_gives_the_same_steps_however_it_is_disturbed);
}
