#include <inttypes.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/text.h"
#include "support/operators.h"

typedef struct diary {
    fdl_text text;
    const char *fails_at; /* the entry after which a hook gives an error */
} diary;

static fdl_status note(diary *self, char kind, const fdl_moment *at, fdl_error *error)
{
    fdl_text entry;
    fdl_text_set(&entry, "%c%" PRId64 ".%" PRId64 ".%" PRId64, kind, at->epoch, at->step,
                 at->total_step);
    fdl_text_append(&self->text, "%s ", entry.chars);
    return self->fails_at && strcmp(entry.chars, self->fails_at) == 0
               ? fdl_fail(error, FDL_ERROR_DATA, "told to")
               : FDL_OK;
}

#define HOOK(name, kind)                                                          \
    static fdl_status name(void *context, const fdl_moment *at, fdl_error *error) \
    {                                                                             \
        return note(context, kind, at, error);                                    \
    }

HOOK(begin, 'R')
HOOK(epoch_begin, 'E')
HOOK(step_begin, 'S')
HOOK(step_end, 's')
HOOK(epoch_end, 'e')
HOOK(end, 'r')

static void attach(fdl_iterator *iterator, int id, fdl_hooks hooks)
{
    ck_assert_int_eq(fdl_iterator_add_hooks(iterator, id, &hooks, NULL), FDL_OK);
}

static fdl_hooks all_hooks(diary *self, int64_t step_size)
{
    return (fdl_hooks){0,          self,     step_size, begin, epoch_begin,
                       step_begin, step_end, epoch_end, end};
}

static const fdl_options ways[] = {{.epochs = 2, .workers = FDL_INLINE},
                                   {.epochs = 2, .workers = 4},
                                   {.epochs = 2, .workers = 4, .no_fuse = true}};

START_TEST(hooks_count_their_operators_outputs_in_order)
{
    diary source = {0}, kept = {0}, batches = {0}, ends = {0};
    fdl_iterator *iterator =
        open_pipeline(test_pipeline("[range: {count: 7}, stall, reject: {every: 3, on_error: "
                                    "skip}, shuffle, batch: {size: 4}]"),
                      ways[_i]);
    attach(iterator, 0, all_hooks(&source, 5));
    attach(iterator, 3, (fdl_hooks){.context = &kept, .step_end = step_end});
    attach(iterator, 4, all_hooks(&batches, 0));
    attach(iterator, 2, (fdl_hooks){.context = &ends, .epoch_end = epoch_end});
    ck_assert_int_eq(drain(iterator).status, FDL_END);
    ck_assert_str_eq(source.text.chars, "R0.0.0 E0.0.0 S0.0.0 s0.0.0 S0.5.5 s0.5.5 e0.7.7 E1.0.7 "
                                        "S1.0.7 s1.0.7 S1.5.12 s1.5.12 e1.7.14 r1.7.14 ");
    ck_assert_str_eq(kept.text.chars, "s0.0.0 s0.1.1 s0.2.2 s0.3.3 s1.0.4 s1.1.5 s1.2.6 s1.3.7 ");
    ck_assert_str_eq(batches.text.chars, "R0.0.0 E0.0.0 S0.0.0 s0.0.0 S0.1.1 s0.1.1 e0.2.2 "
                                         "E1.0.2 S1.0.2 s1.0.2 S1.1.3 s1.1.3 e1.2.4 r1.2.4 ");
    ck_assert_str_eq(ends.text.chars, "e0.4.4 e1.4.8 ");
    ck_assert_int_eq(fdl_iterator_add_hooks(iterator, 0, &(fdl_hooks){0}, NULL), FDL_ERROR_USAGE);
    fdl_iterator_close(iterator);
}
END_TEST

/* It is not safe on two threads. */
static fdl_status count_step(void *counts, const fdl_moment *at, fdl_error *error)
{
    int64_t *own = (int64_t *)counts + at->operator_id, *all = (int64_t *)counts + 9;
    ++*all;
    return (*own)++ == at->total_step ? FDL_OK : fdl_fail(error, FDL_ERROR_USAGE, "out of order");
}

