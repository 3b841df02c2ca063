/* Operators with `run_chunk`, compared with the same operators written for one sample. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/operator.h"
#include "support/history.h"
#include "support/operators.h"

typedef struct made {
    int64_t count, bad;
    bool stream, vague; /* a vague operator does not say which row is bad */
    int id, words, name, tags, draw;
} made;

static const fdl_param params[] = {{FDL_PARAM(made, count, INT)},
                                   {FDL_PARAM(made, bad, INT)},
                                   {FDL_PARAM(made, stream, BOOL)},
                                   {FDL_PARAM(made, vague, BOOL)},
                                   {0}};

static atomic_int_fast64_t most_rows;

static bool is_bad(const made *self, int64_t index)
{
    return self->bad > 0 && index % self->bad == self->bad - 1;
}

static fdl_status fail_if_bad(const made *self, fdl_sample *sample, fdl_error *error)
{
    const int64_t index = fdl_sample_index(sample);
    return is_bad(self, index) ? fdl_fail(error, FDL_ERROR_DATA, "%" PRId64 " is bad", index)
                               : FDL_OK;
}

static fdl_status fail_bad_rows(const made *self, fdl_columns *chunk, fdl_error *error)
{
    const int64_t count = fdl_columns_row_count(chunk), *indices = fdl_columns_indices(chunk);
    int_fast64_t most = most_rows;
    while (count > most && !atomic_compare_exchange_weak(&most_rows, &most, count))
        continue;
    for (int64_t row = 0; row < count; row++) {
        if (is_bad(self, indices[row]) && self->vague)
            return fdl_fail(error, FDL_ERROR_DATA, "%" PRId64 " is bad", indices[row]);
        if (is_bad(self, indices[row]))
            fdl_columns_fail(chunk, row, "%" PRId64 " is bad", indices[row]);
    }
    return FDL_OK;
}

/* `made` is a source. Record i has `id` i, and i % 5 letters in `name`, and i % 4 `words` and
 * `tags`. Each word is i, and each tag is "t". */
static fdl_status open_made(void *state, fdl_operator *op, fdl_error *error)
{
    made *self = state;
    if (!self->stream)
        fdl_operator_set_count(op, self->count);
    FDL_TRY(fdl_operator_declare(op, &(fdl_column){"id", FDL_INT64}, &self->id, error));
    FDL_TRY(fdl_operator_declare(op, &(fdl_column){"name", FDL_TEXT}, &self->name, error));
    FDL_TRY(fdl_operator_declare(op, &(fdl_column){"words", FDL_INT32, 1, {FDL_VARIES}},
                                 &self->words, error));
    return fdl_operator_declare(op, &(fdl_column){"tags", FDL_TEXT, 1, {FDL_VARIES}}, &self->tags,
                                error);
}

static fdl_status run_made(void *state, fdl_sample *sample, fdl_error *error)
{
    static const fdl_string tags[] = {{"t", 1}, {"t", 1}, {"t", 1}};
    const made *self = state;
    const int64_t index = fdl_sample_index(sample), length = index % 4;
    if (index == self->count)
        return FDL_END;
    *(int64_t *)fdl_sample_write(sample, self->id, NULL) = index;
    memset(fdl_sample_write_string(sample, self->name, index % 5), 'a' + (int)(index % 26),
           index % 5);
    int32_t *words = fdl_sample_write(sample, self->words, &length);
    for (int64_t i = 0; i < length; i++)
        words[i] = (int32_t)index;
    fdl_sample_lend(sample, self->tags, tags, &length);
    return fail_if_bad(self, sample, error);
}

static int64_t *new_integers(fdl_columns *chunk, int64_t count)
{
    return memset(fdl_columns_scratch(chunk, count * sizeof(int64_t)), 0, count * sizeof(int64_t));
}

