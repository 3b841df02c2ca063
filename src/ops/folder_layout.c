#include "ops/folder_layout.h"

#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/words.h"

#define UNLESS_CLASSES ". If these folders are the classes, list them in `classes`"

static const char *const image_words[] = {"image", "images", "img", "imgs", "jpegimages", NULL};
static const char *const annotation_words[] = {
    "label", "labels",      "annotation",   "annotations",   "mask", "masks",
    "gt",    "groundtruth", "segmentation", "segmentations", NULL,
};

static bool describes_layout(fdl_string word)
{
    return (word.data[0] >= '0' && word.data[0] <= '9') || fdl_word_names_split(word) ||
           fdl_word_is_among(word, image_words) || fdl_word_is_among(word, annotation_words);
}

/* Two folders' names, or two NULLs. */
typedef struct pair {
    const char *names[2];
} pair;

/* Finds a folder with a word of each list, such as `seg_train` and `seg_test`. The rest of their
 * names must agree, which `bullet_train` and `test_tube` do not. */
static fdl_status find_pair(const fdl_names *folders, const char *const *first_words,
                            const char *const *second_words, pair *found, fdl_error *error)
{
    json_t *seen = json_object(); /* a folder's position, by its side and the rest of its name */
    bool has_memory = seen != NULL;
    for (int64_t i = 0; has_memory && !found->names[0] && i < folders->count; i++) {
        const char *name = fdl_names_at(folders, i);
        const bool side = fdl_name_has_word(name, second_words);
        if (fdl_name_has_word(name, first_words) == side)
            continue;
        const uint64_t rest = fdl_name_hash_without(name, describes_layout);
        const uint64_t own_key[] = {rest, side}, other_key[] = {rest, !side};
        const json_t *other = json_object_getn(seen, (const char *)other_key, sizeof other_key);
        if (other) {
            found->names[side] = name;
            found->names[!side] = fdl_names_at(folders, json_integer_value(other));
        }
        has_memory = json_object_setn_new_nocheck(seen, (const char *)own_key, sizeof own_key,
                                                  json_integer(i)) == 0;
    }
    json_decref(seen);
    return has_memory ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status find_splits(const fdl_names *folders, pair *found, fdl_error *error)
{
    FDL_TRY(find_pair(folders, fdl_training_words, fdl_validation_words, found, error));
    FDL_TRY(find_pair(folders, fdl_training_words, fdl_test_words, found, error));
    return find_pair(folders, fdl_validation_words, fdl_test_words, found, error);
}

fdl_status fdl_layout_refuse_splits(const char *path, const fdl_names *folders, fdl_error *error)
{
    pair splits = {0};
    FDL_TRY(find_splits(folders, &splits, error));
    if (!splits.names[0])
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "the folders '%s' and '%s' in %s look like splits of a dataset, not classes; "
                    "give the path of one split, such as %s/%s" UNLESS_CLASSES,
                    splits.names[0], splits.names[1], path, path, splits.names[0]);
}

static fdl_status refuse_parts(const char *path, const fdl_names *folders, fdl_error *error)
{
    pair parts = {0};
    FDL_TRY(find_pair(folders, image_words, annotation_words, &parts, error));
    if (!parts.names[0])
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "the folders '%s' and '%s' in %s look like images and their annotations, not "
                    "classes; give the path %s/%s for the images alone, or read both from a list "
                    "of names with load_file" UNLESS_CLASSES,
                    parts.names[0], parts.names[1], path, path, parts.names[0]);
}

static bool is_only_layout_words(const char *name)
{
    return fdl_name_hash_without(name, describes_layout) == 0 &&
           (fdl_name_has_word(name, image_words) || fdl_name_has_word(name, fdl_training_words) ||
            fdl_name_has_word(name, fdl_validation_words) ||
            fdl_name_has_word(name, fdl_test_words));
}

/* Looks at the first folder that holds images, and at the folders `inside` it. */
static fdl_status check_first_class(const char *folder, const char *name, bool alone,
                                    const fdl_names *inside, fdl_error *error)
{
    if (alone && (is_only_layout_words(name) || inside->count > 1))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "all images lie in the folder '%s', so all would get the same label; give "
                        "the path %s, or list '%s' in `classes` if it is a class",
                        name, folder, name);
    pair splits = {0};
    FDL_TRY(find_splits(inside, &splits, error));
    if (!splits.names[0])
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "%s holds the splits '%s' and '%s', which would be mixed into one class; give "
                    "the path of one split, or give `classes` to read both",
                    folder, splits.names[0], splits.names[1]);
}

/* Names the folders in `folder` that hold any of the first `count` images. Those come after the
 * images that lie in `folder` itself, so most often only the last path is looked at. */
static fdl_status list_inner_folders(const char *folder, const fdl_names *images, int64_t count,
                                     fdl_names *inside, fdl_error *error)
{
    const size_t start = strlen(folder) + 1;
    char last[NAME_MAX + 1] = "";
    for (int64_t i = count; i-- > 0;) {
        const char *name = fdl_names_at(images, i) + start, *end = strchr(name, '/');
        if (!end)
            break;
        const int size = (int)(end - name);
        if (strncmp(name, last, (size_t)size) == 0 && !last[size])
            continue;
        snprintf(last, sizeof last, "%.*s", size, name);
        if (!fdl_names_add(inside, NULL, last))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

fdl_status fdl_layout_require_classes(const char *path, const fdl_names *folders,
                                      const fdl_names *images, const int64_t *ends,
                                      fdl_error *error)
{
    FDL_TRY(fdl_layout_refuse_splits(path, folders, error));
    FDL_TRY(refuse_parts(path, folders, error));

    const int64_t first = fdl_find_end(ends, folders->count, 0);
    const char *name = fdl_names_at(folders, first);
    char folder[PATH_MAX + NAME_MAX + 2];
    snprintf(folder, sizeof folder, "%s/%s", path, name);
    fdl_names inside = {0};
    fdl_status status = list_inner_folders(folder, images, ends[first], &inside, error);
    if (status == FDL_OK)
        status = check_first_class(folder, name, ends[first] == ends[folders->count - 1], &inside,
                                   error);
    fdl_names_free(&inside);
    return status;
}
