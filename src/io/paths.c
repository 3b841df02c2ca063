#include "io/paths.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base.h"
#include "core/error.h"
#include "io/remote/listing.h"
#include "io/remote/url.h"

enum {
    MAX_BRACES = 16, /* in one path */
    MAX_DIGITS = 18,
};

typedef struct expansion {
    const char *const *endings;
    fdl_names *paths;
    fdl_error *error;
} expansion;

fdl_status fdl_path_working_folder(const char *path, fdl_arena *arena, const char **folder,
                                   fdl_error *error)
{
    char working[PATH_MAX + 1];
    *folder = "";
    if (path[0] == '/')
        return FDL_OK;
    if (!getcwd(working, PATH_MAX))
        return fdl_fail(error, FDL_ERROR_DATA, "%s: the working folder: %s", path, strerror(errno));
    memcpy(strchr(working, '\0'), "/", sizeof "/");
    *folder = fdl_arena_text(arena, working);
    return *folder ? FDL_OK : fdl_fail_memory(error);
}

bool fdl_path_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

const char *fdl_paths_single_folder(const fdl_list *given)
{
    const char *path = given->unsplit ? given->unsplit : given->count == 1 ? given->texts[0] : NULL;
    return path && fdl_path_is_folder(path) ? path : NULL;
}

fdl_status fdl_path_require_local(const char *path, fdl_error *error)
{
    if (!fdl_path_is_url(path))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "%s: URLs are only read; write to a disk, and upload that",
                    fdl_url_shown(path).chars);
}

bool fdl_paths_have_url(const fdl_names *paths)
{
    for (int64_t i = 0; i < paths->count; i++) {
        if (fdl_path_is_url(fdl_names_at(paths, i)))
            return true;
    }
    return false;
}

static bool exists(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

static fdl_status fail_too_many(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_USAGE, "the path stands for more than %d files, the limit",
                    FDL_MAX_PATHS);
}

static bool is_wanted(void *context, const char *name)
{
    return fdl_path_has_ending(name, ((const expansion *)context)->endings);
}

static fdl_status add_path(expansion *self, const char *path)
{
    const int64_t before = self->paths->count;
    if (before >= FDL_MAX_PATHS)
        return fail_too_many(self->error);
    if (!self->endings || !fdl_path_is_folder(path))
        return fdl_names_add(self->paths, NULL, path) ? FDL_OK : fdl_fail_memory(self->error);
    FDL_TRY(fdl_folder_files(path, false, is_wanted, self, self->paths, self->error));
    if (self->paths->count > before)
        return FDL_OK;
    return fdl_fail(self->error, FDL_ERROR_DATA,
                    "%s is a folder with no %s files; name the files, or give a pattern", path,
                    self->endings[0]);
}

bool fdl_path_is_pattern(const char *path)
{
    return strpbrk(path, "*?[") && (fdl_path_is_url(path) ? fdl_url_is_s3(path) : !exists(path));
}

static fdl_status add_url(expansion *self, const char *url)
{
    const char *path = strchrnul(strstr(url, "://") + 3, '/');
    const char *end = url + fdl_url_length(url), *star = strchr(path, '*');
    const bool is_folder = self->endings && (end[-1] == '/' || (!*path && fdl_url_is_s3(url)));
    fdl_status status = FDL_OK;
    if (fdl_url_is_s3(url) && (is_folder || fdl_path_is_pattern(url)))
        status = fdl_s3_list(url, self->endings, self->paths, self->error);
    else if (is_folder || (star && star < end))
        status = fdl_fail(self->error, FDL_ERROR_USAGE,
                          "only s3:// can list files; name them, as in train-{000..127}.tar");
    else
        return add_path(self, url);
    if (status != FDL_OK)
        return fdl_fail_within(self->error, status, "%s: ", fdl_url_shown(url).chars);
    return self->paths->count > FDL_MAX_PATHS ? fail_too_many(self->error) : FDL_OK;
}

static fdl_status add_matches(expansion *self, const char *pattern)
{
    if (fdl_path_is_url(pattern))
        return add_url(self, pattern);
    if (!fdl_path_is_pattern(pattern))
        return add_path(self, pattern);
    glob_t found;
    const int result = glob(pattern, GLOB_NOSORT, NULL, &found); /* glob() would sort by locale */
    fdl_status status = FDL_OK;
    if (result == GLOB_NOSPACE)
        status = fdl_fail_memory(self->error);
    else if (result != 0)
        status = fdl_fail(self->error, FDL_ERROR_DATA, "nothing matches %s", pattern);
    else
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, fdl_compare_texts);
    for (size_t i = 0; status == FDL_OK && i < found.gl_pathc; i++)
        status = add_path(self, found.gl_pathv[i]);
    globfree(&found);
    return status;
}

/* One pair of braces, which holds either a range of numbers or words separated by commas. */
typedef struct braces {
    const char *open, *close;
    int64_t count;
    long long first, step; /* `step` is 0 for a list of words */
    int width;
} braces;