static fdl_status run_made_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    const made *self = state;
    const int64_t count = fdl_columns_row_count(chunk), *indices = fdl_columns_indices(chunk);
    if (indices[0] == self->count)
        return FDL_END;
    int64_t *lengths = new_integers(chunk, count), *ends = new_integers(chunk, count + 1), tags = 0;
    int64_t *tag_ends = new_integers(chunk, 3 * count + 1);
    for (int64_t row = 0; row < count; row++) {
        tags += lengths[row] = indices[row] % 4;
        ends[row + 1] = ends[row] + indices[row] % 5;
    }
    for (int64_t i = 0; i <= tags; i++)
        tag_ends[i] = i;
    memset(fdl_columns_write_strings(chunk, self->tags, lengths, tag_ends), 't', (uint32_t)tags);
    memcpy(fdl_columns_write(chunk, self->id, NULL), indices, count * sizeof *indices);
    char *names = fdl_columns_write_strings(chunk, self->name, NULL, ends);
    int32_t *words = fdl_columns_write(chunk, self->words, lengths);
    for (int64_t row = 0; row < count; row++) {
        memset(names + ends[row], 'a' + (int)(indices[row] % 26), indices[row] % 5);
        for (int64_t i = 0; i < lengths[row]; i++)
            *words++ = (int32_t)indices[row];
    }
    return fail_bad_rows(self, chunk, error);
}

/* `blend` writes `draw`, from two draws and from all that it can learn about the sample. It also
 * adds 1 to `id`, which it has not declared. */
static fdl_status open_blend(void *state, fdl_operator *op, fdl_error *error)
{
    return fdl_operator_declare(op, &(fdl_column){"draw", FDL_FLOAT64}, &((made *)state)->draw,
                                error);
}

static fdl_status run_blend(void *state, fdl_sample *sample, fdl_error *error)
{
    const made *self = state;
    const int id = fdl_sample_column(sample, "id");
    const fdl_tensor ids = fdl_sample_read(sample, id),
                     words = fdl_sample_read(sample, fdl_sample_column(sample, "words")),
                     tags = fdl_sample_read(sample, fdl_sample_column(sample, "tags"));
    const fdl_string *name = fdl_sample_read(sample, fdl_sample_column(sample, "name")).data;
    int64_t sum = fdl_sample_epoch(sample) + (int64_t)(fdl_sample_key(sample) % 1000);
    for (size_t i = 0; i < name->size; i++)
        sum += name->data[i];
    for (int64_t i = 0; i < words.shape[0]; i++)
        sum += ((const int32_t *)words.data)[i] + ((const fdl_string *)tags.data)[i].data[0];
    const double first = fdl_sample_random(sample);
    *(double *)fdl_sample_write(sample, self->draw, NULL) =
        (double)sum + first + 2 * fdl_sample_random(sample);
    *(int64_t *)fdl_sample_write(sample, id, NULL) = *(const int64_t *)ids.data + 1;
    return fail_if_bad(self, sample, error);
}

static fdl_status run_blend_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    const made *self = state;
    const int id = fdl_columns_find(chunk, "id");
    const fdl_values ids = fdl_columns_read(chunk, id),
                     words = fdl_columns_read(chunk, fdl_columns_find(chunk, "words")),
                     tags = fdl_columns_read(chunk, fdl_columns_find(chunk, "tags")),
                     names = fdl_columns_read(chunk, fdl_columns_find(chunk, "name"));
    double *draws = fdl_columns_write(chunk, self->draw, NULL);
    int64_t *new_ids = fdl_columns_write(chunk, id, NULL);
    for (int64_t row = fdl_columns_row_count(chunk); row-- > 0;) {
        int64_t sum = fdl_columns_epoch(chunk, row) + (int64_t)(fdl_columns_key(chunk, row) % 1000);
        for (int64_t i = names.string_offsets[row]; i < names.string_offsets[row + 1]; i++)
            sum += ((const char *)names.data)[i];
        for (int64_t i = 0; i < words.shapes[row]; i++)
            sum += ((const int32_t *)words.data)[words.offsets[row] + i] +
                   ((const char *)tags.data)[tags.string_offsets[tags.offsets[row] + i]];
        draws[row] = (double)sum + fdl_columns_random(chunk, row);
        new_ids[row] = ((const int64_t *)ids.data)[row] + 1;
    }
    for (int64_t row = 0; row < fdl_columns_row_count(chunk); row++)
        draws[row] += 2 * fdl_columns_random(chunk, row);
    return fail_bad_rows(self, chunk, error);
}

