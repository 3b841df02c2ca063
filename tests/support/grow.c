#include "support/grow.h"

#include <math.h>
#include <stdio.h>

#include "core/base.h"
#include "support/files.h"
#include "support/generate.h"
#include "support/operators.h"

#define PICK(array) (array)[random_between(0, (int64_t)FDL_LENGTH(array) - 1)]
#define ADD(...) fdl_text_append(text, __VA_ARGS__)

enum {
    MAX_OPERATORS = 128,
    MAX_COLUMNS = 16,
    MAX_TEXT = 900, /* so that a join of two still fits */
    TRIES = 3,
};

/* A pipeline that opens, and the names of its columns. */
typedef struct stem {
    grown texts;
    char columns[MAX_COLUMNS][32];
    int column_count;
} stem;

static long uses[MAX_OPERATORS];

static void pack(const char *yaml, const char *path)
{
    fdl_pipeline *pipeline = test_pipeline("%s", yaml);
    fdl_error error;
    const fdl_pack_options options = {sizeof options, .shard_size = 3000};
    ck_assert_msg(fdl_pack(pipeline, path, &options, &error) == FDL_OK, "%s", error.message);
    fdl_pipeline_free(pipeline);
}

void put_files_to_grow_from(void)
{
    put_file("images/a/1.pgm", "P2 3 2 9 1 2 3 4 5 6\n");
    put_file("images/b/2.pgm", "P2 2 2 9 9 0 0 9\n");
    put_file("images/b/3.pgm", "P2 damaged");
    put_file(
        "table",
        "path,label,x\nimages/a/1.pgm,a,1\nimages/b/2.pgm,b,2\nlost,a,3\nimages/a/1.pgm,a,4\n");
    put_file("lines",
             "{\"tokens\": [1], \"boxes\": [[0.0, 1, 5, 9]]}\n{\"tokens\": [2, 3], \"boxes\": []}\n"
             "{\"tokens\": [4, 5, 6], \"boxes\": [[2.0, 2, 3, 3]]}\n");
    pack("[pictures: {count: 9, varied: true}, encode_image]", "dataset");
}

static const char *pick_column(const stem *self)
{
    return self->column_count > 0 ? self->columns[random_between(0, self->column_count - 1)] : "a";
}

static const char *pick_text(const stem *self, const fdl_param *param)
{
    static const char *const paths[] = {"images", "table", "lines", "dataset"};
    static const char *const words[] = {"a", "b", "image", "label", "1", "2K", "host"};
    if (strcmp(param->name, "path") == 0)
        return PICK(paths);
    return one_in(3) ? pick_column(self) : PICK(words);
}

/* The numbers of a list rise, as most lists want. */
static void add_value(fdl_text *text, const stem *self, const fdl_param *param, double *number)
{
    const double most = param->max > 0 ? param->max : INFINITY;
    int choices = 0;
    switch (param->type) {
    case FDL_PARAM_INT:
        *number = FDL_CLAMP(*number + (double)random_between(0, 6), param->min, most);
        ADD("%.0f", *number);
        break;
    case FDL_PARAM_FLOAT:
        *number = FDL_CLAMP(*number + (double)random_between(0, 10) / 10, param->min, most);
        ADD("%g", *number);
        break;
    case FDL_PARAM_CHOICE:
        while (param->choices[choices])
            choices++;
        ADD("%s", param->choices[random_between(0, choices - 1)]);
        break;
    case FDL_PARAM_BOOL:
        ADD("%s", one_in(2) ? "true" : "false");
        break;
    default:
        ADD("%s", param->type == FDL_PARAM_COLUMN ? pick_column(self) : pick_text(self, param));
    }
}

static void add_params(fdl_text *text, const stem *self, const fdl_param *params, int64_t rarity)
{
    for (const fdl_param *param = params; param && param->name; param++) {
        if (param->type == FDL_PARAM_INPUTS || (!param->required && !one_in(rarity)))
            continue;
        const int64_t count =
            param->named ? 2 : random_between(1, FDL_CLAMP(param->max_count, 1, 2));
        double number = 0;
        ADD("%s: %s", param->name, param->named ? "{" : count > 1 ? "[" : "");
        for (int64_t i = 0; i < count; i++) {
            ADD("%s%s", i > 0 ? ", " : "", !param->named ? "" : i > 0 ? "b: " : "a: ");
            add_value(text, self, param, &number);
        }
        ADD("%s, ", param->named ? "}" : count > 1 ? "]" : "");
    }
}

