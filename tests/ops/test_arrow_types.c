/* What each Arrow type becomes, wherever its arrays start and however the table is cut. */
#include <sys/stat.h>
#include <unistd.h>

#include <inttypes.h>

#include "core/base.h"
#include "core/tensor.h"
#include "core/text.h"
#include "support/arrow.h"
#include "support/files.h"

#define INTS(count, ...)                 \
    "i", count, 1,                       \
    {                                    \
        BUFFER(int32_t, -9, __VA_ARGS__) \
    }
#define OFFSETS(count, ...)             \
    count, 1,                           \
    {                                   \
        BUFFER(int32_t, 0, __VA_ARGS__) \
    }
#define STRINGS(format, count, text, ...)            \
    format, count, 1,                                \
    {                                                \
        BUFFER(int32_t, 0, __VA_ARGS__), CHARS(text) \
    }
#define NUMBERS(format, type, ...)       \
    {                                    \
        "x", format, 2, 1,               \
        {                                \
            BUFFER(type, 9, __VA_ARGS__) \
        }                                \
    }
#define ONE_TO_TWELVE                                       \
    {                                                       \
        "", INTS(12, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12) \
    }
#define TENSOR(json)                                                                            \
    {                                                                                           \
        "x", "+w:6", 1, 1, EXTENSION("arrow.fixed_shape_tensor", json), CHILDREN(ONE_TO_TWELVE) \
    }
#define ARRAY_2D(json)                                                            \
    {                                                                             \
        "x", "+l", OFFSETS(2, 0, 2, 3),                                           \
            EXTENSION("datasets.features.features.Array2DExtensionType", json),   \
            CHILDREN({"", "+l", OFFSETS(3, 0, 2, 4, 6), CHILDREN(ONE_TO_TWELVE)}) \
    }

typedef struct view {
    int32_t size;
    char text[4];
    int32_t buffer, offset;
} view;