/* `sieve` drops each record whose index is a multiple of 3. */
static fdl_status run_sieve(void *state, fdl_sample *sample, fdl_error *error)
{
    if (fdl_sample_index(sample) % 3 == 0)
        fdl_sample_drop(sample);
    return fail_if_bad(state, sample, error);
}

static fdl_status run_sieve_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    for (int64_t row = 0; row < fdl_columns_row_count(chunk); row++) {
        if (fdl_columns_indices(chunk)[row] % 3 == 0)
            fdl_columns_drop(chunk, row);
    }
    return fail_bad_rows(state, chunk, error);
}

typedef struct form {
    bool has_run, has_run_chunk;
    int64_t min_rows;
} form;

static const form by_sample = {true, false};
static const form chunk_forms[] = {
    {false, true}, {true, true}, {false, true, 5}, {false, true, 99}};

static fdl_pipeline *pipeline_in(form kind, const char *text)
{
    const fdl_descriptor all[] = {
        {.name = "made",
         .kind = FDL_SOURCE,
         .open = open_made,
         run_made,
         .run_chunk = run_made_chunk},
        {.name = "blend",
         .flags = FDL_RANDOM,
         .open = open_blend,
         run_blend,
         .run_chunk = run_blend_chunk},
        {.name = "sieve", .flags = FDL_DROPS, .run = run_sieve, .run_chunk = run_sieve_chunk},
    };
    fdl_pipeline *pipeline = test_pipeline("[%s]", text);
    for (size_t i = 0; i < FDL_LENGTH(all); i++) {
        fdl_descriptor own = all[i];
        own.params = params;
        own.state_size = sizeof(made);
        own.run = kind.has_run ? own.run : NULL;
        own.run_chunk = kind.has_run_chunk ? own.run_chunk : NULL;
        own.min_rows = kind.min_rows;
        fdl_pipeline_register(pipeline, &own);
    }
    return pipeline;
}

#define SOURCE "made: {count: 150}"
#define BATCH "select: {columns: [id, name, draw, index]}, batch: {size: 16}"