START_TEST(hooks_on_every_operator_of_a_tree_change_nothing)
{
    fdl_pipeline *pipeline = test_pipeline(
        "[concat: {inputs: [[range: {count: 300}, shuffle], [range: {count: 500}, stall]]}, "
        "shuffle, thin: {every: 2}, shuffle_buffer: {size: 9}, batch: {size: 8}]");
    const transcript wanted = run_pipeline(pipeline, ways[_i]);
    fdl_iterator *iterator = open_pipeline(pipeline, ways[_i]);
    int64_t counts[10] = {0};
    for (int id = 0; id < 9; id++)
        attach(iterator, id, (fdl_hooks){.context = counts, .step_begin = count_step});
    const transcript got = drain(iterator);
    ck_assert(got.status == FDL_END && got.digest == wanted.digest);
    static const int64_t outputs[] = {600, 600, 1000, 1000, 1600, 1600, 800, 800, 100, 8100};
    ck_assert_mem_eq(counts, outputs, sizeof counts);
    fdl_iterator_close(iterator);
}
END_TEST

START_TEST(an_error_from_any_hook_stops_the_pipeline)
{
    static const char *const entries[] = {"R0.0.0", "E0.0.0", "S0.1.1",
                                          "s0.1.1", "e0.3.3", "r1.3.6"};
    diary self = {.fails_at = entries[_i / 2]};
    fdl_iterator *iterator = open_pipeline(pipeline_of("[range: {count: 3}]"), ways[_i % 2]);
    attach(iterator, 0, all_hooks(&self, 1));
    const transcript result = drain(iterator);
    ck_assert_int_eq(result.status, FDL_ERROR_DATA);
    assert_contains(result.error.message, "range: told to");
    ck_assert_int_le(result.steps, ((int[]){0, 0, 1, 1, 3, 6})[_i / 2]);
    fdl_iterator_close(iterator);
    const char *rest = strstr(self.text.chars, self.fails_at) + strlen("R0.0.0 ");
    ck_assert_msg(_i / 2 == 5 ? !rest[0] : rest[0] == 'r' && strlen(rest) == 7, "%s",
                  self.text.chars);
}
END_TEST

START_TEST(no_epoch_is_seen_twice_or_after_the_last)
{
    const char *yaml = "[mix: {count: 4, inputs: [[range: {count: 9}, batch: {size: 2}]]}]";
    fdl_iterator *iterator = open_pipeline(pipeline_of("%s", yaml), (fdl_options){.workers = 3});
    char *state = NULL;
    drain(iterator);
    ck_assert_int_eq(fdl_iterator_state(iterator, NULL, &state, NULL), FDL_OK);
    fdl_iterator_close(iterator);

    diary self = {0};
    iterator = open_pipeline(pipeline_of("%s", yaml),
                             (fdl_options){.epochs = 2, .workers = 3, .resume_state = state});
    attach(iterator, 2,
           (fdl_hooks){.context = &self, .epoch_begin = epoch_begin, .epoch_end = epoch_end});
    ck_assert_int_eq(drain(iterator).steps, 4);
    fdl_iterator_close(iterator);
    ck_assert_str_eq(self.text.chars, "E1.0.0 e1.4.4 ");
    free(state);
}
END_TEST

START_TEST(closing_early_ends_what_has_begun)
{
    diary self = {0};
    fdl_iterator *iterator = open_pipeline(pipeline_of("[range: {count: 1e9}]"), ways[1]);
    attach(iterator, 0, (fdl_hooks){.context = &self, .begin = begin, .end = end});
    if (_i)
        fdl_batch_release(next_batch(iterator));
    fdl_iterator_close(iterator);
    ck_assert_str_eq(self.text.chars, _i ? "R0.0.0 r0.0.0 " : "");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, hooks_count_their_operators_outputs_in_order, 0, FDL_LENGTH(ways));
    tcase_add_loop_test(tests, hooks_on_every_operator_of_a_tree_change_nothing, 0,
                        FDL_LENGTH(ways));
    tcase_add_loop_test(tests, an_error_from_any_hook_stops_the_pipeline, 0, 12);
    tcase_add_test(tests, no_epoch_is_seen_twice_or_after_the_last);
    tcase_add_loop_test(tests, closing_early_ends_what_has_begun, 0, 2);
}
