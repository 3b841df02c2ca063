/* Listing folders in an order that does not depend on the file system.
 *
 * Links are followed. Hidden names, and the litter that operating systems and tools leave among
 * people's files, are left out. */
#ifndef FDL_IO_FOLDER_H
#define FDL_IO_FOLDER_H

#include <feedline/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A list of strings, packed so that millions fit. A zeroed list is empty. */
typedef struct fdl_names {
    char *text;
    size_t text_size, text_capacity;
    size_t *starts;
    int64_t count, capacity;
} fdl_names;

static inline const char *fdl_names_at(const fdl_names *names, int64_t index)
{
    return names->text + names->starts[index];
}

/* Appends "folder/name", or just the name if `folder` is NULL. False when out of memory. */
bool fdl_names_add(fdl_names *names, const char *folder, const char *name);

/* Puts those from `first` on in byte order. */
void fdl_names_sort(fdl_names *names, int64_t first);

void fdl_names_free(fdl_names *names);

/* For qsort() of an array of strings, in byte order. */
int fdl_compare_texts(const void *a, const void *b);

/* Whether a file or folder of this name is hidden, or litter. */
bool fdl_name_is_litter(const char *name);

typedef bool (*fdl_name_filter)(void *context, const char *name);

/* Appends the names of the folders in `path`, in byte order. A broken link may stand for one, so it
 * is an error unless its name passes `is_file`, which may be NULL. */
fdl_status fdl_folder_subfolders(const char *path, fdl_name_filter is_file, void *context,
                                 fdl_names *names, fdl_error *error);

/* Appends the paths of the files in `path` whose names pass the filter, in byte order. The filter
 * sees each file once. A broken link counts as a file, so that reading it reports the loss.
 *
 * With `deep`, the files of every folder below follow, folder by folder in the order of their
 * paths. A link that leads in a circle is then an error, as is a broken one with no extension. */
fdl_status fdl_folder_files(const char *path, bool deep, fdl_name_filter filter, void *context,
                            fdl_names *paths, fdl_error *error);

/* Makes those of the folders above `path` that are missing. */
fdl_status fdl_folder_make_parents(const char *path, fdl_error *error);

#endif
