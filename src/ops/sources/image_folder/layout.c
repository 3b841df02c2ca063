#include "ops/sources/image_folder/layout.h"

#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/text.h"
#include "core/words.h"
#include "io/paths.h"

#define UNLESS_CLASSES ". If these folders are the classes, list them in `classes`"

enum {
    /* If more folders than this have the same file names, they are classes. An example is a folder
     * for each letter, with a file for each font. */
    MAX_PARTS = 4,
    MIN_PAIRED_FILES = 8, /* fewer files may have the same names by chance */
    MAX_COMPARED_FILES = 32,
};

static const char *const image_words[] = {
    "image", "images", "img",      "imgs",      "jpegimages", "rgb",
    "input", "inputs", "original", "originals", NULL,
};
static const char *const annotation_words[] = {
    "label",         "labels",   "annotation",  "annotations", "annot", "mask",
    "masks",         "gt",       "groundtruth", "truth",       "seg",   "segmentation",
    "segmentations", "semantic", "trimap",      "trimaps",     "depth", "target",
    "targets",       NULL,
};
/* Words that accompany the ones above, as in SegmentationClass, ground_truth, leftImg8bit, gtFine
 * and PublicTest. */
static const char *const qualifying_words[] = {
    "class", "object", "ground", "left", "bit", "fine", "coarse", "public", "private", NULL,
};

static bool is_part_word(fdl_string word)
{
    return fdl_word_is_among(word, image_words) || fdl_word_is_among(word, annotation_words);
}

static bool is_layout_word(fdl_string word)
{
    return fdl_word_is_number(word) || fdl_word_is_split_name(word) || is_part_word(word) ||
           fdl_word_is_among(word, qualifying_words);
}

/* The names of two folders, or two NULLs if no pair was found. */
typedef struct folder_pair {
    const char *names[2];
} folder_pair;

/* Finds two folders, one with a word from each list, such as `seg_train` and `seg_test`. The rest
 * of their names must be equal, so `bullet_train` and `test_tube` are not a pair. Does nothing if
 * `found` already holds a pair. */
static fdl_status find_pair(const fdl_names *folders, const char *const *first_words,
                            const char *const *second_words, folder_pair *found, fdl_error *error)
{
    /* Maps the rest of a name, and which list it matched, to the folder's index. */
    json_t *seen = json_object();
    bool has_memory = seen != NULL;
    for (int64_t i = 0; has_memory && !found->names[0] && i < folders->count; i++) {
        const char *name = fdl_names_at(folders, i);
        const bool side = fdl_name_has_word(name, second_words);
        if (fdl_name_has_word(name, first_words) == side)
            continue;
        const uint64_t rest = fdl_name_hash_without(name, is_layout_word);
        const uint64_t this_key[] = {rest, side}, other_key[] = {rest, !side};
        const json_t *other = json_object_getn(seen, (const char *)other_key, sizeof other_key);
        if (other) {
            found->names[side] = name;
            found->names[!side] = fdl_names_at(folders, json_integer_value(other));
        }
        has_memory = json_object_setn_new_nocheck(seen, (const char *)this_key, sizeof this_key,
                                                  json_integer(i)) == 0;
    }
    json_decref(seen);
    return has_memory ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status find_splits(const fdl_names *folders, folder_pair *found, fdl_error *error)
{
    FDL_TRY(find_pair(folders, fdl_training_words, fdl_validation_words, found, error));
    FDL_TRY(find_pair(folders, fdl_training_words, fdl_test_words, found, error));
    return find_pair(folders, fdl_validation_words, fdl_test_words, found, error);
}

fdl_status fdl_folder_layout_refuse_splits(const char *path, const fdl_names *folders,
                                           fdl_error *error)
{
    folder_pair splits = {0};
    FDL_TRY(find_splits(folders, &splits, error));
    if (!splits.names[0])
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "the folders '%s' and '%s' in %s look like splits of a dataset, not classes; "
                    "give the path of one split, such as %s/%s" UNLESS_CLASSES,
                    splits.names[0], splits.names[1], path, path, splits.names[0]);
}

/* One folder, and its range in the list of all images. */
typedef struct folder_range {
    const char *name;
    int64_t start, count;
} folder_range;

