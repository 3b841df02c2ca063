#include <feedline/iterator.h>
#include <math.h>

#include "core/base.h"
#include "core/number.h"
#include "support/suite.h"

START_TEST(integers_are_read_as_people_type_them)
{
    static const struct {
        const char *text;
        int64_t number;
    } good[] = {{"0", 0},
                {"-7", -7},
                {"+7", 7},
                {"010", 10},
                {"1_000", 1000},
                {"224.0", 224},
                {"1e10", 10000000000},
                {"9223372036854775807", INT64_MAX}};
    static const char *const bad[] = {"",
                                      "1.5",
                                      "0x10",
                                      "1,000",
                                      "_1",
                                      "1__0",
                                      "1e",
                                      "nan",
                                      " 1",
                                      "1e300",
                                      "9223372036854775808"};
    int64_t number = 0;
    for (size_t i = 0; i < FDL_LENGTH(good); i++)
        ck_assert_msg(fdl_parse_int(good[i].text, &number) && number == good[i].number, "%s",
                      good[i].text);
    for (size_t i = 0; i < FDL_LENGTH(bad); i++)
        ck_assert_msg(!fdl_parse_int(bad[i], &number), "%s", bad[i]);
}
END_TEST

START_TEST(floats_survive_being_text)
{
    for (int i = 0; i < 1000; i++) {
        const double number =
            ldexp((double)random_between(-(1L << 50), 1L << 50) / 3, (int)random_between(-90, 90));
        double read = 0;
        ck_assert(fdl_parse_float(fdl_format_float(number).text, &read) && read == number);
    }
    ck_assert(strcmp(fdl_format_float(0.1).text, "0.1") == 0);
}
END_TEST

START_TEST(sizes_take_the_usual_units)
{
    static const struct {
        const char *text;
        size_t size;
    } good[] = {{"100", 100},        {"100B", 100},        {"4k", 4096},
                {"512M", 512 << 20}, {"512MB", 512 << 20}, {"512 MiB", 512 << 20},
                {"1.5G", 3U << 29},  {"2T", 2ULL << 40}};
    static const char *const bad[] = {"", "M", "0", "-1G", "1X", "1GG", "1,5G", "99999999T"};
    size_t size = 0;
    for (size_t i = 0; i < FDL_LENGTH(good); i++)
        ck_assert_msg(fdl_parse_size(good[i].text, &size, NULL) == FDL_OK && size == good[i].size,
                      "%s", good[i].text);
    for (size_t i = 0; i < FDL_LENGTH(bad); i++)
        ck_assert_msg(fdl_parse_size(bad[i], &size, NULL) == FDL_ERROR_USAGE, "%s", bad[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, integers_are_read_as_people_type_them);
    tcase_add_test(tests, floats_survive_being_text);
    tcase_add_test(tests, sizes_take_the_usual_units);
}