static const char *const texts[] = {
    SOURCE,
    SOURCE ", blend",
    SOURCE ", blend, " BATCH,
    SOURCE ", shuffle, blend, blend, cast: {column: id, dtype: uint8}, " BATCH,
    SOURCE ", draw, blend, " BATCH,
    SOURCE ", blend, draw, " BATCH,
    SOURCE ", blend: {workers: 2}, " BATCH,
    SOURCE ", blend, select: {columns: [words, id]}, pad_batch: {size: 9}",
    SOURCE ", shuffle, select: {columns: [words, name]}, pad_batch: {size: 8, value: 7}",
    "made: {count: 150, bad: 13, on_error: skip}, select: {columns: [name, words]}, "
    "rename: {column: name, to: title}, pad_batch: {size: 20}",
    SOURCE ", shuffle, partition, blend, " BATCH,
    SOURCE ", partition: {remainder: pad}, blend, " BATCH,
    SOURCE ", blend, " BATCH ", unbatch",
    SOURCE ", blend, " BATCH ", cast: {column: id, dtype: int16}",
    SOURCE ", sieve, blend, " BATCH,
    SOURCE ", sieve: {bad: 4, on_error: skip}, blend",
    SOURCE ", blend, shuffle_buffer: {size: 20}, blend, " BATCH,
    /* In these three, chunks give packed rows. */
    SOURCE ", blend, sieve, shuffle_buffer: {size: 20}, take: {count: 90}, " BATCH,
    "made: {count: 150, bad: 9, on_error: replace}, blend: {bad: 7, on_error: skip}, "
    "skip: {count: 3}, shuffle_buffer: {size: 20}, " BATCH,
    "made: {count: 150, bad: 97}, blend, shuffle_buffer: {size: 20}, " BATCH,
    SOURCE ", cache, shuffle, blend, " BATCH,
    SOURCE ", cast: {column: words, dtype: int64}, one_hot: {column: id, classes: 150}, cache, "
           "select: {columns: [words, id]}, pad_batch: {size: 9}",
    "made: {count: 150, stream: true, bad: 11, on_error: skip}, blend, " BATCH,
    "concat: {inputs: [[made: {count: 70}, blend], [made: {count: 50}, blend: {workers: 2}]]}, "
    "shuffle, blend, " BATCH,
    "mix: {inputs: [[made: {count: 70, bad: 9, on_error: replace}], [made: {count: 50}]]}, "
    "take: {count: 150}, blend: {bad: 7, workers: 2}, " BATCH,
    "zip: {inputs: [[" SOURCE ", blend, select: {columns: [draw]}], [" SOURCE "]]}, " BATCH,
    "made: {count: 150, bad: 97}, blend, " BATCH,
    "made: {count: 150, bad: 97, vague: true}, blend",
    "made: {count: 150, bad: 37, on_error: skip}, blend: {bad: 50}, " BATCH,
    "made: {count: 150, bad: 2, vague: true, on_error: skip}, blend: {bad: 7, vague: true}, " BATCH,
    "made: {count: 150, bad: 5, on_error: replace}, shuffle, blend: {bad: 7, vague: true}, " BATCH,
    SOURCE ", blend: {bad: 5, on_error: skip}, " BATCH,
    SOURCE ", shuffle, blend: {bad: 5, on_error: replace}, " BATCH,
    SOURCE ", shuffle, blend: {bad: 3, workers: 2, on_error: replace}, " BATCH,
    SOURCE ", reject: {every: 4, on_error: skip}, blend: {bad: 3, workers: 2}, " BATCH,
};

static const fdl_options ways[] = {
    {.workers = FDL_INLINE}, {.workers = 1}, {.workers = 5}, {.workers = 3, .no_fuse = true}};

static fdl_options options_for(const char *text, fdl_options way)
{
    way.epochs = 2;
    way.seed = 7;
    way.world = strstr(text, "partition") ? 4 : 1;
    way.rank = way.world - 1;
    return way;
}

static const history *history_in(form kind, const char *text, fdl_options way)
{
    fdl_pipeline *pipeline = pipeline_in(kind, text);
    const history *run = history_of(pipeline, options_for(text, way), INT64_MAX);
    fdl_pipeline_free(pipeline);
    return run;
}

START_TEST(chunks_give_the_bytes_states_and_errors_of_samples)
{
    const history *wanted = history_in(by_sample, texts[_i], ways[0]);
    ck_assert_msg(wanted->step_count > 1, "%s", wanted->error.message);
    for (size_t f = 0; f < FDL_LENGTH(chunk_forms); f++) {
        for (size_t w = 0; w < FDL_LENGTH(ways); w++) {
            const history *got = history_in(chunk_forms[f], texts[_i], ways[w]);
            assert_same_steps(got, wanted, 0, texts[_i]);
            ck_assert_str_eq(got->error.message, wanted->error.message);
            for (int64_t i = 0; i < got->step_count; i++)
                ck_assert_str_eq(got->steps[i].state, wanted->steps[i].state);
        }
    }
    forget_histories();
}
END_TEST

START_TEST(chunks_resume_from_every_step)
{
    const char *text = texts[_i];
    fdl_pipeline *pipeline = pipeline_in(chunk_forms[_i % 2 ? 3 : 0], text);
    ck_assert_int_gt(
        assert_resumes(pipeline, options_for(text, ways[_i % 3]), 12, text)->step_count, 1);
    fdl_pipeline_free(pipeline);
    forget_histories();
}
END_TEST

