#include "ops/held_out.h"

#include <string.h>

#include "core/words.h"
#include "io/paths.h"
#include "io/remote/url.h"

/* Whether the path has one of the words from position `start` on. A URL's query does not count. */
static bool has_word(const char *path, size_t start, const char *const *words)
{
    const char *end = path + (fdl_path_is_url(path) ? fdl_url_length(path) : strlen(path));
    const char *rest = path + start;
    for (fdl_string word; fdl_word_next(&rest, &word) && word.data < end;) {
        if (fdl_word_is_among(word, words))
            return true;
    }
    return false;
}

static bool has_held_out_word(const char *path, size_t start)
{
    return has_word(path, start, fdl_validation_words) || has_word(path, start, fdl_test_words);
}

static size_t shared_length(const char *a, const char *b, size_t limit)
{
    size_t length = 0;
    while (length < limit && a[length] == b[length])
        length++;
    return length;
}

/* The length of the folder that all paths lie in, whose name says nothing about how they differ. */
static size_t shared_folder_length(const fdl_names *paths)
{
    const char *first = fdl_names_at(paths, 0);
    size_t length = strlen(first);
    for (int64_t i = 1; i < paths->count; i++)
        length = shared_length(first, fdl_names_at(paths, i), length);
    while (length > 0 && first[length - 1] != '/')
        length--;
    return length;
}

static bool names_held_out(const fdl_list *given, const char *folder, size_t folder_length)
{
    const char *const *items = given->unsplit ? &given->unsplit : given->texts;
    for (int i = 0; i < (given->unsplit ? 1 : given->count); i++) {
        const size_t start = shared_length(items[i], folder, folder_length);
        if (has_held_out_word(items[i] + start, 0))
            return true;
    }
    return false;
}

fdl_status fdl_held_out_check(const fdl_list *given, const fdl_names *paths, fdl_error *error)
{
    if (paths->count < 2)
        return FDL_OK;
    const size_t folder_length = shared_folder_length(paths);
    const char *training = NULL, *held_out = NULL;
    for (int64_t i = paths->count - 1; i >= 0; i--) {
        const char *path = fdl_names_at(paths, i);
        /* CIFAR-10's training files are named data_batch, beside test_batch. */
        const bool is_training = has_word(path, folder_length, fdl_training_words) ||
                                 strstr(path + folder_length, "data_batch_");
        if (is_training != has_held_out_word(path, folder_length))
            *(is_training ? &training : &held_out) = path;
    }
    if (!training || !held_out || names_held_out(given, fdl_names_at(paths, 0), folder_length))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "`path` takes in both %s and %s, which would mix training data with held-out "
                    "data; name the files of one split, with a pattern such as *train*, or give "
                    "`all_splits: true` to read them all",
                    fdl_url_shown(training).chars, fdl_url_shown(held_out).chars);
}
