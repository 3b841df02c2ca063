/* Runs one file's tests, each in its own process, and reports them in the TAP format. */
#include "support/suite.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Check knows no skips, so one travels as a failure whose message starts with this. */
#define SKIP "# SKIP "

void skip_test(const char *reason)
{
    ck_abort_msg(SKIP "%s", reason);
    abort();
}

const char *shared_data(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/../shared/data/%s", SOURCE_ROOT, name);
    if (access(path, R_OK) != 0)
        skip_test("../shared/data is missing");
    return path;
}

long number_from(const char *variable, long otherwise)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : otherwise;
}

static unsigned short state[3] = {1, 2, 3};

void seed_random(long seed)
{
    memcpy(state, &(uint64_t){(uint64_t)seed * UINT64_C(0x9e3779b97f4a7c15) >> 16}, sizeof state);
}

int64_t random_between(int64_t low, int64_t high)
{
    return low + (int64_t)(erand48(state) * ((double)(high - low) + 1));
}

bool one_in(int64_t chances)
{
    return random_between(1, chances) == 1;
}

static int report(TestResult *result, int number)
{
    const char *name = strrchr(tr_lfile(result) ? tr_lfile(result) : "/", '/');
    const int passed = tr_rtype(result) == CK_PASS;
    const int skipped = !passed && strncmp(tr_msg(result), SKIP, strlen(SKIP)) == 0;
    printf("%s %d - %s:%d %s\n", passed || skipped ? "ok" : "not ok", number, name ? name + 1 : "",
           tr_lno(result), passed ? "" : tr_msg(result));
    return passed || skipped;
}

int main(void)
{
    TCase *tests = tcase_create("tests");
    tcase_set_timeout(tests, 240); /* only ends a hang; sanitizers slow a test many times over */
    add_tests(tests);
    Suite *suite = suite_create("feedline");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_SILENT);

    const int count = srunner_ntests_run(runner);
    TestResult **results = srunner_results(runner);
    int good = 0;
    printf("1..%d\n", count);
    for (int i = 0; i < count; i++)
        good += report(results[i], i + 1);
    free(results);
    srunner_free(runner);
    return good == count ? EXIT_SUCCESS : EXIT_FAILURE;
}