static fdl_report *report_in(form kind, const char *text)
{
    fdl_iterator *iterator = open_pipeline(pipeline_in(kind, text), options_for(text, ways[0]));
    fdl_report *report = drain(iterator).status == FDL_END ? report_of(iterator) : NULL;
    fdl_iterator_close(iterator);
    return report;
}

START_TEST(operators_count_each_row_once)
{
    fdl_report *wanted = report_in(by_sample, texts[_i]);
    for (size_t f = 0; chunk_forms[f].min_rows == 0; f++) { /* which have the same stages */
        fdl_report *got = report_in(chunk_forms[f], texts[_i]);
        ck_assert(!got == !wanted);
        /* How much a cache has saved depends on how far the stages have run ahead. */
        for (int id = 0; got && !strstr(texts[_i], "cache") && id < got->operator_count; id++)
            ck_assert_int_eq(got->operators[id]->samples, wanted->operators[id]->samples);
        fdl_report_free(got);
    }
    fdl_report_free(wanted);
}
END_TEST

/* Each worker's chunks start small. There are enough rows for all workers to get past that. */
START_TEST(min_rows_holds_after_a_slow_operator)
{
    most_rows = 0;
    fdl_pipeline *pipeline = pipeline_in(
        chunk_forms[3], "range: {count: 2000}, delay: {wait_us: 100}, sieve, batch: {size: 4}");
    digest_of(pipeline, ways[_i]);
    ck_assert_int_ge(most_rows, 99);
    ck_assert_int_le(most_rows, 99 * 3 / 2); /* a call may take the short end of its chunk too */
}
END_TEST

typedef struct calls {
    size_t scratch_per_row;
    int64_t fewest_rows, most_rows; /* of the calls whose rows all lie in the range below */
    int64_t first_index, end_index;
} calls;

static fdl_status note_rows(void *context, fdl_columns *chunk, fdl_error *error)
{
    calls *noted = context;
    const int64_t count = fdl_columns_row_count(chunk), *indices = fdl_columns_indices(chunk);
    fdl_columns_scratch(chunk, 1 + (size_t)count * noted->scratch_per_row);
    if (indices[0] >= noted->first_index && indices[count - 1] < noted->end_index) {
        noted->fewest_rows = noted->most_rows ? FDL_MIN(noted->fewest_rows, count) : count;
        noted->most_rows = FDL_MAX(noted->most_rows, count);
    }
    return FDL_OK;
}

static fdl_status keep_few(void *context, fdl_sample *sample, fdl_error *error)
{
    if (fdl_sample_index(sample) % 20 != 0)
        fdl_sample_drop(sample);
    return FDL_OK;
}

/* The source's rows vary in size, so by itself it would claim at most 256 samples. */
START_TEST(min_rows_holds_after_a_filter)
{
    calls noted = {.first_index = 30000, .end_index = 50000};
    fdl_pipeline *pipeline = pipeline_in(by_sample, "made: {count: 60000}");
    fdl_pipeline_add_filter(pipeline, &(fdl_callback){.run = keep_few});
    if (_i)
        fdl_pipeline_parse(pipeline, "[take: {count: 5000}]");
    fdl_pipeline_add_map(
        pipeline, &(fdl_callback){.context = &noted, .run_chunk = note_rows, .min_rows = 200});
    fdl_pipeline_parse(pipeline, "[select: {columns: id}, batch: {size: 64}]");
    digest_of(pipeline, (fdl_options){.workers = FDL_INLINE, .memory = 1 << 30});
    ck_assert_int_ge(noted.fewest_rows, 180);
}
END_TEST

