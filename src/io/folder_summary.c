#include "io/folder_summary.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <xxhash.h>

enum {
    MAX_ENTRIES = 500, /* listing more would delay the first batch */
    BIT_COUNT = 8 * sizeof(fdl_folder_summary),
};

static unsigned bit_of(const char *path)
{
    return (unsigned)(XXH3_64bits(path, strcspn(path, "/")) % BIT_COUNT);
}

/* Returns whether all entries were added. */
static bool add_entries(fdl_folder_summary *summary, DIR *listing)
{
    for (int count = 0; count < MAX_ENTRIES; count++) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry)
            return errno == 0;
        const unsigned bit = bit_of(entry->d_name);
        summary->bits[bit / 8] |= (uint8_t)(1U << bit % 8);
    }
    return false;
}

void fdl_folder_summary_read(fdl_folder_summary *summary, const char *folder)
{
    *summary = (fdl_folder_summary){0};
    DIR *listing = opendir(folder);
    if (!listing || !add_entries(summary, listing))
        memset(summary->bits, UINT8_MAX, sizeof summary->bits);
    if (listing)
        closedir(listing);
}

bool fdl_folder_summary_may_hold(const fdl_folder_summary *summary, const char *path)
{
    while (strncmp(path, "./", 2) == 0)
        path += 1 + strspn(path + 1, "/");
    const unsigned bit = bit_of(path);
    /* Some file systems do not list `..`. */
    return strncmp(path, "../", 3) == 0 || summary->bits[bit / 8] >> bit % 8 & 1;
}