/* A file's name without its extension. */
static fdl_text stem_of(const char *path)
{
    const char *name = fdl_path_name(path), *dot = strrchr(name, '.');
    fdl_text stem;
    fdl_text_set(&stem, "%.*s", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
    return stem;
}

/* The number in a name such as img_0042, or -1 if it has none or several. */
static double only_number_in(const char *name)
{
    double number = -1;
    for (fdl_string word; fdl_word_next(&name, &word);) {
        if (!fdl_word_is_number(word))
            continue;
        if (number >= 0)
            return -1;
        number = (double)strtoull(word.data, NULL, 10);
    }
    return number;
}

typedef struct file_similarity {
    bool same_stems;     /* most stems are equal, apart from words such as `mask` */
    bool formats_differ; /* the extensions differ in every compared pair */
    bool serial_numbers; /* the stems are just serial numbers, such as 0001 and 0002 */
} file_similarity;

/* Compares a few files at the same positions in two folders that have equally many files. */
static file_similarity compare_files(const fdl_names *images, folder_range first,
                                     folder_range second)
{
    const int64_t compared = FDL_MIN(first.count, MAX_COMPARED_FILES);
    int64_t same_stems = 0, same_formats = 0, numbered = 0;
    double lowest = 0, highest = 0;
    for (int64_t i = 0; i < compared; i++) {
        const int64_t position = i * first.count / compared;
        const char *first_name = fdl_path_name(fdl_names_at(images, first.start + position));
        const char *second_name = fdl_path_name(fdl_names_at(images, second.start + position));
        const fdl_text first_stem = stem_of(first_name), second_stem = stem_of(second_name);
        same_stems += fdl_name_hash_without(first_stem.chars, is_part_word) ==
                      fdl_name_hash_without(second_stem.chars, is_part_word);
        same_formats += strcmp(first_name + strlen(first_stem.chars),
                               second_name + strlen(second_stem.chars)) == 0;
        const double number = only_number_in(first_stem.chars);
        if (number < 0)
            continue;
        lowest = numbered++ == 0 ? number : FDL_MIN(lowest, number);
        highest = FDL_MAX(highest, number);
    }
    return (file_similarity){2 * same_stems > compared, same_formats == 0,
                             2 * numbered > compared && highest - lowest < 2 * (double)first.count};
}

/* Whether `second` seems to hold an annotation for each image in `first`.
 *
 * Equal file names are not enough if they are serial numbers, because class folders may each number
 * their files from 1. The second folder's name must then indicate annotations too. Examples are
 * `trainannot` next to `train`, and `masks` with files of another format. */
static bool holds_annotations_of(const fdl_names *images, folder_range first, folder_range second)
{
    if (first.count != second.count || fdl_name_has_word(first.name, annotation_words))
        return false;
    const file_similarity files = compare_files(images, first, second);
    const size_t length = strlen(first.name);
    const bool extends_name = strncmp(first.name, second.name, length) == 0 &&
                              fdl_name_has_word(second.name + length, annotation_words);
    const bool is_annotation_name = fdl_name_has_word(second.name, annotation_words) &&
                                    fdl_name_hash_without(second.name, is_layout_word) == 0;
    return files.same_stems && ((!files.serial_numbers && first.count >= MIN_PAIRED_FILES) ||
                                extends_name || (is_annotation_name && files.formats_differ));
}

/* Finds two folders in which the files correspond one to one, as images and their masks do. */
static folder_pair find_paired_files(const fdl_names *folders, const fdl_names *images,
                                     const int64_t *ends)
{
    folder_range parts[MAX_PARTS];
    int count = 0;
    for (int64_t i = 0, start = 0; i < folders->count; start = ends[i++]) {
        if (ends[i] == start)
            continue;
        if (count == MAX_PARTS)
            return (folder_pair){0};
        parts[count++] = (folder_range){fdl_names_at(folders, i), start, ends[i] - start};
    }
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < count; k++) {
            if (i != k && holds_annotations_of(images, parts[i], parts[k]))
                return (folder_pair){{parts[i].name, parts[k].name}};
        }
    }
    return (folder_pair){0};
}

