#include "io/remote/listing.h"

#include <expat.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/path_name.h"
#include "io/remote/libcurl.h"
#include "io/remote/object.h"
#include "io/remote/url.h"

/* clang-format off */
#define LIBEXPAT_FUNCTIONS(F) \
    F(XML_GetErrorCode) F(XML_Parse) F(XML_ParserCreate) F(XML_ParserFree) \
    F(XML_SetCharacterDataHandler) F(XML_SetElementHandler) F(XML_SetUserData)
/* clang-format on */
FDL_LIBRARY(fdl_libexpat, FDL_LIBEXPAT_FILE, LIBEXPAT_FUNCTIONS);

enum {
    MAX_PAGE_SIZE = 64 << 20,
};

typedef struct listing {
    const char *const *endings;
    fdl_text bucket;  /* as a URL */
    fdl_text pattern; /* for keys, so without the bucket */
    bool is_folder;
    fdl_names found;

    /* The state of the page that is being parsed. */
    fdl_blob element;
    fdl_text next_page;
    fdl_names keys; /* not yet decoded, since <EncodingType> may come after them */
    bool is_listing, is_truncated, is_encoded, failed;
} listing;

/* Shortens a key to as many path components as the pattern has. Returns false if that leaves the
 * name of a folder. */
static bool cut_to_depth(const char *pattern, char *key)
{
    for (; (pattern = strchr(pattern, '/')) && strchr(key, '/'); pattern++)
        key = strchr(key, '/') + 1;
    char *slash = strchr(key, '/');
    if (slash)
        *slash = '\0';
    return !slash;
}

static void add_if_matching(listing *self, char *key)
{
    const bool is_file = cut_to_depth(self->pattern.chars, key);
    const char *name = fdl_path_name(key);
    if (!name[0] || (self->endings && !is_file) ||
        fnmatch(self->pattern.chars, key, FNM_PATHNAME | FNM_PERIOD) != 0 ||
        (self->is_folder &&
         (fdl_name_is_ignored(name) || !fdl_path_has_ending(name, self->endings))))
        return;
    const fdl_names *found = &self->found;
    const size_t start = strlen(self->bucket.chars) + 1;
    if (found->count == 0 || strcmp(fdl_names_at(found, found->count - 1) + start, key) != 0)
        self->failed |= !fdl_names_add(&self->found, self->bucket.chars, key);
}

/* S3 encodes a key as an HTML form does, with `+` for a space. */
static fdl_status decode_and_add_key(listing *self, const char *written, fdl_error *error)
{
    char *key = strdup(written);
    if (!key)
        return fdl_fail_memory(error);
    for (char *plus = key; self->is_encoded && (plus = strchr(plus, '+'));)
        *plus = ' ';
    int size = 0;
    char *decoded = self->is_encoded ? fdl_libcurl.curl_easy_unescape(NULL, key, 0, &size) : NULL;
    const bool has_zero = decoded && strlen(decoded) != (size_t)size;
    self->failed |= self->is_encoded && !decoded;
    if (!self->failed && !has_zero)
        add_if_matching(self, decoded ? decoded : key);
    fdl_libcurl.curl_free(decoded);
    free(key);
    if (has_zero)
        return fdl_fail(error, FDL_ERROR_DATA, "the key %.200s has a zero byte", written);
    return self->failed ? fdl_fail_memory(error) : FDL_OK;
}

static void begin_element(void *context, const char *name, const char **attributes)
{
    listing *self = context;
    self->is_listing |= strcmp(name, "ListBucketResult") == 0;
    self->element.size = 0;
}

static void add_text(void *context, const char *text, int size)
{
    listing *self = context;
    self->failed |= fdl_blob_append(&self->element, text, (size_t)size, NULL) != FDL_OK;
}

static void end_element(void *context, const char *name)
{
    listing *self = context;
    add_text(self, "", 1);
    if (self->failed)
        return;
    const char *text = self->element.data;
    if (strcmp(name, "Key") == 0)
        self->failed = !fdl_names_add(&self->keys, NULL, text);
    else if (strcmp(name, "NextContinuationToken") == 0)
        fdl_text_set(&self->next_page, "%s", text);
    else if (strcmp(name, "IsTruncated") == 0)
        self->is_truncated = strcmp(text, "true") == 0;
    else if (strcmp(name, "EncodingType") == 0)
        self->is_encoded = strcmp(text, "url") == 0;
}