/* Each table has one column. A bad sample shows as its message. */
static const struct {
    arrow_node column;
    const char *expected;
} cases[] = {
    {NUMBERS("c", int8_t, -128, 127), "x int8: -128|127"},
    {NUMBERS("C", uint8_t, 0, 255), "x uint8: 0|255"},
    {NUMBERS("s", int16_t, -300, 1), "x int16: -300|1"},
    {NUMBERS("S", uint16_t, 65535, 1), "x uint16: 65535|1"},
    {NUMBERS("i", int32_t, INT32_MIN, 1), "x int32: -2147483648|1"},
    {NUMBERS("I", uint32_t, UINT32_MAX, 1), "x uint32: 4294967295|1"},
    {NUMBERS("l", int64_t, -5, 1), "x int64: -5|1"},
    {NUMBERS("L", uint64_t, UINT64_MAX - 1, 1), "x uint64: 18446744073709551614|1"},
    {NUMBERS("e", uint16_t, 0x3c00, 0xc000), "x float16: 1|-2"},
    {NUMBERS("f", float, 0.5F, 2), "x float32: 0.5|2"},
    {NUMBERS("g", double, 0.25, 2), "x float64: 0.25|2"},
    {NUMBERS("tdD", int32_t, 1, 2), "x int32: 1|2"},
    {NUMBERS("tdm", int64_t, 1, 2), "x int64: 1|2"},
    {NUMBERS("ttm", int32_t, 1, 2), "x int32: 1|2"},
    {NUMBERS("ttn", int64_t, 1, 2), "x int64: 1|2"},
    {NUMBERS("tsu:Europe/Oslo", int64_t, 1, 2), "x int64: 1|2"},
    {NUMBERS("tDs", int64_t, 1, 2), "x int64: 1|2"},
    {{"x", "g", 2, 0, {BUFFER(double, 3, 4)}, .shift = 3}, "x float64: 3|4"},
    {{"x", "b", 4, 6, {BUFFER(uint8_t, 0x80, 0x02)}}, "x bool: 0|1|0|1"},
    {{"index", INTS(2, 7, 8)}, "table_index int32: 7|8"},

    {{"x", STRINGS("u", 3, "-abc", 1, 3, 3, 4), .shift = 1}, "x text: ab||c"},
    {{"x", STRINGS("z", 2, "-ab\0", 1, 3, 4)}, "x bytes: ab|"},
    {{"x", "U", 1, 1, {BUFFER(int64_t, 0, 1, 3), CHARS("abc")}}, "x text: bc"},
    {{"x", "w:2", 2, 1, {CHARS("--abcd")}}, "x bytes: ab|cd"},
    {{"x",
      "vu",
      3,
      1,
      {BUFFER(view, {0}, {2, "ab"}, {13, "long", 0, 1}, {13, "long", 1, 0}),
       CHARS("-longer string"), BUFFER(int64_t, 14)}},
     "x text: ab|longer string|column 'x', row 2: its offsets or indices are out of bounds"},
    {{"x",
      "c",
      4,
      1,
      {BUFFER(int8_t, 0, 1, 0, 2, 3)},
      .dictionary = &(arrow_node){"", STRINGS("u", 3, "nobe", 0, 2, 4, 4), .nulls = 1 << 3}},
     "x text: be|no|column 'x', row 2: it is null|"
     "column 'x', row 3: its offsets or indices are out of bounds"},

    {{"x", "+l", OFFSETS(3, 1, 3, 3, 4), CHILDREN(ONE_TO_TWELVE)},
     "x int32 [?]: [2] 2 3|[0]|[1] 4"},
    {{"x",
      "+L",
      1,
      0,
      {BUFFER(int64_t, 6, 9)},
      CHILDREN({"", "b", 9, 1, {BUFFER(uint8_t, 0x80, 2)}})},
     "x bool [?]: [3] 1 0 1"},
    {{"x", "+w:2", 1, 1, CHILDREN({"", "+w:2", 4, 1, CHILDREN(ONE_TO_TWELVE)})},
     "x int32 [2, 2]: [2, 2] 7 8 9 10"},
    {{"x", "+l", OFFSETS(3, 0, 2, 2, 4),
      CHILDREN({"", "+l", OFFSETS(4, 0, 2, 4, 5, 7), CHILDREN(ONE_TO_TWELVE)})},
     "x int32 [?, ?]: [2, 2] 1 2 3 4|[0, 0]|"
     "column 'x', row 2: it is ragged: a list has 2 items, not 1"},
    {{"x", "+l", OFFSETS(2, 0, 2, 3), CHILDREN({"", STRINGS("u", 3, "abcd", 0, 1, 3, 4)})},
     "x text [?]: [2] a bc|[1] d"},
    {{"x", "+l", OFFSETS(1, 0, 13), CHILDREN(ONE_TO_TWELVE)},
     "x int32 [?]: column 'x', row 0: its offsets or indices are out of bounds"},
    {TENSOR("{\"shape\": [2, 3]}"), "x int32 [2, 3]: [2, 3] 7 8 9 10 11 12"},
    {TENSOR("{\"shape\": [2, 1, 3], \"permutation\": [2, 0, 1]}"),
     "x int32 [3, 2, 1]: [3, 2, 1] 7 10 8 11 9 12"},
    {ARRAY_2D("[[null, 2], \"int32\"]"), "x int32 [?, 2]: [2, 2] 1 2 3 4|[1, 2] 5 6"},
    {ARRAY_2D("[[2, 2], \"int32\"]"),
     "x int32 [2, 2]: [2, 2] 1 2 3 4|"
     "column 'x', row 1: it lacks its declared shape: a list has 1 items, not 2"},

    {{"x", INTS(3, 1, 0, 3), .nulls = 1 << 2}, "x int32: 1|column 'x', row 1: it is null|3"},
    {{"x", "+l", OFFSETS(3, 0, 1, 1, 3), .nulls = 1 << 2,
      CHILDREN({"", INTS(3, 1, 2, 0), .nulls = 1 << 3})},
     "x int32 [?]: [1] 1|column 'x', row 1: it is null|column 'x', row 2: it holds a null"},
    {{"a", "+s", 2, 1, .nulls = 1 << 2,
      CHILDREN({"b", "+s", 3, 2, CHILDREN({"c", INTS(5, 1, 2, 3, 4, 5)})})},
     "a.b.c int32: 4|column 'a.b.c', row 1: it is null"},
    {{"image", "+s", 4, 0,
      CHILDREN({"bytes", STRINGS("z", 4, "inline", 0, 6, 6, 6, 6), .nulls = 7 << 2},
               {"path", STRINGS("u", 4, "xa.png/none/b.png", 0, 1, 6, 17, 17), .nulls = 1 << 4})},
     "image bytes: inline|from a file|"
     "column 'image', row 2: /none/b.png: cannot open the file: No such file or directory|"
     "column 'image', row 3: its bytes and its path are null"},
    {{"image", "+s", 1, 0, CHILDREN({"bytes", "n", 1}, {"path", STRINGS("u", 1, "a.png", 0, 5)})},
     "image bytes: from a file"},
};

