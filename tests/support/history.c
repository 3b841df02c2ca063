#include "support/history.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/text.h"
#include "support/operators.h"

typedef struct kept_history {
    history history;
    struct kept_history *older;
} kept_history;

static kept_history *newest;

static void forget_until(const kept_history *kept)
{
    while (newest != kept) {
        kept_history *older = newest->older;
        for (int64_t i = 0; i < newest->history.step_count; i++)
            free(newest->history.steps[i].state);
        free(newest->history.steps);
        free(newest->history.samples);
        free(newest->history.first_state);
        free(newest);
        newest = older;
    }
}

void forget_histories(void)
{
    forget_until(NULL);
}

/* Makes room for element `count`. */
static void *with_room(void *array, int64_t count, size_t size)
{
    if (count & (count - 1))
        return array;
    array = reallocarray(array, 2 * (size_t)count + 1, size);
    if (!array)
        abort();
    return array;
}

static double number_in(const fdl_batch *batch, const char *name, int64_t row)
{
    const fdl_tensor *column = fdl_batch_column(batch, name);
    return column && row < fdl_tensor_count(column) ? fdl_tensor_number(column, row) : -1;
}

static char *state_after(fdl_iterator *iterator, const fdl_batch *batch)
{
    char *state = NULL;
    fdl_error error;
    if (fdl_iterator_state(iterator, batch, &state, &error) != FDL_OK)
        ck_abort_msg("%s", error.message);
    return state;
}

static void add_step(history *run, fdl_iterator *iterator, const fdl_batch *batch)
{
    transcript own = {0};
    transcribe_batch(&own, batch);
    run->steps = with_room(run->steps, run->step_count, sizeof *run->steps);
    run->steps[run->step_count++] =
        (step){fdl_batch_epoch(batch),         fdl_batch_step(batch), fdl_batch_size(batch),
               fdl_batch_combined_size(batch), run->sample_count,     own.digest,
               state_after(iterator, batch)};
    const char *id = fdl_batch_column(batch, "id") ? "id" : "index";
    for (int64_t row = 0; row < fdl_batch_size(batch); row++) {
        run->samples = with_room(run->samples, run->sample_count, sizeof *run->samples);
        run->samples[run->sample_count++] =
            (seen){(int64_t)number_in(batch, id, row), (int64_t)number_in(batch, "source", row),
                   (int64_t)number_in(batch, "valid", row), number_in(batch, "draw", row)};
    }
}

const history *history_of(const fdl_pipeline *pipeline, fdl_options options, int64_t max_steps)
{
    kept_history *kept = calloc(1, sizeof *kept);
    if (!kept)
        abort();
    kept->older = newest;
    newest = kept;
    history *run = &kept->history;
    fdl_iterator *iterator = NULL;
    run->status = fdl_iterator_open(pipeline, &options, &iterator, &run->error);
    if (run->status != FDL_OK)
        return run;
    run->length = fdl_iterator_length(iterator);
    run->first_state = state_after(iterator, NULL);
    fdl_batch *batch = NULL;
    while (run->step_count < max_steps &&
           (run->status = fdl_iterator_next(iterator, &batch, &run->error)) == FDL_OK) {
        add_step(run, iterator, batch);
        fdl_batch_release(batch);
    }
    fdl_iterator_close(iterator);
    return run;
}

const history *run_text(fdl_options options, const char *format, ...)
{
    char yaml[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(yaml, sizeof yaml, format, arguments);
    va_end(arguments);
    fdl_pipeline *pipeline = test_pipeline("%s", yaml);
    const history *run = history_of(pipeline, options, INT64_MAX);
    fdl_pipeline_free(pipeline);
    if (run->status != FDL_END)
        ck_abort_msg("%s: %s", yaml, run->error.message);
    return run;
}

const char *spell(const history *run)
{
    static fdl_text text;
    text.chars[0] = 0;
    for (const step *at = run->steps; at < run->steps + run->step_count; at++) {
        if (at > run->steps && at->epoch != at[-1].epoch)
            fdl_text_append(&text, "/");
        for (int64_t i = 0; i < at->size; i++)
            fdl_text_append(&text, "%s%" PRId64, i ? " " : "", run->samples[at->first + i].id);
        fdl_text_append(&text, "|");
    }
    return text.chars;
}

void assert_same_steps(const history *got, const history *wanted, int64_t start, const char *name)
{
    if (got->status != wanted->status || got->step_count != wanted->step_count - start)
        ck_abort_msg("%s: from step %ld, %ld steps and '%s', not %ld and '%s'", name, start,
                     got->step_count, got->error.message, wanted->step_count - start,
                     wanted->error.message);
    for (int64_t i = 0; i < got->step_count; i++) {
        const step *own = &got->steps[i], *other = &wanted->steps[start + i];
        if (own->digest != other->digest || own->combined != other->combined)
            ck_abort_msg("%s: from step %ld, step %ld differs", name, start, start + i);
    }
}

static const char *state_before(const history *run, int64_t index)
{
    return index == 0 ? run->first_state : run->steps[index - 1].state;
}

const history *assert_resumes(const fdl_pipeline *pipeline, fdl_options options, int64_t max_steps,
                              const char *name)
{
    const history *whole = history_of(pipeline, options, max_steps);
    const kept_history *kept = newest;
    if (!whole->first_state)
        ck_abort_msg("%s: %s", name, whole->error.message);
    for (int64_t start = 0; start <= whole->step_count; start++) {
        options.workers = start % 3 ? FDL_INLINE : 3;
        options.no_fuse = start % 2;
        options.resume_state = state_before(whole, start);
        const history *rest = history_of(pipeline, options, max_steps - start);
        assert_same_steps(rest, whole, start, name);

        const int64_t further = FDL_MIN(start % 4, rest->step_count);
        options.resume_state = state_before(rest, further);
        assert_same_steps(history_of(pipeline, options, max_steps - start - further), whole,
                          start + further, name);
        forget_until(kept);
    }
    for (int64_t start = 1; start < whole->step_count; start++) {
        options.first_epoch = whole->steps[start].epoch;
        if (options.first_epoch == whole->steps[start - 1].epoch)
            continue;
        const char *const states[] = {NULL, state_before(whole, start / 2)};
        for (int i = 0; i < 2; i++) {
            options.resume_state = states[i];
            assert_same_steps(history_of(pipeline, options, max_steps - start), whole, start, name);
        }
        forget_until(kept);
    }
    return whole;
}
