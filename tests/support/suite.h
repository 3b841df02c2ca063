/* What every test program shares. Each has one file of tests, which defines add_tests(). */
#ifndef FDL_TESTS_SUITE_H
#define FDL_TESTS_SUITE_H

#include <check.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

void add_tests(TCase *tests);

/* Ends the running test, and reports it as skipped. */
_Noreturn void skip_test(const char *reason);

/* The path of `name` in the public test data, valid until the next call. Skips without the data. */
const char *shared_data(const char *name);

/* The number in an environment variable, if that is set. */
long number_from(const char *variable, long otherwise);

/* From `low` to `high`, both included. Every test sees the same sequence. */
int64_t random_between(int64_t low, int64_t high);

bool one_in(int64_t chances);

/* Starts another sequence. */
void seed_random(long seed);

#endif
