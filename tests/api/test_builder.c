#include "support/operators.h"

START_TEST(calls_and_yaml_build_the_same_pipeline)
{
    fdl_pipeline *parsed =
        test_pipeline("[pictures: {count: 9}, random_flip: {p: 0.3},"
                      " resize: {size: [5, 7]}, normalize: {mean: [0.1, 0.2, 0.3]}]");
    fdl_pipeline *built = test_pipeline("[pictures]");
    fdl_pipeline_set_int(built, "count", 9);
    fdl_pipeline_add(built, "random_flip");
    fdl_pipeline_set_float(built, "p", 0.3);
    fdl_pipeline_add(built, "resize");
    fdl_pipeline_set_list(built, "size", (const char *[]){"5", "7"}, 2);
    fdl_pipeline_add(built, "normalize");
    fdl_pipeline_set(built, "mean", "0.1, 0.2,0.3");

    const transcript wanted = run_pipeline(parsed, (fdl_options){0});
    ck_assert_int_eq(wanted.samples, 9);
    ck_assert_uint_eq(run_pipeline(built, (fdl_options){0}).digest, wanted.digest);
    fdl_pipeline_free(parsed);
    fdl_pipeline_free(built);
}
END_TEST

START_TEST(the_first_error_sticks_until_open)
{
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_set_int(pipeline, "count", 3);
    fdl_pipeline_add(pipeline, NULL);
    fdl_pipeline_parse(pipeline, "[range: {count: 3}]");
    expect_failure(pipeline, FDL_ERROR_USAGE, "'count' is set before any operator");

    pipeline = pipeline_of("[image_folder: {path: $data}]");
    fdl_pipeline_define(pipeline, "data", NULL);
    expect_failure(pipeline, FDL_ERROR_USAGE, "NULL was given for data");

    fdl_pipeline_add(NULL, "range");
    expect_failure(NULL, FDL_ERROR_SYSTEM, "out of memory");
    expect_failure(fdl_pipeline_new(), FDL_ERROR_USAGE, "no operators");
}
END_TEST

START_TEST(a_default_counts_unless_the_caller_gives_a_value)
{
    fdl_pipeline *pipeline = pipeline_of("[variables: {n: 3, m: 9}, range: {count: $n}]");
    const char *name = NULL, *value = NULL;
    ck_assert(fdl_pipeline_default(pipeline, 0, &name, &value));
    ck_assert_str_eq(name, "n");
    ck_assert_str_eq(value, "3");
    ck_assert(!fdl_pipeline_default(pipeline, 1, &name, &value));
    ck_assert_int_eq(run_pipeline(pipeline, (fdl_options){0}).samples, 3);

    fdl_pipeline_define(pipeline, "n", "5");
    fdl_pipeline_parse(pipeline, "[variables: {n: 4}, take: {count: $n}]");
    ck_assert(!fdl_pipeline_default(pipeline, 0, &name, &value));
    ck_assert_int_eq(run_pipeline(pipeline, (fdl_options){0}).samples, 5);

    fdl_pipeline_parse(pipeline, "[skip: {count: $a}, take: {count: $b}]");
    ck_assert_int_eq(fdl_pipeline_check_variables(pipeline, NULL), FDL_ERROR_USAGE);
    expect_failure(pipeline, FDL_ERROR_USAGE, "the variables 'a', 'b' have no value");
}
END_TEST

START_TEST(text_from_c_is_never_a_variable)
{
    fdl_pipeline *pipeline = pipeline_of("[image_folder]");
    fdl_pipeline_set(pipeline, "path", "$data: [x]");
    expect_failure(pipeline, FDL_ERROR_DATA, "$data: [x]: cannot open the folder");
}
END_TEST

START_TEST(options_may_be_of_an_older_or_newer_size)
{
    struct {
        fdl_options known;
        int64_t newer;
    } options = {{.size = offsetof(fdl_options, epochs), .epochs = 3}};
    fdl_pipeline *pipeline = pipeline_of("[range: {count: 2}]");
    ck_assert_int_eq(run_pipeline(pipeline, options.known).samples, 2);

    fdl_iterator *iterator = NULL;
    options.known.size = sizeof options;
    ck_assert_int_eq(fdl_iterator_open(pipeline, &options.known, &iterator, NULL), FDL_OK);
    ck_assert_int_eq(drain(iterator).samples, 6);
    fdl_iterator_close(iterator);
    options.newer = 1;
    ck_assert_int_eq(fdl_iterator_open(pipeline, &options.known, &iterator, NULL), FDL_ERROR_USAGE);
    ck_assert_ptr_null(iterator);
    fdl_pipeline_free(pipeline);
}
END_TEST

static void expect_arrays_refused(fdl_array first, fdl_array second, const char *text)
{
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_add_arrays(pipeline, 1, (fdl_array[]){first, second}, 2);
    expect_failure(pipeline, FDL_ERROR_USAGE, text);
}

START_TEST(wrong_arrays_are_refused)
{
    const fdl_array good = {{"x", FDL_UINT8}, "x"};
    expect_arrays_refused(good, good, "two arrays are named 'x'");
    expect_arrays_refused(good, (fdl_array){{"index", FDL_UINT8}, "x"}, "another name");
    expect_arrays_refused(good, (fdl_array){{"y", FDL_UINT8}}, "needs data");
    expect_arrays_refused(good, (fdl_array){{"y", FDL_UINT8, 1, {FDL_VARIES}}, "x"}, "fixed shape");
    expect_arrays_refused(good, (fdl_array){{"y", FDL_UINT8, 7}, "x"}, "7 dimensions");
    expect_arrays_refused(good, (fdl_array){{"y", FDL_UINT8, 2, {1L << 40, 1L << 40}}, "x"},
                          "cannot be");
    expect_arrays_refused(good, (fdl_array){{NULL}, "x"}, "no name");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, calls_and_yaml_build_the_same_pipeline);
    tcase_add_test(tests, the_first_error_sticks_until_open);
    tcase_add_test(tests, a_default_counts_unless_the_caller_gives_a_value);
    tcase_add_test(tests, text_from_c_is_never_a_variable);
    tcase_add_test(tests, options_may_be_of_an_older_or_newer_size);
    tcase_add_test(tests, wrong_arrays_are_refused);
}