/* Makes `texts` the stem's, if they open. */
static bool adopt(stem *self, const grown *texts)
{
    const fdl_options options = {sizeof options, .workers = FDL_INLINE, .device = "host"};
    fdl_pipeline *pipeline = test_pipeline("[%s]", texts->text.chars);
    fdl_iterator *iterator = NULL;
    const bool opens = strlen(texts->text.chars) < MAX_TEXT &&
                       fdl_iterator_open(pipeline, &options, &iterator, NULL) == FDL_OK;
    fdl_pipeline_free(pipeline);
    if (!opens)
        return false;
    fdl_report *report = report_of(iterator);
    const fdl_operator_report *last = report->operators[report->operator_count - 1];
    self->texts = *texts;
    self->column_count = FDL_MIN(last->column_count, MAX_COLUMNS);
    for (int i = 0; i < self->column_count; i++)
        snprintf(self->columns[i], sizeof self->columns[i], "%s", last->columns[i]->name);
    fdl_report_free(report);
    fdl_iterator_close(iterator);
    return true;
}

static bool is_join(const fdl_descriptor *op)
{
    for (const fdl_param *param = op->params; param && param->name; param++) {
        if (param->type == FDL_PARAM_INPUTS)
            return true;
    }
    return false;
}

/* A join's second input is the first again, with whatever lets the two go together. */
static fdl_text extended(const char *stem_text, const fdl_descriptor *op, const char *params)
{
    fdl_text text;
    if (is_join(op))
        fdl_text_set(&text, "%s: {%sinputs: [[%s], [%s%s]]}", op->name, params, stem_text,
                     stem_text,
                     strcmp(op->name, "zip") == 0
                         ? ", select: {columns: index}, rename: {column: index, to: n}"
                         : "");
    else
        fdl_text_set(&text, "%s%s%s: {%s}", stem_text, stem_text[0] ? ", " : "", op->name, params);
    return text;
}

static bool try_operator(stem *self, const fdl_descriptor *op)
{
    fdl_text params = {""};
    add_params(&params, self, op->params, 3);
    fdl_text plain = params;
    add_params(&params, self, fdl_common_params(), 7);
    /* Stages that a cache kept apart would join in the oracle, and their settings clash. */
    const char *policy = strstr(params.chars, "on_error");
    if (policy)
        fdl_text_append(&plain, "%.*s, ", (int)strcspn(policy, ","), policy);
    grown texts = {extended(self->texts.text.chars, op, params.chars), self->texts.uncached};
    if (strcmp(op->name, "cache") != 0)
        texts.uncached = extended(self->texts.uncached.chars, op, plain.chars);
    else if (policy)
        return false;
    return adopt(self, &texts);
}

static bool try_any(stem *self, bool source)
{
    const fdl_descriptor *const *all = fdl_descriptors();
    int64_t count = 0, chosen = 0;
    while (all[count])
        count++;
    do
        chosen = random_between(0, count - 1);
    while ((all[chosen]->kind == FDL_SOURCE) != source);
    for (int i = 0; i < TRIES; i++) {
        if (try_operator(self, all[chosen]))
            return ++uses[chosen % MAX_OPERATORS];
    }
    return false;
}

/* Few of the registry's sources would give what its transforms need, such as decoded images. */
static void plant(stem *self)
{
    static const char *const starts[] = {
        "pictures: {count: 9, varied: true}",
        "pictures: {count: 7, stream: true}",
        "pictures: {count: 9}, batch: {size: 4}",
        "shards: {path: dataset}, shuffle, decode_image",
        "image_folder: {path: images, on_error: skip}, decode_image",
        "zip: {inputs: [[jsonl: {path: lines}], [pictures: {count: 3}]]}",
    };
    const int64_t kind = random_between(0, 3);
    fdl_text text = random_source(0, one_in(4) ? ", stream: true" : "");
    if (kind < 2)
        fdl_text_set(&text, "%s", PICK(starts));
    if (kind < 3)
        ck_assert_msg(adopt(self, &(grown){text, text}), "%s does not open", text.chars);
    while (kind == 3 && !try_any(self, true))
        continue;
}

grown grow_pipeline(void)
{
    stem self = {0};
    plant(&self);
    for (int64_t tries = random_between(3, 14); tries > 0; tries--)
        try_any(&self, false);
    return self.texts;
}

long times_grown(const char *name)
{
    for (int i = 0; fdl_descriptors()[i]; i++) {
        if (strcmp(fdl_descriptors()[i]->name, name) == 0)
            return uses[i % MAX_OPERATORS];
    }
    return 0;
}