static void describe_value(fdl_text *text, const fdl_tensor *value)
{
    if (value->ndim > 0)
        fdl_text_append(text, "%s",
                        strchr(fdl_type_text(value->dtype, value->ndim, value->shape).text, '['));
    for (int64_t i = 0; i < fdl_tensor_count(value); i++) {
        fdl_text_append(text, "%s", value->ndim > 0 ? " " : "");
        if (fdl_dtype_is_string(value->dtype))
            fdl_text_append(text, "%s", ((const fdl_string *)value->data)[i].data);
        else if (value->dtype == FDL_UINT64)
            fdl_text_append(text, "%" PRIu64, ((const uint64_t *)value->data)[i]);
        else
            fdl_text_append(text, "%.17g", fdl_tensor_number(value, i));
    }
}

static fdl_text describe(fdl_iterator *iterator, int64_t rows)
{
    fdl_batch *samples[8] = {0}, *batch = NULL;
    while (fdl_iterator_next(iterator, &batch, NULL) == FDL_OK)
        samples[(int)fdl_tensor_number(fdl_batch_column(batch, "index"), 0)] = batch;
    fdl_report *report = report_of(iterator);
    ck_assert_int_eq(report->samples + report->skipped, rows);
    const fdl_column *column = report->operators[0]->columns[0];
    fdl_text text;
    fdl_text_set(&text, "%s %s: ", column->name, fdl_column_type_text(column).text);
    for (int64_t row = 0, bad = 0; row < rows; row++) {
        fdl_text_append(&text, "%s", row > 0 ? "|" : "");
        if (samples[row])
            describe_value(&text, fdl_batch_column(samples[row], column->name));
        else
            fdl_text_append(&text, "%s", strstr(report->bad_samples[bad++]->message, "column"));
        fdl_batch_release(samples[row]);
    }
    fdl_report_free(report);
    return text;
}

START_TEST(a_type_is_read)
{
    enter_scratch_folder();
    put_file("a.png", "from a file");
    const arrow_node table = {"", "+s", cases[_i].column.length, CHILDREN(cases[_i].column)};
    for (int way = 0; way < 6; way++) {
        arrow_producer producer = {&table, .batch_rows = way / 2};
        fdl_pipeline *pipeline = arrow_pipeline(&producer, way % 2, NULL, NULL);
        fdl_pipeline_set(pipeline, "on_error", "skip");
        fdl_pipeline_set(pipeline, "outside", "true");
        fdl_iterator *iterator = open_pipeline(pipeline, (fdl_options){0});
        const fdl_text text = describe(iterator, table.length);
        fdl_iterator_close(iterator);
        ck_assert_str_eq(text.chars, cases[_i].expected);
        ck_assert_int_eq(producer.held, 0);
    }
}
END_TEST

START_TEST(a_path_stays_inside_the_root)
{
    enter_scratch_folder();
    put_file("secret", "hush");
    ck_assert(mkdir("root", 0700) == 0 && symlink("../secret", "root/link") == 0);
    const arrow_node paths[] = {{"path", STRINGS("u", 1, "../secret", 0, 9)},
                                {"path", STRINGS("u", 1, "link", 0, 4)}};
    static const char *const settings[][2] = {
        {"outside", "false"}, {"outside", "true"}, {"allow", "."}};
    for (int way = 0; way < 12; way++) {
        const arrow_node image = {"image", "+s", 1, 0,
                                  CHILDREN({"bytes", "n", 1}, paths[way / 2 % 2])};
        const arrow_node table = {"", "+s", 1, CHILDREN(image)};
        arrow_producer producer = {&table};
        fdl_pipeline *pipeline = arrow_pipeline(&producer, way % 2, NULL, NULL);
        fdl_pipeline_set(pipeline, "on_error", "skip");
        fdl_pipeline_set(pipeline, "root", "root");
        fdl_pipeline_set(pipeline, settings[way / 4][0], settings[way / 4][1]);
        fdl_iterator *iterator = open_pipeline(pipeline, (fdl_options){0});
        if (way >= 4) {
            const fdl_text text = describe(iterator, table.length);
            ck_assert_str_eq(text.chars, "image bytes: hush");
        } else {
            fdl_batch *batch = NULL;
            fdl_error error;
            ck_assert_int_eq(fdl_iterator_next(iterator, &batch, &error), FDL_ERROR_USAGE);
            ck_assert(strstr(error.message, "outside the root"));
        }
        fdl_iterator_close(iterator);
    }
}
END_TEST

#define LIST_OF(...)                             \
    {                                            \
        "x", "+w:1", 1, 0, CHILDREN(__VA_ARGS__) \
    }

