/* Lists folders in an order that does not depend on the file system.
 *
 * Links are followed. Hidden names are ignored. So are the files and folders that operating systems
 * and tools leave behind, such as Thumbs.db and __MACOSX. */
#ifndef FDL_IO_FOLDER_H
#define FDL_IO_FOLDER_H

#include <feedline/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A list of strings, packed into one buffer so that millions fit. A zero-initialised list is
 * empty. */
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

/* Appends "folder/name", or just the name if `folder` is NULL. Returns false when out of memory. */
bool fdl_names_add(fdl_names *names, const char *folder, const char *name);

/* Sorts the names from index `first` to the end, in byte order. */
void fdl_names_sort(fdl_names *names, int64_t first);

void fdl_names_free(fdl_names *names);

/* A qsort() comparison for an array of strings, in byte order. */
int fdl_compare_texts(const void *a, const void *b);

/* Whether listings ignore this name, because it is hidden or belongs to a system or a tool. */
bool fdl_name_is_ignored(const char *name);

typedef bool (*fdl_name_filter)(void *context, const char *name);

/* Appends the names of the folders in `path`, in byte order. A broken link may have pointed to a
 * folder, so it is an error unless `is_file` accepts its name. `is_file` may be NULL. */
fdl_status fdl_folder_subfolders(const char *path, fdl_name_filter is_file, void *context,
                                 fdl_names *names, fdl_error *error);

/* Appends the paths of the files in `path` whose names pass the filter, in byte order. The filter
 * sees each file once. A broken link counts as a file, so that reading it reports the missing
 * target.
 *
 * With `deep`, the files of all subfolders follow, folder by folder in the order of the folders'
 * paths. A link that forms a cycle is then an error. So is a broken link whose name has no
 * extension. */
fdl_status fdl_folder_files(const char *path, bool deep, fdl_name_filter filter, void *context,
                            fdl_names *paths, fdl_error *error);

/* Creates any missing parent folders of `path`. */
fdl_status fdl_folder_make_parents(const char *path, fdl_error *error);

#endif
