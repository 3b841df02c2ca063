/* The registry, the prepared kernels and the stored binaries. */
#include <glob.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base.h"
#include "core/error.h"
#include "device/kernel.h"
#include "device/prepared.h"
#include "support/device.h"
#include "support/files.h"
#include "support/run.h"

static const char source[] =
    "#ifndef values_1\n#define values_1 0\n#endif\n#ifndef BONUS\n#define BONUS 0\n#endif\n"
    "kernel void fill(global values_TYPE *values, int add) { values[0] = factor * 10 + add + "
    "values_1 + BONUS; }\n"
    "kernel void twice(global values_TYPE *values, int add) { values[0] *= 2; }\n";

#define PARAMS(dtype)                                                                        \
    (const fdl_kernel_param[])                                                               \
    {                                                                                        \
        {"values", FDL_KERNEL_WORKSPACE, dtype}, {"factor", FDL_KERNEL_CONSTANT, FDL_INT32}, \
            {"add", FDL_KERNEL_SCALAR, FDL_INT32},                                           \
        {                                                                                    \
            0                                                                                \
        }                                                                                    \
    }

static const fdl_kernel variants[] = {
    {"fill", source, PARAMS(FDL_INT32)},
    {"fill", source, PARAMS(FDL_FLOAT32)},
    {"twice", source, PARAMS(FDL_INT32)},
    {"twice", source, PARAMS(FDL_FLOAT32)},
    {"broken", "kernel void broken() { nonsense; }", (const fdl_kernel_param[]){{0}}},
    {0},
};

static fdl_context *context;
static cl_command_queue queue;
static cl_mem buffer;

static void open_device(void)
{
    context = open_test_context();
    ck_assert_int_eq(fdl_context_queue(context, &queue, NULL), FDL_OK);
    buffer = clCreateBuffer(context->handle, CL_MEM_READ_WRITE, 4, NULL, NULL);
}

static void close_device(void)
{
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    fdl_context_release(context);
}

/* Our binaries go to a new folder, while the driver keeps its own where they were. */
static void open_with_no_binaries(void)
{
    test_device();
    enter_scratch_folder();
    char folder[512];
    setenv("XDG_CACHE_HOME", getcwd(folder, sizeof folder), 1);
    open_device();
}

static fdl_status launch(const char *name, const fdl_binding *bindings, const char *attributes,
                         fdl_error *error)
{
    return fdl_kernel_launch_from(
        variants, context, &(fdl_launch){name, bindings, attributes, {1}, {1}, queue}, error);
}

static double run(const char *name, fdl_binding values, int factor, int add, const char *attributes)
{
    values.name = "values";
    values.buffer = buffer;
    fdl_error error;
    if (launch(name, (fdl_binding[]){{"add", add}, values, {"factor", factor}, {0}}, attributes,
               &error) != FDL_OK)
        ck_abort_msg("%s", error.message);
    int32_t result = 0;
    ck_assert_int_eq(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &result, 0, NULL, NULL), 0);
    return fdl_tensor_number(&(fdl_tensor){&result, values.dtype}, 0);
}

static const fdl_binding ints = {.dtype = FDL_INT32};

START_TEST(a_signature_compiles_once)
{
    open_with_no_binaries();
    ck_assert(run("fill", ints, 1, 2, NULL) == 12 && run("fill", ints, 1, 3, NULL) == 13);
    ck_assert(run("twice", ints, 1, 0, NULL) == 26);
    ck_assert(run("fill", (fdl_binding){.dtype = FDL_INT32, 2, {7, FDL_VARIES}}, 1, 0, NULL) == 10);
    ck_assert_int_eq(fdl_prepared_count(context->prepared).compiled, 1);
    ck_assert_int_eq(fdl_prepared_count(context->prepared).hits, 2);

    ck_assert(run("fill", ints, 2, 0, NULL) == 20);
    ck_assert(run("fill", (fdl_binding){.dtype = FDL_FLOAT32}, 1, 0, NULL) == 10);
    ck_assert(run("fill", (fdl_binding){.dtype = FDL_INT32, 2, {7, 5}}, 1, 0, NULL) == 15);
    ck_assert(run("fill", ints, 1, 0, (char[]){"-DBONUS=7"}) == 17);
    ck_assert(run("fill", ints, 1, 1, (char[]){"-DBONUS=7"}) == 18);
    ck_assert_int_eq(fdl_prepared_count(context->prepared).compiled, 5);
    close_device();
}
END_TEST