/* In steps, since clang-tidy's time doubles with each brace. */
static const arrow_node two_deep[] = {LIST_OF(LIST_OF(ONE_TO_TWELVE)), {0}};
static const arrow_node four_deep[] = {LIST_OF({"x", "+w:1", 1, .children = two_deep}), {0}};
static const arrow_node six_deep[] = {LIST_OF({"x", "+w:1", 1, .children = four_deep}), {0}};

static const struct {
    arrow_node column;
    const char *message;
} unreadable[] = {
    {{"x", "d:10,2", 1}, "column 'x' has the type decimal (format 'd:10,2'), which cannot be read"},
    {{"x", "n", 1}, "column 'x' has the type null"},
    {{"x", "+m", 1}, "column 'x' has the type map"},
    {{"x", "?", 1}, "column 'x' has the type unknown (format '?')"},
    {{"x", "+s", 1, CHILDREN({"y", "tiM", 1})}, "column 'x.y' has the type interval"},
    {LIST_OF({"", "+s", 1}), "column 'x' has the type fixed-size list of struct"},
    {{"x", "+w:1", 1, .children = six_deep}, "column 'x' has more than 6 dimensions"},
    {TENSOR("{\"shape\": [2, 2]}"), "invalid parameters"},
    {TENSOR("{\"shape\": [2, 3], \"permutation\": [1, 1]}"), "invalid parameters"},
    {TENSOR("{"), "invalid parameters"},
    {ARRAY_2D("[[2, 2, 2], \"int32\"]"), "invalid parameters"},
};

START_TEST(an_unreadable_type_is_refused_and_can_be_left_out)
{
    const arrow_node table = {"", "+s", 1, CHILDREN(unreadable[_i].column, {"z", INTS(1, 5)})};
    arrow_producer producer = {&table};
    expect_failure(arrow_pipeline(&producer, true, NULL, NULL), FDL_ERROR_USAGE,
                   unreadable[_i].message);
    expect_failure(arrow_pipeline(&producer, false, NULL, NULL), FDL_ERROR_USAGE, "`columns`");
    fdl_iterator *iterator =
        open_pipeline(arrow_pipeline(&producer, true, "z", NULL), (fdl_options){0});
    const fdl_text text = describe(iterator, 1);
    fdl_iterator_close(iterator);
    ck_assert_str_eq(text.chars, "z int32: 5");
    ck_assert_int_eq(producer.held, 0);
}
END_TEST

#define CLASSES(names) "{\"_type\": \"ClassLabel\", \"names\": [" names "]}"
#define LABEL_FEATURE "\"label\": " CLASSES("\"cat\", \"dog\"")
#define TAGS_FEATURE "\"tags\": {\"_type\": \"List\", \"feature\": " CLASSES("\"a\"") "}"
#define BOX_FEATURE "\"box\": {\"feature\": {}, \"tags\": [" CLASSES("\"b\"") "]}"
#define FEATURES \
    "{\"info\": {\"features\": {" LABEL_FEATURE ", " TAGS_FEATURE ", " BOX_FEATURE "}}}"

START_TEST(class_labels_give_their_names)
{
    const arrow_node list = {"tags", "+l", OFFSETS(2, 0, 1, 2), CHILDREN(ONE_TO_TWELVE)};
    const arrow_node table = {
        "", "+s", 2, .metadata = {"huggingface", FEATURES},
        CHILDREN({"label", INTS(2, 1, -1)}, list, {"box", "+s", 2, CHILDREN(list)})};
    arrow_producer producer = {&table};
    fdl_iterator *iterator =
        open_pipeline(arrow_pipeline(&producer, true, NULL, NULL), (fdl_options){0});
    ck_assert_int_eq(fdl_iterator_column(iterator, "label")->class_count, 2);
    ck_assert_str_eq(fdl_iterator_column(iterator, "label")->classes[1], "dog");
    ck_assert_str_eq(fdl_iterator_column(iterator, "tags")->classes[0], "a");
    ck_assert_str_eq(fdl_iterator_column(iterator, "box.tags")->classes[0], "b");
    const fdl_text text = describe(iterator, 2);
    fdl_iterator_close(iterator);
    ck_assert_str_eq(text.chars, "label int32: 1|-1");
    expect_failure(arrow_pipeline(&producer, true, NULL, "[one_hot]"), FDL_ERROR_DATA,
                   "the label -1 is not from 0 to 1");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_path_stays_inside_the_root);
    tcase_add_loop_test(tests, a_type_is_read, 0, FDL_LENGTH(cases));
    tcase_add_loop_test(tests, an_unreadable_type_is_refused_and_can_be_left_out, 0,
                        FDL_LENGTH(unreadable));
    tcase_add_test(tests, class_labels_give_their_names);
}
