#include "io/remote/s3.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/remote/url.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define BUCKET_CHARACTERS HOST_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"
#define SHA256_OF_NOTHING "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

/* A variable that was set from a file often ends with that file's line ending. */
const char *fdl_keep_variable(const char *name, fdl_arena *arena, bool *failed)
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
        .key = fdl_keep_variable("AWS_ACCESS_KEY_ID", arena, &failed),
        .secret = fdl_keep_variable("AWS_SECRET_ACCESS_KEY", arena, &failed),
        .token = fdl_keep_variable("AWS_SESSION_TOKEN", arena, &failed),
        .region = fdl_keep_variable("AWS_REGION", arena, &failed),
        .endpoint = fdl_keep_variable("AWS_ENDPOINT_URL_S3", arena, &failed),
        .certificates = fdl_keep_variable("AWS_CA_BUNDLE", arena, &failed),
    };
    if (!s3->region)
        s3->region = fdl_keep_variable("AWS_DEFAULT_REGION", arena, &failed);
    if (!s3->endpoint)
        s3->endpoint = fdl_keep_variable("AWS_ENDPOINT_URL", arena, &failed);
    return failed ? fdl_fail_memory(error) : FDL_OK;
}

static fdl_status check(const fdl_s3 *s3, const char *bucket, int length, fdl_error *error)
{
    if (length == 0 || (bucket[length] && bucket[length] != '/'))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "write it as s3://BUCKET/KEY; keys and the server go in AWS_* variables");
    if (!s3->key != !s3->secret)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
    if (s3->region && s3->region[strspn(s3->region, BUCKET_CHARACTERS)])
        return fdl_fail(error, FDL_ERROR_USAGE, "AWS_REGION is not the name of a region");
    char *address = NULL;
    const fdl_status status = s3->endpoint ? fdl_url_address(s3->endpoint, &address, NULL) : FDL_OK;
    free(address);
    if (status == FDL_ERROR_USAGE)
        return fdl_fail(error, status, "AWS_ENDPOINT_URL is not an http:// or https:// URL");
    return status == FDL_OK ? FDL_OK : fdl_fail_memory(error);
}

/* Amazon's certificates cover a bucket as a host only if its name has no dots. */
static fdl_text locate_bucket(const fdl_s3 *s3, const char *bucket, int length)
{
    fdl_text host, root;
    fdl_text_set(&host, "s3%s%s.amazonaws.com%s", s3->region ? "." : "",
                 s3->region ? s3->region : "",
                 s3->region && strncmp(s3->region, "cn-", 3) == 0 ? ".cn" : "");
    if (s3->endpoint)
        fdl_text_set(&root, "%s%s%.*s", s3->endpoint,
                     s3->endpoint[strlen(s3->endpoint) - 1] == '/' ? "" : "/", length, bucket);
    else if (strspn(bucket, HOST_CHARACTERS) == (size_t)length)
        fdl_text_set(&root, "https://%.*s.%s", length, bucket, host.chars);
    else
        fdl_text_set(&root, "https://%s/%.*s", host.chars, length, bucket);
    return root;
}

/* libcurl signs the path and the query as they stand, so they must be in the canonical form. */
fdl_status fdl_s3_address(const fdl_s3 *s3, const char *url, const char *query, char **address,
                          fdl_error *error)
{
    *address = NULL;
    const char *bucket = url + strlen("s3://");
    const int length = (int)strspn(bucket, BUCKET_CHARACTERS);
    FDL_TRY(check(s3, bucket, length, error));
    char *key = fdl_url_encode(bucket + length, "/");
    if (key && asprintf(address, "%s%s%s%s", locate_bucket(s3, bucket, length).chars, key,
                        query[0] ? "?" : "", query) < 0)
        *address = NULL;
    free(key);
    return *address ? FDL_OK : fdl_fail_memory(error);
}

bool fdl_add_header(struct curl_slist **headers, const char *name, const char *value)
{
    char *line = NULL;
    if (asprintf(&line, "%s: %s", name, value) < 0)
        return false;
    struct curl_slist *longer = curl_slist_append(*headers, line);
    free(line);
    *headers = longer ? longer : *headers;
    return longer != NULL;
}

/* S3 demands the payload's hash as a header, which libcurl 7 does not add. */
bool fdl_s3_sign(const fdl_s3 *s3, CURL *handle, struct curl_slist **headers)
{
    if (!s3->key)
        return true;
    fdl_text scope;
    fdl_text_set(&scope, "aws:amz:%s:s3", s3->region ? s3->region : "us-east-1");
    return !curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, scope.chars) &&
           !curl_easy_setopt(handle, CURLOPT_USERNAME, s3->key) &&
           !curl_easy_setopt(handle, CURLOPT_PASSWORD, s3->secret) &&
           fdl_add_header(headers, "x-amz-content-sha256", SHA256_OF_NOTHING) &&
           (!s3->token || fdl_add_header(headers, "x-amz-security-token", s3->token));
}