static fdl_status parse_page(listing *self, const fdl_blob *page, fdl_error *error)
{
    XML_Parser parser = fdl_libexpat.XML_ParserCreate(NULL);
    if (!parser)
        return fdl_fail_memory(error);
    const fdl_text this_page = self->next_page;
    self->next_page.chars[0] = '\0';
    self->is_listing = self->is_truncated = self->is_encoded = false;
    fdl_libexpat.XML_SetUserData(parser, self);
    fdl_libexpat.XML_SetElementHandler(parser, begin_element, end_element);
    fdl_libexpat.XML_SetCharacterDataHandler(parser, add_text);
    const bool parsed =
        fdl_libexpat.XML_Parse(parser, page->data, (int)page->size, true) == XML_STATUS_OK;
    self->failed |= fdl_libexpat.XML_GetErrorCode(parser) == XML_ERROR_NO_MEMORY;
    fdl_libexpat.XML_ParserFree(parser);
    if (self->failed)
        return fdl_fail_memory(error);
    if (!parsed || !self->is_listing ||
        (this_page.chars[0] && strcmp(this_page.chars, self->next_page.chars) == 0))
        return fdl_fail(error, FDL_ERROR_SYSTEM, "the server's reply is not a list of objects");
    if (self->is_truncated && !self->next_page.chars[0])
        return fdl_fail(error, FDL_ERROR_SYSTEM,
                        "the server gives only a part of the list, since it lacks ListObjectsV2; "
                        "name the files, as in train-{000..127}.tar");
    for (int64_t i = 0; i < self->keys.count; i++)
        FDL_TRY(decode_and_add_key(self, fdl_names_at(&self->keys, i), error));
    if (self->found.count > FDL_MAX_PATHS)
        return fdl_fail(error, FDL_ERROR_USAGE, "it stands for more than %d files, the limit",
                        FDL_MAX_PATHS);
    return FDL_OK;
}

/* If only one folder's files can match, the query asks the server to leave out the files in
 * subfolders, which may be millions. It also asks for URL-encoded keys, because XML cannot hold
 * every character. Returns NULL when out of memory. */
static char *make_query(const listing *self)
{
    fdl_text start = self->pattern;
    char *wildcard = start.chars + strcspn(start.chars, "*?[\\");
    const bool is_flat = self->endings && !strchr(wildcard, '/');
    *wildcard = '\0';
    char *prefix = fdl_url_encode(start.chars, ""),
         *token = fdl_url_encode(self->next_page.chars, "");
    char *query = NULL;
    if (prefix && token &&
        asprintf(&query, "%s%s%s%sencoding-type=url&list-type=2&prefix=%s",
                 token[0] ? "continuation-token=" : "", token, token[0] ? "&" : "",
                 is_flat ? "delimiter=%2F&" : "", prefix) < 0)
        query = NULL;
    free(prefix);
    free(token);
    return query;
}

static fdl_status read_page(listing *self, fdl_client *client, fdl_error *error)
{
    char *query = make_query(self);
    if (!query)
        return fdl_fail_memory(error);
    fdl_object *reply = NULL;
    fdl_blob page = {0};
    fdl_status status = fdl_object_new_query(client, self->bucket.chars, query, &reply, error);
    if (status == FDL_OK)
        status = fdl_object_load(reply, MAX_PAGE_SIZE, &page, error);
    if (status == FDL_OK)
        status = parse_page(self, &page, error);
    fdl_names_free(&self->keys);
    fdl_blob_free(&page);
    fdl_object_free(reply);
    free(query);
    return status;
}

/* Some servers list keys out of order. */
static fdl_status append_sorted(fdl_names *found, fdl_names *urls, fdl_error *error)
{
    if (found->count == 0)
        return fdl_fail(error, FDL_ERROR_DATA, "nothing in the bucket matches it");
    fdl_names_sort(found, 0);
    for (int64_t i = 0; i < found->count; i++) {
        const char *url = fdl_names_at(found, i);
        if ((i == 0 || strcmp(url, fdl_names_at(found, i - 1)) != 0) &&
            !fdl_names_add(urls, NULL, url))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

fdl_status fdl_s3_list(const char *pattern, const char *const *endings, fdl_names *urls,
                       fdl_error *error)
{
    FDL_TRY(FDL_LOAD(fdl_libexpat, "listing an S3 bucket", error));
    const char *key = strchrnul(pattern + strlen("s3://"), '/');
    const bool ends_folder = !*key || key[strlen(key) - 1] == '/';
    listing self = {endings, .is_folder = endings && ends_folder};
    fdl_text_set(&self.bucket, "%.*s", (int)(key - pattern), pattern);
    key += *key == '/';
    fdl_text_set(&self.pattern, "%.*s%s", (int)strlen(key) - (ends_folder && !endings && *key), key,
                 self.is_folder ? "*" : "");
    fdl_client *client = NULL;
    fdl_status status = fdl_client_new(1, &client, error);
    for (bool first = true; status == FDL_OK && (first || self.next_page.chars[0]); first = false)
        status = read_page(&self, client, error);
    if (status == FDL_OK)
        status = append_sorted(&self.found, urls, error);
    fdl_names_free(&self.found);
    fdl_blob_free(&self.element);
    fdl_client_free(client);
    return status;
}
