#include "io/remote/listing.h"

#include <expat.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/paths.h"
#include "io/remote/object.h"
#include "io/remote/url.h"

enum {
    LARGEST_PAGE = 64 << 20,
};

typedef struct listing {
    const char *const *endings;
    fdl_text bucket;  /* as a URL */
    fdl_text pattern; /* of keys */
    bool is_folder;
    fdl_names found;

    /* Of the page that is being parsed. */
    fdl_text element, next_page;
    bool is_listing, is_partial, failed;
} listing;

/* Cuts a key off at the pattern's depth. False if that leaves a folder. */
static bool cut_to_depth(const char *pattern, char *key)
{
    for (; (pattern = strchr(pattern, '/')) && strchr(key, '/'); pattern++)
        key = strchr(key, '/') + 1;
    char *slash = strchr(key, '/');
    if (slash)
        *slash = '\0';
    return !slash;
}

static void consider(listing *self, char *key)
{
    const bool is_file = cut_to_depth(self->pattern.chars, key);
    const char *name = fdl_path_name(key);
    if (!name[0] || (self->endings && !is_file) ||
        fnmatch(self->pattern.chars, key, FNM_PATHNAME | FNM_PERIOD) != 0 ||
        (self->is_folder &&
         (fdl_name_is_litter(name) || !fdl_path_has_ending(name, self->endings))))
        return;
    const fdl_names *found = &self->found;
    const size_t start = strlen(self->bucket.chars) + 1;
    if (found->count == 0 || strcmp(fdl_names_at(found, found->count - 1) + start, key) != 0)
        self->failed |= !fdl_names_add(&self->found, self->bucket.chars, key);
}

static void begin_element(void *context, const char *name, const char **attributes)
{
    listing *self = context;
    self->is_listing |= strcmp(name, "ListBucketResult") == 0;
    self->element.chars[0] = '\0';
}

static void add_text(void *context, const char *text, int size)
{
    fdl_text_append(&((listing *)context)->element, "%.*s", size, text);
}

static void end_element(void *context, const char *name)
{
    listing *self = context;
    if (strcmp(name, "Key") == 0)
        consider(self, self->element.chars);
    else if (strcmp(name, "NextContinuationToken") == 0)
        self->next_page = self->element;
    else if (strcmp(name, "IsTruncated") == 0)
        self->is_partial = strcmp(self->element.chars, "true") == 0;
}

static fdl_status parse_page(listing *self, const fdl_blob *page, fdl_error *error)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return fdl_fail_memory(error);
    const fdl_text this_page = self->next_page;
    self->next_page.chars[0] = '\0';
    self->is_listing = self->is_partial = false;
    XML_SetUserData(parser, self);
    XML_SetElementHandler(parser, begin_element, end_element);
    XML_SetCharacterDataHandler(parser, add_text);
    const bool parsed = XML_Parse(parser, page->data, (int)page->size, true) == XML_STATUS_OK;
    self->failed |= XML_GetErrorCode(parser) == XML_ERROR_NO_MEMORY;
    XML_ParserFree(parser);
    if (self->failed)
        return fdl_fail_memory(error);
    if (!parsed || !self->is_listing ||
        (this_page.chars[0] && strcmp(this_page.chars, self->next_page.chars) == 0))
        return fdl_fail(error, FDL_ERROR_SYSTEM, "the server's reply is not a list of objects");
    if (self->is_partial && !self->next_page.chars[0])
        return fdl_fail(error, FDL_ERROR_SYSTEM,
                        "the server gives only a part of the list, since it lacks ListObjectsV2; "
                        "name the files, as in train-{000..127}.tar");
    if (self->found.count > FDL_MOST_PATHS)
        return fdl_fail(error, FDL_ERROR_USAGE, "it stands for more than %d files, the limit",
                        FDL_MOST_PATHS);
    return FDL_OK;
}

/* Where only one folder's files can match, the server leaves out those further down, which may be
 * millions. NULL when out of memory. */
static char *make_query(const listing *self)
{
    fdl_text start = self->pattern;
    char *wild = start.chars + strcspn(start.chars, "*?[\\");
    const bool is_flat = self->endings && !strchr(wild, '/');
    *wild = '\0';
    char *prefix = fdl_url_encode(start.chars, ""),
         *token = fdl_url_encode(self->next_page.chars, "");
    char *query = NULL;
    if (prefix && token &&
        asprintf(&query, "%s%s%s%slist-type=2&prefix=%s", token[0] ? "continuation-token=" : "",
                 token, token[0] ? "&" : "", is_flat ? "delimiter=%2F&" : "", prefix) < 0)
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
    fdl_object bucket = {client, .is_s3 = true};
    fdl_blob page = {0};
    fdl_status status =
        fdl_s3_address(&client->s3, self->bucket.chars, query, &bucket.address, error);
    if (status == FDL_OK)
        status = fdl_object_load(&bucket, LARGEST_PAGE, &page, error);
    if (status == FDL_OK)
        status = parse_page(self, &page, error);
    fdl_blob_free(&page);
    free(bucket.address);
    free(query);
    return status;
}

/* Not every server lists in order. */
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
    fdl_client_free(client);
    return status;
}
