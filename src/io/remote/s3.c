#include "io/remote/s3.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/remote/aws_config.h"
#include "io/remote/url.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define HOST_CHARACTERS LOWER_CASE DIGITS "-"
#define BUCKET_CHARACTERS HOST_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"

enum {
    MAX_REGION_LENGTH = 63,
};

typedef struct bucket_region {
    struct bucket_region *next;
    char region[MAX_REGION_LENGTH + 1];
    char bucket[];
} bucket_region;

/* Entries are only added, at the front, so reading needs no lock. */
struct fdl_bucket_regions {
    _Atomic(bucket_region *) first;
};

/* A variable that was set from a file often ends with that file's line ending. */
const char *fdl_copy_variable(const char *name, fdl_arena *arena, bool *failed)
{
    const char *value = getenv(name);
    size_t length = value ? strcspn(value += strspn(value, " "), "\r\n") : 0;
    while (length > 0 && value[length - 1] == ' ')
        length--;
    const char *copy = length > 0 ? fdl_arena_copy(arena, value, length) : NULL;
    *failed |= length > 0 && !copy;
    return copy;
}

fdl_status fdl_s3_read(fdl_s3 *s3, fdl_arena *arena, fdl_error *error)
{
    bool failed = false;
    *s3 = (fdl_s3){
        .key = fdl_copy_variable("AWS_ACCESS_KEY_ID", arena, &failed),
        .secret = fdl_copy_variable("AWS_SECRET_ACCESS_KEY", arena, &failed),
        .token = fdl_copy_variable("AWS_SESSION_TOKEN", arena, &failed),
        .region = fdl_copy_variable("AWS_REGION", arena, &failed),
        .endpoint = fdl_copy_variable("AWS_ENDPOINT_URL_S3", arena, &failed),
        .certificates = fdl_copy_variable("AWS_CA_BUNDLE", arena, &failed),
        .learned = fdl_arena_zeroed(arena, 1, sizeof *s3->learned),
    };
    if (!s3->region)
        s3->region = fdl_copy_variable("AWS_DEFAULT_REGION", arena, &failed);
    if (!s3->endpoint)
        s3->endpoint = fdl_copy_variable("AWS_ENDPOINT_URL", arena, &failed);
    if (failed || !s3->learned)
        return fdl_fail_memory(error);
    return fdl_aws_config_find("addressing_style", arena, &s3->addressing_style, error);
}

void fdl_s3_free(fdl_s3 *s3)
{
    for (bucket_region *entry = s3->learned ? s3->learned->first : NULL, *next = NULL; entry;
         entry = next) {
        next = entry->next;
        free(entry);
    }
}

static bool has_style(const fdl_s3 *s3, const char *style)
{
    return strcmp(s3->addressing_style ? s3->addressing_style : "auto", style) == 0;
}

static fdl_status check_settings(const fdl_s3 *s3, fdl_error *error)
{
    if (!s3->key != !s3->secret)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
    if (s3->region && s3->region[strspn(s3->region, BUCKET_CHARACTERS)])
        return fdl_fail(error, FDL_ERROR_USAGE, "AWS_REGION is not the name of a region");
    if (!has_style(s3, "auto") && !has_style(s3, "path") && !has_style(s3, "virtual"))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "addressing_style in AWS's config file is not auto, path or virtual");
    char *address = NULL;
    const fdl_status status =
        s3->endpoint ? fdl_url_address(s3->endpoint, &address, error) : FDL_OK;
    free(address);
    if (status == FDL_ERROR_USAGE)
        return fdl_fail(error, status, "AWS_ENDPOINT_URL is not an http:// or https:// URL");
    return status;
}

/* libcurl 7 signs the path and the query as they stand, so they must be in the canonical form. */
fdl_status fdl_s3_target_parse(const fdl_s3 *s3, const char *url, const char *query,
                               fdl_s3_target *target, fdl_error *error)
{
    *target = (fdl_s3_target){0};
    const char *bucket = url + strlen("s3://");
    const size_t length = strspn(bucket, BUCKET_CHARACTERS);
    if (length == 0 || (bucket[length] && bucket[length] != '/'))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "write it as s3://BUCKET/KEY; keys and the server go in AWS_* variables");
    FDL_TRY(check_settings(s3, error));
    target->bucket = strndup(bucket, length);
    char *key = fdl_url_encode(bucket + length, "/");
    if (key && asprintf(&target->resource, "%s%s%s", key, query[0] ? "?" : "", query) < 0)
        target->resource = NULL;
    free(key);
    return target->bucket && target->resource ? FDL_OK : fdl_fail_memory(error);
}

void fdl_s3_target_free(fdl_s3_target *target)
{
    free(target->bucket);
    free(target->resource);
}

const char *fdl_s3_region(const fdl_s3 *s3, const char *bucket)
{
    for (const bucket_region *entry = s3->learned->first; entry; entry = entry->next) {
        if (strcmp(entry->bucket, bucket) == 0)
            return entry->region;
    }
    return s3->region;
}