START_TEST(working_memory_limits_the_rows_of_a_call)
{
    calls noted = {.scratch_per_row = 1 << 20, .end_index = 2000};
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 2000}]");
    fdl_pipeline_add_map(
        pipeline, &(fdl_callback){.context = &noted, .run_chunk = note_rows, .min_rows = 500});
    digest_of(pipeline, (fdl_options){.workers = FDL_INLINE, .memory = 64 << 20});
    ck_assert_int_gt(noted.most_rows, 1);
    ck_assert_int_le(noted.most_rows, 16);
}
END_TEST

/* Labels count from 0 to 39 and again, and the transforms fail on some of them. */
START_TEST(built_in_operators_store_columns_as_they_do_samples)
{
    enum {
        COUNT = 1000,
        BATCH_SIZE = 64
    };
    static int32_t labels[COUNT][2];
    static fdl_string names[COUNT];
    for (int i = 0; i < COUNT; i++) {
        labels[i][0] = i % 40;
        labels[i][1] = i == 700 ? 300 : i == 333 ? 40 : 0;
        names[i] = (fdl_string){&"abcdef"[i % 7], 6 - i % 7};
    }
    const fdl_array arrays[] = {{{"label", FDL_INT32, 1, {2}}, labels},
                                {{"name", FDL_TEXT}, names}};
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_add_arrays(pipeline, COUNT, arrays, 2);
    fdl_pipeline_parse(pipeline, "[shuffle, cast: {column: label, dtype: uint8, on_error: skip}, "
                                 "one_hot: {classes: 40, dtype: int16}, batch: {size: 64}]");
    fdl_iterator *iterator = open_pipeline(pipeline, ways[_i]);
    int64_t total = 0;
    for (int number = 0; number < FDL_DIVIDE_UP(COUNT, BATCH_SIZE); number++) {
        fdl_batch *batch = next_batch(iterator);
        const int64_t *indices = fdl_batch_column(batch, "index")->data;
        const int16_t *hot = fdl_batch_column(batch, "label")->data;
        const fdl_tensor *got_names = fdl_batch_column(batch, "name");
        for (int64_t row = 0; row < got_names->shape[0]; row++, total++) {
            ck_assert_str_eq(((const fdl_string *)got_names->data)[row].data,
                             names[indices[row]].data);
            int wrong = 0;
            for (int i = 0; i < 80; i++)
                wrong += *hot++ != (labels[indices[row]][i / 40] == i % 40);
            ck_assert_int_eq(wrong, 0);
        }
        fdl_batch_release(batch);
    }
    ck_assert_int_eq(total, COUNT - 2);
    fdl_iterator_close(iterator);
}
END_TEST

static const char *const complaints[] = {
    "it did not write its column 'text'",
    "column 'text' is read before it is written",
    "column 'text' is text, but is written as numbers",
    "column 'index' is int64, but is written as strings",
    "needs offsets that start with 0 and never fall",
    "cannot be written as int8 [-5]",
    "there is no row -1 in a chunk of",
    "no column has the id 99",
    "must have FDL_RANDOM",
    "it must be a filter",
    "it failed with no message",
};

static fdl_status misuse(void *context, fdl_columns *chunk, fdl_error *error)
{
    const int text = fdl_columns_find(chunk, "text"), index = fdl_columns_find(chunk, "index");
    switch (*(const int *)context) {
    case 1:
        fdl_columns_read(chunk, text);
        break;
    case 2:
        fdl_columns_write(chunk, text, NULL);
        break;
    case 3:
        fdl_columns_write_strings(chunk, index, NULL, (int64_t[]){0, 0});
        break;
    case 4:
        fdl_columns_write_strings(chunk, text, NULL, (int64_t[]){0, -1});
        break;
    case 5:
        fdl_columns_write(chunk, fdl_columns_find(chunk, "list"), (int64_t[]){-5});
        break;
    case 6:
        fdl_columns_fail(chunk, -1, "bad");
        break;
    case 7:
        fdl_columns_read(chunk, 99);
        break;
    case 8:
        fdl_columns_random(chunk, 0);
        break;
    case 9:
        fdl_columns_drop(chunk, 0);
        break;
    case 10:
        return FDL_ERROR_USAGE;
    default:
        break;
    }
    return FDL_OK;
}

