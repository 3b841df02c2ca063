#include "ops/sources/image_folder/classes.h"

#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/number.h"
#include "core/suggest.h"

enum {
    MAX_LISTED_NUMBERS = 1 << 20,
};

static fdl_status copy_names(const fdl_names *folders, fdl_arena *arena, fdl_classes *classes,
                             fdl_error *error)
{
    classes->count = folders->count;
    classes->names = fdl_arena_zeroed(arena, (size_t)folders->count, sizeof(char *));
    for (int64_t i = 0; classes->names && i < folders->count; i++) {
        if (!(classes->names[i] = fdl_arena_text(arena, fdl_names_at(folders, i))))
            return fdl_fail_memory(error);
    }
    return classes->names ? FDL_OK : fdl_fail_memory(error);
}

/* The index of the folder with this name, or -1. */
static int64_t find_folder(const fdl_names *folders, const char *name)
{
    for (int64_t low = 0, high = folders->count; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        const int order = strcmp(name, fdl_names_at(folders, middle));
        if (order == 0)
            return middle;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return -1;
}

/* Whether `given` is a path and not a list of names. A class name cannot contain a slash. A single
 * name is a class only if there is a folder of that name. */
static bool is_path(const fdl_list *given, const fdl_names *folders)
{
    return given->unsplit && (strchr(given->unsplit, '/') ||
                              (given->count == 1 && find_folder(folders, given->unsplit) < 0));
}

static fdl_status find_class_names(const fdl_names *folders, const fdl_list *given,
                                   fdl_arena *arena, fdl_classes *classes, fdl_error *error)
{
    if (given->count == 0)
        return copy_names(folders, arena, classes, error);
    if (!is_path(given, folders)) {
        classes->names = (const char **)given->texts;
        classes->count = given->count;
        classes->listed = true;
        return FDL_OK;
    }
    fdl_names others = {0};
    fdl_status status = fdl_folder_subfolders(given->unsplit, NULL, NULL, &others, error);
    if (status == FDL_OK)
        status = copy_names(&others, arena, classes, error);
    fdl_names_free(&others);
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "classes: ");
}

static fdl_status check_no_duplicates(const fdl_classes *classes, fdl_arena *arena,
                                      fdl_error *error)
{
    const size_t count = (size_t)classes->count;
    if (count < 2)
        return FDL_OK;
    const char **sorted = fdl_arena_copy(arena, classes->names, count * sizeof *sorted);
    if (!sorted)
        return fdl_fail_memory(error);
    qsort(sorted, count, sizeof *sorted, fdl_compare_texts);
    for (size_t i = 1; i < count; i++) {
        if (strcmp(sorted[i - 1], sorted[i]) == 0)
            return fdl_fail(error, FDL_ERROR_USAGE, "classes lists '%s' twice", sorted[i]);
    }
    return FDL_OK;
}

static fdl_status fail_unlisted(const char *folder, const fdl_classes *classes, fdl_error *error)
{
    fdl_suggestion suggestion = {folder};
    for (int64_t label = 0; label < classes->count; label++)
        fdl_suggestion_offer(&suggestion, classes->names[label]);
    fdl_fail(error, FDL_ERROR_DATA, "the folder '%s' is not among the classes", folder);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_DATA;
}

fdl_status fdl_classes_by_order(const fdl_names *folders, const fdl_list *given, fdl_arena *arena,
                                fdl_classes *classes, fdl_error *error)
{
    FDL_TRY(find_class_names(folders, given, arena, classes, error));
    FDL_TRY(check_no_duplicates(classes, arena, error));
    classes->labels = fdl_arena_zeroed(arena, (size_t)folders->count, sizeof(int64_t));
    if (!classes->labels)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < folders->count; i++)
        classes->labels[i] = -1;

    for (int64_t label = 0; label < classes->count; label++) {
        const int64_t folder = find_folder(folders, classes->names[label]);
        if (folder >= 0)
            classes->labels[folder] = label;
    }
    for (int64_t i = 0; i < folders->count; i++) {
        if (classes->labels[i] < 0)
            return fail_unlisted(fdl_names_at(folders, i), classes, error);
    }
    return FDL_OK;
}

static bool read_number(const char *name, int64_t *number)
{
    return !name[strspn(name, "0123456789")] && fdl_parse_int(name, number);
}

fdl_status fdl_classes_check_numeric_order(const fdl_classes *classes, fdl_error *error)
{
    int64_t first_unordered = -1;
    for (int64_t label = 0, previous = -1, number = 0; label < classes->count; label++) {
        if (classes->listed || !read_number(classes->names[label], &number))
            return FDL_OK;
        if (first_unordered < 0 && number < previous)
            first_unordered = label;
        previous = number;
    }
    if (first_unordered < 0)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "the class folders are named by numbers, and '%s' sorts before '%s'; give "
                    "`labels: number` to take each name as the label, or `labels: order` to number "
                    "the folders in that order, as torchvision does",
                    classes->names[first_unordered - 1], classes->names[first_unordered]);
}

/* Fails if two folders, such as 1 and 01, would get the same label. */
static fdl_status check_number_is_unique(const fdl_names *folders, const char *name,
                                         fdl_error *error)
{
    for (const char *shorter = name; *shorter == '0';) {
        if (find_folder(folders, ++shorter) >= 0)
            return fdl_fail(error, FDL_ERROR_DATA,
                            "labels: number would give the folders '%s' and '%s' the same label",
                            shorter, name);
    }
    return FDL_OK;
}

fdl_status fdl_classes_by_number(const fdl_names *folders, fdl_arena *arena, fdl_classes *classes,
                                 fdl_error *error)
{
    *classes =
        (fdl_classes){.labels = fdl_arena_zeroed(arena, (size_t)folders->count, sizeof(int64_t))};
    if (!classes->labels)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < folders->count; i++) {
        const char *name = fdl_names_at(folders, i);
        int64_t *label = &classes->labels[i];
        if (!read_number(name, label) || *label == INT64_MAX)
            return fdl_fail(error, FDL_ERROR_DATA,
                            "labels: number needs folders named 0, 1, 2 and so on, not '%s'", name);
        FDL_TRY(check_number_is_unique(folders, name, error));
        classes->count = FDL_MAX(classes->count, *label + 1);
    }
    if (classes->count > MAX_LISTED_NUMBERS)
        return FDL_OK;

    classes->names = fdl_arena_zeroed(arena, (size_t)classes->count, sizeof(char *));
    for (int64_t i = 0; classes->names && i < folders->count; i++) {
        if (!(classes->names[classes->labels[i]] = fdl_arena_text(arena, fdl_names_at(folders, i))))
            return fdl_fail_memory(error);
    }
    return classes->names ? FDL_OK : fdl_fail_memory(error);
}
