#include "ops/sources/held_out.h"

#include <string.h>

#include "core/base.h"
#include "core/text.h"
#include "core/words.h"
#include "io/paths.h"
#include "io/remote/url.h"

enum {
    /* If more file names than this contain a word such as `train`, they are real splits. */
    MAX_TOPICS = 256,
};

/* Whether the path contains one of `words` at or after offset `start`. A URL's query is ignored. */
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

static size_t common_prefix_length(const char *a, const char *b, size_t limit)
{
    size_t length = 0;
    while (length < limit && a[length] == b[length])
        length++;
    return length;
}

/* The length of the folder prefix that all paths share. The prefix is not searched for split names,
 * because it says nothing about how the files differ. */
static size_t common_folder_length(const fdl_names *paths)
{
    const char *first = fdl_names_at(paths, 0);
    size_t length = strlen(first);
    for (int64_t i = 1; i < paths->count; i++)
        length = common_prefix_length(first, fdl_names_at(paths, i), length);
    while (length > 0 && first[length - 1] != '/')
        length--;
    return length;
}

/* Whether the user's own path or pattern contains a word such as `val`, beyond the shared
 * folder. */
static bool user_asked_for_held_out(const fdl_list *given, const char *folder, size_t folder_length)
{
    const char *const *items = given->unsplit ? &given->unsplit : given->texts;
    for (int i = 0; i < (given->unsplit ? 1 : given->count); i++) {
        const size_t start = common_prefix_length(items[i], folder, folder_length);
        if (has_held_out_word(items[i] + start, 0))
            return true;
    }
    return false;
}

typedef enum split_kind {
    NO_SPLIT,
    TRAINING,
    HELD_OUT
} split_kind;

static split_kind split_of(const char *path, size_t folder_length)
{
    /* CIFAR-10 names its training files data_batch_N and its test file test_batch. */
    const bool is_training = has_word(path, folder_length, fdl_training_words) ||
                             strstr(path + folder_length, "data_batch_");
    if (is_training == has_held_out_word(path, folder_length))
        return NO_SPLIT;
    return is_training ? TRAINING : HELD_OUT;
}

static bool describes_split(fdl_string word)
{
    static const char *const words[] = {
        "all",    "clean", "data",      "dataset", "final",   "full",   "images", "labeled",
        "labels", "large", "matched",   "mini",    "private", "public", "raw",    "set",
        "small",  "split", "unlabeled", "x",       "y",       NULL,
    };
    return fdl_word_is_split_name(word) || fdl_word_is_among(word, words);
}

/* A file's topic is what remains of its name without the words that describe a split, such as
 * `travel` in train_travel.txt. Returns the topic's hash. Returns 0 if nothing remains, or if the
 * name has a number or a subfolder, as the files of real splits often do. */
static uint64_t topic_of(const char *name)
{
    fdl_text stem;
    fdl_text_set(&stem, "%s", name);
    stem.chars[strcspn(stem.chars, ".")] = '\0';
    return strpbrk(name, "/0123456789") ? 0 : fdl_name_hash_without(stem.chars, describes_split);
}

/* Whether the first `length` bytes of `path` are a folder named after a split, such as `train`. */
static bool is_split_folder(const char *path, size_t length)
{
    while (length > 0 && path[length - 1] == '/')
        length--;
    const char *slash = memrchr(path, '/', length), *name = slash ? slash + 1 : path;
    return fdl_word_is_split_name((fdl_string){name, (size_t)(path + length - name)});
}

/* Whether words such as `train` and `dev` are just part of the files' topics, as in
 * train_travel.txt and dev_tools.txt. Two conditions must hold. First, no topic appears with both a
 * training word and a held-out word. Second, either the folder itself is named after a split, or
 * most of its files have no such word. */
static bool are_named_by_topic(const fdl_names *paths, size_t folder_length)
{
    struct {
        uint64_t topic;
        split_kind split;
    } named[MAX_TOPICS];
    int count = 0;
    for (int64_t i = 0; i < paths->count; i++) {
        const char *path = fdl_names_at(paths, i);
        const split_kind split = split_of(path, folder_length);
        if (split == NO_SPLIT)
            continue;
        const uint64_t topic = topic_of(path + folder_length);
        if (topic == 0 || count == MAX_TOPICS)
            return false;
        for (int other = 0; other < count; other++) {
            if (named[other].topic == topic && named[other].split != split)
                return false;
        }
        named[count].topic = topic;
        named[count++].split = split;
    }
    return count < paths->count - count || is_split_folder(fdl_names_at(paths, 0), folder_length);
}

fdl_status fdl_held_out_check(const fdl_list *given, const fdl_names *paths, fdl_error *error)
{
    if (paths->count < 2)
        return FDL_OK;
    const size_t folder_length = common_folder_length(paths);
    const char *training = NULL, *held_out = NULL;
    for (int64_t i = paths->count - 1; i >= 0; i--) {
        const char *path = fdl_names_at(paths, i);
        const split_kind split = split_of(path, folder_length);
        if (split != NO_SPLIT)
            *(split == TRAINING ? &training : &held_out) = path;
    }
    if (!training || !held_out ||
        user_asked_for_held_out(given, fdl_names_at(paths, 0), folder_length) ||
        are_named_by_topic(paths, folder_length))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "`path` takes in both %s and %s, which would mix training data with held-out "
                    "data; name the files of one split, with a pattern such as *train*, or give "
                    "`all_splits: true` to read them all",
                    fdl_url_shown(training).chars, fdl_url_shown(held_out).chars);
}