START_TEST(misuse_of_a_chunk_is_named)
{
    int mistake = _i;
    const fdl_column columns[] = {{"text", FDL_TEXT}, {"list", FDL_INT8, 1, {FDL_VARIES}}};
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 1, on_error: skip}]");
    fdl_pipeline_add_map(pipeline,
                         &(fdl_callback){.context = &mistake, columns, 2, .run_chunk = misuse});
    expect_failure(pipeline, FDL_ERROR_USAGE, complaints[_i]);
}
END_TEST

static fdl_status fail_at_500(void *status, fdl_columns *chunk, fdl_error *error)
{
    for (int64_t row = 0; row < fdl_columns_row_count(chunk); row++) {
        if (fdl_columns_indices(chunk)[row] == 500)
            return fdl_fail(error, *(const fdl_status *)status, "no good");
    }
    return FDL_OK;
}

START_TEST(any_failure_comes_at_the_step_of_its_own_sample)
{
    fdl_status status = _i % 2 ? FDL_ERROR_USAGE : FDL_ERROR_SYSTEM;
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 900}]");
    fdl_pipeline_add_map(
        pipeline, &(fdl_callback){.context = &status, .run_chunk = fail_at_500, .min_rows = 77});
    fdl_pipeline_parse(pipeline, "[batch: {size: 10}]");
    const history *run = history_of(pipeline, ways[_i / 2], INT64_MAX);
    ck_assert_int_eq(run->step_count, 50);
    ck_assert_msg(strstr(run->error.message, "sample 500: no good"), "%s", run->error.message);
    fdl_pipeline_free(pipeline);
    forget_histories();
}
END_TEST

static fdl_status fail_on_several_rows(void *context, fdl_columns *chunk, fdl_error *error)
{
    return fdl_columns_row_count(chunk) > 1 ? fdl_fail(error, FDL_ERROR_USAGE, "no good") : FDL_OK;
}

START_TEST(a_misuse_that_needs_several_rows_is_not_hidden)
{
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 900}]");
    fdl_pipeline_add_map(pipeline,
                         &(fdl_callback){.run_chunk = fail_on_several_rows, .min_rows = 77});
    expect_failure(pipeline, FDL_ERROR_USAGE, "no good (in a call with several rows");
}
END_TEST

START_TEST(flat_map_takes_no_chunks)
{
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 1}]");
    fdl_pipeline_add_flat_map(pipeline, &(fdl_callback){.run_chunk = misuse});
    expect_failure(pipeline, FDL_ERROR_USAGE, "needs `run`, and takes no `run_chunk`");
}
END_TEST

void add_tests(TCase *tests)
{
    const int count = FDL_LENGTH(texts);
    tcase_add_loop_test(tests, chunks_give_the_bytes_states_and_errors_of_samples, 0, count);
    tcase_add_loop_test(tests, chunks_resume_from_every_step, 0, count);
    tcase_add_loop_test(tests, operators_count_each_row_once, 0, count);
    tcase_add_loop_test(tests, min_rows_holds_after_a_slow_operator, 0, FDL_LENGTH(ways));
    tcase_add_loop_test(tests, built_in_operators_store_columns_as_they_do_samples, 0,
                        FDL_LENGTH(ways));
    tcase_add_loop_test(tests, misuse_of_a_chunk_is_named, 0, FDL_LENGTH(complaints));
    tcase_add_loop_test(tests, min_rows_holds_after_a_filter, 0, 2);
    tcase_add_test(tests, working_memory_limits_the_rows_of_a_call);
    tcase_add_loop_test(tests, any_failure_comes_at_the_step_of_its_own_sample, 0,
                        2 * FDL_LENGTH(ways));
    tcase_add_test(tests, a_misuse_that_needs_several_rows_is_not_hidden);
    tcase_add_test(tests, flat_map_takes_no_chunks);
}
