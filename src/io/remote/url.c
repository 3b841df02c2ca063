#include "io/remote/url.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "core/error.h"

#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"
#define PUNCTUATION "!\"#$%&'()*+,/:;<=>?@[\\]^`{|}"

bool fdl_path_is_url(const char *path)
{
    const size_t scheme =
        strspn(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
    return scheme > 0 && strncmp(path + scheme, "://", 3) == 0;
}

bool fdl_url_is_s3(const char *url)
{
    return strncasecmp(url, "s3://", 5) == 0;
}

size_t fdl_url_length(const char *url)
{
    return fdl_url_is_s3(url) ? strlen(url) : strcspn(url, "?#");
}

/* Returns the start of the host. `start` points just after "://". A password may hold any
 * character, so the result is NULL if an `@` is neither clearly the end of the user information nor
 * clearly a part of the path. */
static const char *find_host(const char *start)
{
    const char *end = start + strcspn(start, "/?#");
    const char *at = memrchr(start, '@', (size_t)(end - start)), *host = at ? at + 1 : start;
    const char *colon = *host == '[' ? NULL : memchr(host, ':', (size_t)(end - host));
    const bool has_port =
        colon && colon + 1 < end && colon + 1 + strspn(colon + 1, "0123456789") == end;
    return strchr(end, '@') && (at || (colon && !has_port)) ? NULL : host;
}

/* A query may hold any character too, so nothing after the start of the first query is shown. */
fdl_text fdl_url_shown(const char *text)
{
    fdl_text shown = {""};
    size_t length = strlen(text);
    for (const char *separator = NULL; (separator = memmem(text, length, "://", 3));) {
        const bool is_s3 = separator - text >= 2 && fdl_url_is_s3(separator - 2);
        const char *host = find_host(separator + 3);
        fdl_text_append(&shown, "%.*s://", (int)(separator - text), text);
        text = host ? host : "...";
        length = is_s3 ? strlen(text) : strcspn(text, "?#");
    }
    fdl_text_append(&shown, "%.*s", (int)length, text);
    return shown;
}

/* Removes what looks like a password or a query from a URL whose scheme is missing or mistyped. */
static void cut_likely_secrets(char *word)
{
    char *query = strchr(word, '?');
    if (query && query[strcspn(query, "/=")] == '=')
        *query = '\0';
    char *slashes = strstr(word, "//"), *part = slashes ? slashes + 2 : word;
    const size_t length = strcspn(part, "/");
    const char *at = memrchr(part, '@', length);
    if (at && part[length] == '/' && memchr(part, ':', (size_t)(at - part)))
        memmove(part, at + 1, strlen(at + 1) + 1);
}

/* A URL's path may hold spaces, so its query may begin in any later word of the message. */
void fdl_hide_secrets(fdl_error *error)
{
    if (!error)
        return;
    const fdl_error whole = *error;
    const char *url = strstr(whole.message, "://");
    error->message[0] = '\0';
    for (const char *word = whole.message; *word;) {
        size_t length = strcspn(word, " ");
        while (length > 0 && strchr(":;,)'\"", word[length - 1]))
            length--;
        length = length == 0 || strchr("('\"", *word) ? 1 : length;
        fdl_text text;
        fdl_text_set(&text, "%.*s", (int)length, word);
        char *query = strchr(text.chars, '?');
        if (url && word > url && query && strchr(query, '='))
            *query = '\0';
        text = fdl_url_shown(text.chars);
        if (access(text.chars, F_OK) != 0)
            cut_likely_secrets(text.chars);
        fdl_error_append(error, "%s", text.chars);
        word += length;
    }
}

bool fdl_url_may_continue(const char *text)
{
    if (!fdl_path_is_url(text))
        return false;
    const char *start = strstr(text, "://") + 3;
    return text[fdl_url_length(text)] == '?' || (strchr(start, ':') && !strchr(start, '/'));
}

char *fdl_url_encode(const char *text, const char *unescaped)
{
    char *encoded = malloc(3 * strlen(text) + 1), *end = encoded;
    if (!encoded)
        return NULL;
    for (; *text; text++) {
        if (strchr(UNRESERVED, *text) || strchr(unescaped, *text))
            *end++ = *text;
        else
            end += sprintf(end, "%%%02X", (unsigned char)*text);
    }
    *end = '\0';
    return encoded;
}

char *fdl_url_escape(const char *url)
{
    return fdl_url_encode(url, PUNCTUATION);
}

char *fdl_url_join(const char *folder, const char *name)
{
    const size_t length = fdl_url_length(folder);
    char *part = fdl_url_is_s3(folder) ? strdup(name) : fdl_url_encode(name, ""), *joined = NULL;
    if (part && asprintf(&joined, "%.*s%s%s%s", (int)length, folder,
                         folder[length - 1] == '/' ? "" : "/", part, folder + length) < 0)
        joined = NULL;
    free(part);
    return joined;
}
