#include "io/remote/s3_error.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The body may be cut off, so it is searched and not parsed. */
static fdl_text element_text(const char *body, const char *tag)
{
    fdl_text text = {""};
    const char *start = strstr(body, tag);
    const char *end = start ? strchr(start += strlen(tag), '<') : NULL;
    if (end)
        fdl_text_set(&text, "%.*s", (int)(end - start), start);
    return text;
}

fdl_s3_error fdl_s3_error_read(const fdl_s3 *store, long status, const char *body,
                               const char *region_header)
{
    fdl_s3_error s3_error = {status, element_text(body, "<Code>"), element_text(body, "<Region>")};
    if (s3_error.code.chars[strspn(s3_error.code.chars, LETTERS)])
        s3_error.code.chars[0] = '\0';
    if (region_header[0])
        fdl_text_set(&s3_error.region, "%s", region_header);
    if (!store || status < 300 || status > 400 || !fdl_s3_is_region(store, s3_error.region.chars))
        s3_error.region.chars[0] = '\0';
    return s3_error;
}

/* Each store has its own error code for this. */
static bool wants_bucket_in_host(const char *code)
{
    return strstr(code, "PathStyle") || strstr(code, "VirtualHost") ||
           strcmp(code, "SecondLevelDomainForbidden") == 0;
}

void fdl_s3_error_advise(const fdl_s3_error *s3_error, const fdl_object *object, fdl_error *error)
{
    const fdl_s3 *s3 = &object->client->s3;
    if (wants_bucket_in_host(s3_error->code.chars))
        fdl_error_append(error, "; it needs the bucket in the host name, which `aws configure set "
                                "s3.addressing_style virtual` selects");
    else if (s3_error->status == 301 && s3_error->region.chars[0] && s3->endpoint)
        fdl_error_append(error, "; AWS_ENDPOINT_URL must name the server of the region %s",
                         s3_error->region.chars);
    else if (s3_error->status == 403 && !s3->key)
        fdl_error_append(error, "; AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not set");
    else if (s3_error->status == 404 && !strpbrk(strrchr(object->address, '/'), ".?"))
        fdl_error_append(error, "; if it is a folder, end it with a /");
}
