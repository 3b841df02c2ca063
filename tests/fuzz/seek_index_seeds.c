/* Writes first inputs into the current folder. */
#include <stdio.h>

#include "image/seekable.h"
#include "support/files.h"
#include "support/suite.h"

START_TEST(seeds_are_written)
{
    for (int i = 0; i < 200; i++) {
        char name[32];
        snprintf(name, sizeof name, "./seed-%d", i);
        const fdl_bytes seed = join(random_jpeg(48), LITERAL("\1\2\x7f\x7f\x20\1\0\x09\1\2\xf0\1"));
        put_bytes(name, seed.data, seed.size);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, seeds_are_written);
}