static fdl_status refuse_parts(const char *path, const fdl_names *folders, const fdl_names *images,
                               const int64_t *ends, fdl_error *error)
{
    folder_pair parts = find_paired_files(folders, images, ends);
    const char *reason = parts.names[0] ? " have files of the same names, so they" : "";
    FDL_TRY(find_pair(folders, image_words, annotation_words, &parts, error));
    if (!parts.names[0])
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "the folders '%s' and '%s' in %s%s look like images and their annotations, not "
                    "classes; give the path %s/%s for those images alone, or read both from a list "
                    "of names with load_file" UNLESS_CLASSES,
                    parts.names[0], parts.names[1], path, reason, path, parts.names[0]);
}

static bool is_only_layout_words(const char *name)
{
    return fdl_name_hash_without(name, is_layout_word) == 0 &&
           (fdl_name_has_word(name, image_words) || fdl_name_has_split_word(name));
}

/* Fails if the first and the last class folder both contain the same split, as in `photos/train`
 * and `outlines/train`. `first` and `last` are the paths of an image in each. */
static fdl_status refuse_shared_split(const char *path, const char *first, const char *last,
                                      fdl_error *error)
{
    const size_t start = strlen(path) + 1;
    const char *first_rest = strchr(first + start, '/') + 1,
               *last_rest = strchr(last + start, '/') + 1;
    const size_t length = strcspn(first_rest, "/");
    fdl_text split;
    fdl_text_set(&split, "%.*s", (int)length, first_rest);
    if (!first_rest[length] || strncmp(first_rest, last_rest, length + 1) != 0 ||
        !is_only_layout_words(split.chars) || !fdl_name_has_split_word(split.chars))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "%.*s and %.*s both hold the split '%s', so they look like parts of a dataset, "
                    "not classes; give the path of one split, such as %.*s%s" UNLESS_CLASSES,
                    (int)(first_rest - first - 1), first, (int)(last_rest - last - 1), last,
                    split.chars, (int)(first_rest - first), first, split.chars);
}

/* Checks the first folder that holds images. `subfolders` are the folders inside it that hold
 * images, and `is_only_class` says that no other top-level folder has any. */
static fdl_status check_first_class(const char *folder, const char *name, bool is_only_class,
                                    const fdl_names *subfolders, fdl_error *error)
{
    if (is_only_class && (is_only_layout_words(name) || subfolders->count > 1))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "all images lie in the folder '%s', so all would get the same label; give "
                        "the path %s, or list '%s' in `classes` if it is a class",
                        name, folder, name);
    folder_pair splits = {0};
    FDL_TRY(find_splits(subfolders, &splits, error));
    if (!splits.names[0])
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "%s holds the splits '%s' and '%s', which would be mixed into one class; give "
                    "the path of one split, or give `classes` to read both",
                    folder, splits.names[0], splits.names[1]);
}

/* Lists the subfolders of `folder` that hold any of the first `count` images. Images in subfolders
 * are listed after those directly in `folder`, so the search runs backwards and usually stops at
 * the first path. */
static fdl_status list_subfolders_with_images(const char *folder, const fdl_names *images,
                                              int64_t count, fdl_names *subfolders,
                                              fdl_error *error)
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
        if (!fdl_names_add(subfolders, NULL, last))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

fdl_status fdl_folder_layout_require_classes(const char *path, const fdl_names *folders,
                                             const fdl_names *images, const int64_t *ends,
                                             fdl_error *error)
{
    FDL_TRY(fdl_folder_layout_refuse_splits(path, folders, error));
    FDL_TRY(refuse_parts(path, folders, images, ends, error));

    const int64_t first = fdl_find_end(ends, folders->count, 0);
    const char *name = fdl_names_at(folders, first);
    char folder[PATH_MAX + NAME_MAX + 2];
    snprintf(folder, sizeof folder, "%s/%s", path, name);
    fdl_names subfolders = {0};
    fdl_status status =
        list_subfolders_with_images(folder, images, ends[first], &subfolders, error);
    if (status == FDL_OK)
        status = check_first_class(folder, name, ends[first] == ends[folders->count - 1],
                                   &subfolders, error);
    fdl_names_free(&subfolders);
    if (status != FDL_OK || ends[first] == images->count)
        return status;
    return refuse_shared_split(path, fdl_names_at(images, ends[first] - 1),
                               fdl_names_at(images, images->count - 1), error);
}