START_TEST(a_stored_binary_is_used_unless_it_is_damaged)
{
    open_with_no_binaries();
    for (int round = 0; round < 4; round++) {
        ck_assert(run("fill", ints, 1, 2, NULL) == 12);
        ck_assert_int_eq(fdl_prepared_count(context->prepared).loaded, round % 2);
        glob_t stored;
        ck_assert(glob("feedline/kernels/*", 0, NULL, &stored) == 0 && stored.gl_pathc == 1);
        if (round == 1)
            ck_assert_int_eq(truncate(stored.gl_pathv[0], 100), 0);
        globfree(&stored);
        close_device();
        open_device();
    }
    close_device();
}
END_TEST

/* Variants at other addresses are other signatures, and share the one program. */
START_TEST(only_so_many_are_held)
{
    static fdl_kernel copies[FDL_MAX_PREPARED + 9][3];
    open_device();
    for (size_t i = 0; i < FDL_LENGTH(copies); i++) {
        memcpy(copies[i], variants, 2 * sizeof variants[0]);
        const fdl_binding bindings[] = {
            {"values", .buffer = buffer, FDL_INT32}, {"factor", 1}, {"add"}, {0}};
        ck_assert(fdl_kernel_launch_from(copies[i], context,
                                         &(fdl_launch){"fill", bindings, NULL, {1}, {1}, queue},
                                         NULL) == FDL_OK);
        ck_assert(run("fill", ints, 1, 2, NULL) == 12);
    }
    ck_assert_int_eq(fdl_prepared_count(context->prepared).held, FDL_MAX_PREPARED);
    ck_assert_int_eq(fdl_prepared_count(context->prepared).hits, FDL_LENGTH(copies) - 1);
    close_device();
}
END_TEST

START_TEST(a_mismatch_names_the_argument)
{
    open_device();
    const fdl_binding values = {"values", .buffer = buffer, FDL_INT32}, factor = {"factor"};
    const struct {
        const char *kernel;
        fdl_binding bindings[5];
        const char *message;
    } cases[] = {
        {"fill", {values, factor}, "kernel fill: it needs 'add'"},
        {"fill", {values, factor, {"ad"}}, "no argument 'ad'; did you mean 'add'?"},
        {"fill", {values, factor, factor}, "'factor' is given twice"},
        {"fill", {{"values"}, factor, {"add"}}, "'values' takes a buffer"},
        {"fill", {values, factor, {"add", .buffer = buffer}}, "'add' takes a number"},
        {"fill", {values, factor, {"add", 1L << 40}}, "'add' is int32"},
        {"fill",
         {{"values", .buffer = buffer, FDL_INT8}, factor, {"add"}},
         "'values' is int8, which no variant takes"},
        {"fil", {{0}}, "no such kernel"},
        {"broken", {{0}}, "nonsense"},
    };
    for (size_t i = 0; i < FDL_LENGTH(cases); i++) {
        fdl_error error;
        ck_assert_int_ne(launch(cases[i].kernel, cases[i].bindings, NULL, &error), FDL_OK);
        assert_contains(error.message, cases[i].message);
    }
    close_device();
}
END_TEST

START_TEST(a_forked_child_is_kept_from_the_parents_driver)
{
    open_device();
    const pid_t child = fork();
    if (child == 0) {
        fdl_context *own = NULL;
        _exit(fdl_context_open("opencl", NULL, &own, NULL) == FDL_ERROR_USAGE &&
                      fdl_context_open("auto", NULL, &own, NULL) == FDL_OK && !own
                  ? 0
                  : 1);
    }
    int status = -1;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    close_device();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_signature_compiles_once);
    tcase_add_test(tests, a_stored_binary_is_used_unless_it_is_damaged);
    tcase_add_test(tests, only_so_many_are_held);
    tcase_add_test(tests, a_mismatch_names_the_argument);
    tcase_add_test(tests, a_forked_child_is_kept_from_the_parents_driver);
}
