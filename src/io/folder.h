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

void fdl_names_free(fdl_names *names);

typedef bool (*fdl_name_filter)(const void *context, const char *name);

/* Appends the names of the folders in `path`, in byte order. */
fdl_status fdl_folder_subfolders(const char *path, fdl_names *names, fdl_error *error);

/* Appends the paths of the files in `path` whose names pass the filter, in byte order. With
 * `deep`, those of every folder below follow, folder by folder in the order of their paths. */
fdl_status fdl_folder_files(const char *path, bool deep, fdl_name_filter filter,
                            const void *context, fdl_names *paths, fdl_error *error);

#endif
