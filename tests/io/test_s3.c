/* The addresses of Amazon's S3, which no test may contact. These functions make no requests. */
#include <stdlib.h>

#include "core/base.h"
#include "io/remote/s3.h"
#include "support/suite.h"

static const struct {
    fdl_s3 settings;
    const char *url, *region, *address;
} addresses[] = {
    {{0}, "s3://b/a b", NULL, "https://b.s3.amazonaws.com/a%20b"},
    {{0}, "s3://b/k", "eu-west-3", "https://b.s3.eu-west-3.amazonaws.com/k"},
    {{0}, "s3://b/k", "cn-north-1", "https://b.s3.cn-north-1.amazonaws.com.cn/k"},
    {{0}, "s3://b.c/k", "eu-west-3", "https://s3.eu-west-3.amazonaws.com/b.c/k"},
    {{.addressing_style = "path"}, "s3://b/k", NULL, "https://s3.amazonaws.com/b/k"},
    {{.endpoint = "https://store.invalid/"}, "s3://b/k", "x", "https://store.invalid/b/k"},
    {{.endpoint = "https://9store.invalid:9/", .addressing_style = "virtual"},
     "s3://b/k",
     NULL,
     "https://b.9store.invalid:9/k"},
    {{.endpoint = "http://127.0.0.1", .addressing_style = "virtual"},
     "s3://b/k",
     NULL,
     "http://127.0.0.1/b/k"},
};

START_TEST(an_address_follows_the_region_and_the_addressing_style)
{
    const fdl_s3 *s3 = &addresses[_i].settings;
    fdl_s3_target target;
    ck_assert_int_eq(fdl_s3_target_parse(s3, addresses[_i].url, "", &target, NULL), FDL_OK);
    char *address = fdl_s3_address(s3, &target, addresses[_i].region);
    ck_assert_str_eq(address, addresses[_i].address);
    free(address);
    fdl_s3_target_free(&target);
}
END_TEST

static const struct {
    const char *address;
    bool is_signed;
} redirects[] = {
    {"https://b.s3.amazonaws.com/k", true},
    {"https://b.s3-eu-west-1.amazonaws.com/k", true},
    {"https://b.s3-external-1.amazonaws.com/k", true},
    {"https://B.S3.us-gov-west-1.amazonaws.com:443/k", true},
    {"https://s3.dualstack.eu-west-3.amazonaws.com/b/k", true},
    {"http://b.s3.amazonaws.com/k", false},
    {"https://b.s3.amazonaws.com:8443/k", false},
    {"https://other.s3.amazonaws.com/k", false},
    {"https://b.s3.amazonaws.com.invalid/k", false},
    {"https://b.s3.amazonaws.com@host.invalid/k", false},
    {"https://host.invalid/b.s3.amazonaws.com", false},
    {"https://b.s3.compute-1.amazonaws.com/k", false},
    {"https://b.execute-api.eu-west-3.amazonaws.com/k", false},
    {"https://b.s3.amazonaws.com/k?X-Amz-Signature=0", false},
    {"no address", false},
};

START_TEST(only_a_redirect_to_amazons_own_s3_is_signed)
{
    const char *address = redirects[_i].address;
    ck_assert_msg(fdl_s3_signs_for(&(fdl_s3){0}, "b", address) == redirects[_i].is_signed, "%s",
                  address);
    ck_assert(!fdl_s3_signs_for(&(fdl_s3){.endpoint = "https://store.invalid"}, "b", address));
}
END_TEST

START_TEST(a_region_from_a_server_cannot_name_another_host)
{
    ck_assert(fdl_s3_is_region(&(fdl_s3){0}, "ap-southeast-2"));
    const char *const others[] = {"", "compute-1", "eu-west-3.elb", "host.invalid/", "eu-west-3:1"};
    for (size_t i = 0; i < FDL_LENGTH(others); i++)
        ck_assert_msg(!fdl_s3_is_region(&(fdl_s3){0}, others[i]), "%s", others[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_address_follows_the_region_and_the_addressing_style, 0,
                        FDL_LENGTH(addresses));
    tcase_add_loop_test(tests, only_a_redirect_to_amazons_own_s3_is_signed, 0,
                        FDL_LENGTH(redirects));
    tcase_add_test(tests, a_region_from_a_server_cannot_name_another_host);
}