static bool read_range(braces *self)
{
    const char *from = self->open + 1;
    const size_t from_digits = strspn(from, "0123456789");
    if (from_digits == 0 || from_digits > MAX_DIGITS || strncmp(from + from_digits, "..", 2) != 0)
        return false;
    const char *to = from + from_digits + 2;
    const size_t to_digits = strspn(to, "0123456789");
    if (to_digits == 0 || to_digits > MAX_DIGITS || to + to_digits != self->close)
        return false;
    const long long last = strtoll(to, NULL, 10);
    const bool padded = (from[0] == '0' && from_digits > 1) || (to[0] == '0' && to_digits > 1);
    self->first = strtoll(from, NULL, 10);
    self->step = last < self->first ? -1 : 1;
    self->count = llabs(last - self->first) + 1;
    self->width = padded ? (int)FDL_MAX(from_digits, to_digits) : 0;
    return true;
}

static bool read_words(braces *self)
{
    self->count = 1;
    for (const char *at = self->open; at < self->close; at++)
        self->count += *at == ',';
    return self->count > 1;
}

/* Finds the first pair of braces in `text` that holds a range or a list of words. */
static bool find_braces(const char *text, braces *found)
{
    for (const char *open = text; (open = strchr(open, '{')); open++) {
        *found = (braces){open, open + 1 + strcspn(open + 1, "{}")};
        if (*found->close == '}' && (read_range(found) || read_words(found)))
            return true;
    }
    return false;
}

static void print_choice(FILE *out, const braces *self, int64_t choice)
{
    if (self->step != 0) {
        fprintf(out, "%0*lld", self->width, self->first + choice * self->step);
        return;
    }
    const char *word = self->open + 1;
    for (; choice > 0; choice--)
        word = strchr(word, ',') + 1;
    fwrite(word, 1, strcspn(word, ",}"), out);
}

/* Adds combination number `index` of the `total` that the braces give. The last pair of braces
 * varies fastest. */
static fdl_status add_combination(expansion *self, const char *text, const braces *all, int count,
                                  int64_t index, int64_t total)
{
    char *pattern = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&pattern, &size);
    if (!out)
        return fdl_fail_memory(self->error);
    for (int i = 0; i < count; i++) {
        total /= all[i].count;
        fwrite(text, 1, (size_t)(all[i].open - text), out);
        print_choice(out, &all[i], index / total % all[i].count);
        text = all[i].close + 1;
    }
    const bool printed = fputs(text, out) >= 0 && !ferror(out);
    const fdl_status status = fclose(out) == 0 && printed && pattern ? add_matches(self, pattern)
                                                                     : fdl_fail_memory(self->error);
    free(pattern);
    return status;
}

static fdl_status expand_braces(expansion *self, const char *text)
{
    if (!text[0])
        return fdl_fail(self->error, FDL_ERROR_USAGE, "a path is empty");
    if (exists(text))
        return add_path(self, text);
    braces all[MAX_BRACES];
    int count = 0;
    int64_t total = 1;
    const char *end = text + (fdl_path_is_url(text) ? fdl_url_length(text) : strlen(text));
    for (const char *rest = text;
         count < MAX_BRACES && find_braces(rest, &all[count]) && all[count].open < end; count++) {
        if (all[count].count > FDL_MAX_PATHS / total)
            return fail_too_many(self->error);
        total *= all[count].count;
        rest = all[count].close;
    }
    for (int64_t i = 0; i < total; i++)
        FDL_TRY(add_combination(self, text, all, count, i, total));
    return FDL_OK;
}

/* Whether `at` is a comma that ends the item. A URL's password or query may contain commas, so a
 * comma ends a URL only if a space or another URL follows. */
static bool ends_item(const char *item, const char *at)
{
    return *at == ',' && (!fdl_path_is_url(item) || at[1] == ' ' || fdl_path_is_url(at + 1));
}

/* Returns the length up to the first comma that ends the item and lies outside braces. */
static size_t item_length(const char *text)
{
    size_t length = 0;
    for (int depth = 0; text[length] && (depth > 0 || !ends_item(text, text + length)); length++)
        depth += (text[length] == '{') - (text[length] == '}');
    return length;
}

static fdl_status add_items(expansion *self, const char *text)
{
    for (;; text++) {
        text += strspn(text, " ");
        const size_t length = item_length(text);
        size_t trimmed = length;
        while (trimmed > 0 && text[trimmed - 1] == ' ')
            trimmed--;
        char *item = strndup(text, trimmed);
        const fdl_status status = item ? expand_braces(self, item) : fdl_fail_memory(self->error);
        free(item);
        text += length;
        if (status != FDL_OK || !*text)
            return status;
    }
}

fdl_status fdl_paths_expand(const fdl_list *given, const char *const *endings, fdl_names *paths,
                            fdl_error *error)
{
    expansion self = {endings, paths, error};
    if (given->unsplit)
        return exists(given->unsplit) ? add_path(&self, given->unsplit)
                                      : add_items(&self, given->unsplit);
    for (int i = 0; i < given->count; i++)
        FDL_TRY(expand_braces(&self, given->texts[i]));
    return FDL_OK;
}
