#include "ops/sources/path_hints.h"

#include <feedline/dataset.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/text.h"
#include "formats/unsupported.h"
#include "io/paths.h"

enum {
    MAX_EXAMINED = 16, /* files per folder, and subfolders per folder */
    MAX_FOLDERS_IN_MESSAGE = 4,
};

static bool accept_all(void *context, const char *name)
{
    return true;
}

/* The name of the source that probably reads `path`, or NULL if the evidence is weak. It is weak
 * for image_folder, which any folder matches, and for the extensions .txt and .bin. `tried` is the
 * source that has failed. */
static const char *likely_source(const char *path, const char *tried)
{
    const char *source = fdl_recognise(path);
    if (!source || strcmp(source, "image_folder") == 0)
        return NULL;
    const bool is_weak_guess = strcmp(source, "text") == 0 || strcmp(source, "tokens") == 0;
    if (strcmp(tried, "tokens") == 0 && strcmp(source, "npy") == 0) /* `tokens` reads .npy too */
        return tried;
    return is_weak_guess && strcmp(source, tried) != 0 ? NULL : source;
}

/* Each mention_*() function returns whether it added to the message. */

static bool mention_other_format(const char *folder, fdl_error *error)
{
    fdl_names files = {0};
    fdl_folder_files(folder, false, accept_all, NULL, &files, NULL);
    bool found = false;
    for (int64_t i = 0; !found && i < FDL_MIN(files.count, MAX_EXAMINED); i++) {
        fdl_error cause;
        found = fdl_refuse_unsupported_file(fdl_names_at(&files, i), &cause) != FDL_OK;
        if (found)
            fdl_error_append(error, ". It holds %s: %s", fdl_names_at(&files, i), cause.message);
    }
    fdl_names_free(&files);
    return found;
}

static void list_subfolders(const char *folder, fdl_names *paths)
{
    fdl_names names = {0};
    fdl_folder_subfolders(folder, accept_all, NULL, &names, NULL);
    for (int64_t i = 0; i < FDL_MIN(names.count, MAX_EXAMINED); i++)
        fdl_names_add(paths, folder, fdl_names_at(&names, i));
    fdl_names_free(&names);
}

/* Returns `tried` if it is among `sources`, and otherwise the first entry that is not NULL. */
static const char *choose_source(const char *const *sources, int64_t count, const char *tried)
{
    const char *first = NULL;
    for (int64_t i = 0; i < count; i++) {
        if (sources[i] && strcmp(sources[i], tried) == 0)
            return tried;
        first = first ? first : sources[i];
    }
    return first;
}

static bool mention_data_in(const fdl_names *folders, const char *tried, fdl_error *error)
{
    const char *sources[MAX_EXAMINED];
    for (int64_t i = 0; i < folders->count; i++)
        sources[i] = likely_source(fdl_names_at(folders, i), tried);
    const char *source = choose_source(sources, folders->count, tried);
    fdl_text named = {""};
    int count = 0;
    for (int64_t i = 0; source && i < folders->count; i++) {
        if (sources[i] && strcmp(sources[i], source) == 0 && ++count <= MAX_FOLDERS_IN_MESSAGE)
            fdl_text_append(&named, "%s%s", count > 1 ? ", " : "", fdl_names_at(folders, i));
    }
    if (source)
        fdl_error_append(error, ". One folder further down there is data for the source `%s`: %s%s",
                         source, named.chars, count > MAX_FOLDERS_IN_MESSAGE ? " and more" : "");
    return source != NULL;
}

static bool mention_subfolders(const char *source, const char *folder, fdl_error *error)
{
    fdl_names subfolders = {0};
    list_subfolders(folder, &subfolders);
    bool mentioned = mention_data_in(&subfolders, source, error);
    for (int64_t i = 0; !mentioned && i < subfolders.count; i++)
        mentioned = mention_other_format(fdl_names_at(&subfolders, i), error);
    fdl_names_free(&subfolders);
    return mentioned;
}

/* Whether the message is about one file in `folder`. Hints about the folder would not help then. */
static bool is_about_file_in(const char *folder, const fdl_error *error)
{
    fdl_text start;
    fdl_text_set(&start, "%s/", folder);
    return fdl_path_is_folder(folder) && strstr(error->message, start.chars);
}

void fdl_explain_path(const char *source, const char *path, fdl_error *error)
{
    if (!error || fdl_check_format(path, error) != FDL_OK || fdl_path_is_url(path) ||
        is_about_file_in(path, error))
        return;
    const bool is_folder = fdl_path_is_folder(path);
    if (is_folder && mention_other_format(path, error))
        return;
    const char *likely = likely_source(path, source);
    if (likely ? strcmp(likely, source) == 0
               : !is_folder || mention_subfolders(source, path, error))
        return;
    if (likely)
        fdl_error_append(error, ". It looks like data for the source `%s`", likely);
    if (strcmp(source, "shards") == 0)
        fdl_error_append(error, "; `feedline pack` makes shards of it");
}

void fdl_explain_source_failure(const fdl_operator *op, fdl_error *error)
{
    const char *path = fdl_operator_path(op);
    if (path && !fdl_operator_is_users(op))
        fdl_explain_path(op->name, path, error);
}