fdl_status fdl_s3_learn_region(const fdl_s3 *s3, const char *bucket, const char *region,
                               fdl_error *error)
{
    const char *known = fdl_s3_region(s3, bucket);
    if (known && strcmp(known, region) == 0)
        return FDL_OK;
    bucket_region *entry = malloc(sizeof *entry + strlen(bucket) + 1);
    if (!entry)
        return fdl_fail_memory(error);
    snprintf(entry->region, sizeof entry->region, "%s", region);
    memcpy(entry->bucket, bucket, strlen(bucket) + 1);
    entry->next = s3->learned->first;
    while (!atomic_compare_exchange_weak(&s3->learned->first, &entry->next, entry))
        continue;
    return FDL_OK;
}

/* Returns the length of the AWS region that the text starts with, or 0. Amazon names them with two
 * or more words and a number, as in eu-west-3. */
static size_t amazon_region_length(const char *text)
{
    const char *at = text;
    int words = 0;
    for (size_t length = 0; (length = strspn(at, LOWER_CASE)) > 0 && at[length] == '-'; words++)
        at += length + 1;
    return words >= 2 && isdigit((unsigned char)*at) ? (size_t)(at - text) + strspn(at, DIGITS) : 0;
}

bool fdl_s3_is_region(const fdl_s3 *s3, const char *text)
{
    const size_t length =
        s3->endpoint ? strspn(text, BUCKET_CHARACTERS) : amazon_region_length(text);
    return length > 0 && length <= MAX_REGION_LENGTH && !text[length];
}

static fdl_text endpoint_in(const fdl_s3 *s3, const char *region)
{
    fdl_text endpoint;
    if (s3->endpoint)
        fdl_text_set(&endpoint, "%.*s",
                     (int)strlen(s3->endpoint) - (s3->endpoint[strlen(s3->endpoint) - 1] == '/'),
                     s3->endpoint);
    else if (region)
        fdl_text_set(&endpoint, "https://s3.%s.amazonaws.com%s", region,
                     strncmp(region, "cn-", 3) == 0 ? ".cn" : "");
    else
        fdl_text_set(&endpoint, "https://s3.amazonaws.com");
    return endpoint;
}

/* As in AWS's own tools, the bucket goes by default in the host name for Amazon, and in the path
 * for other servers. It stays in the path if its name has dots, which the certificate would not
 * cover, or if the server is an IP address, which has no subdomains. */
static bool has_bucket_in_host(const fdl_s3 *s3, const char *bucket, const char *host)
{
    const bool is_ip_address = *host == '[' || strchr(":/", host[strspn(host, DIGITS ".")]);
    return (has_style(s3, "virtual") || (has_style(s3, "auto") && !s3->endpoint)) &&
           !bucket[strspn(bucket, HOST_CHARACTERS)] && !is_ip_address;
}

char *fdl_s3_address(const fdl_s3 *s3, const fdl_s3_target *target, const char *region)
{
    const fdl_text endpoint = endpoint_in(s3, region);
    const char *host = strstr(endpoint.chars, "://") + strlen("://");
    char *address = NULL;
    const int length =
        has_bucket_in_host(s3, target->bucket, host)
            ? asprintf(&address, "%.*s%s.%s%s", (int)(host - endpoint.chars), endpoint.chars,
                       target->bucket, host, target->resource)
            : asprintf(&address, "%s/%s%s", endpoint.chars, target->bucket, target->resource);
    return length < 0 ? NULL : address;
}

/* If the text begins with `start`, moves past that and returns true. */
static bool skip_prefix(const char **text, const char *start)
{
    const bool found = strncmp(*text, start, strlen(start)) == 0;
    *text += found ? strlen(start) : 0;
    return found;
}

/* Other hosts below amazonaws.com, such as those of EC2, belong to Amazon's customers. */
static bool is_amazon_s3(const char *origin)
{
    if (!skip_prefix(&origin, "https://s3"))
        return false;
    skip_prefix(&origin, ".dualstack");
    if (!skip_prefix(&origin, "-external-1") && (*origin == '.' || *origin == '-') &&
        amazon_region_length(origin + 1) > 0)
        origin += 1 + amazon_region_length(origin + 1);
    return strcmp(origin, ".amazonaws.com:443") == 0 ||
           strcmp(origin, ".amazonaws.com.cn:443") == 0;
}

static bool is_same_store(const char *origin, const char *endpoint)
{
    return origin[0] &&
           (strcmp(origin, endpoint) == 0 || (is_amazon_s3(origin) && is_amazon_s3(endpoint)));
}

/* A server refuses a request that has two signatures, so a presigned address is not signed
 * again. */
bool fdl_s3_signs_for(const fdl_s3 *s3, const char *bucket, const char *address)
{
    if (strcasestr(address + fdl_url_length(address), "Signature="))
        return false;
    const fdl_text endpoint = fdl_url_origin(endpoint_in(s3, NULL).chars);
    fdl_text origin = fdl_url_origin(address);
    if (is_same_store(origin.chars, endpoint.chars))
        return true;
    char *scheme_end = strstr(origin.chars, "://");
    if (!scheme_end)
        return false;
    char *host = scheme_end + strlen("://");
    const char *rest = host;
    if (!skip_prefix(&rest, bucket) || !skip_prefix(&rest, "."))
        return false;
    memmove(host, rest, strlen(rest) + 1);
    return is_same_store(origin.chars, endpoint.chars);
}
