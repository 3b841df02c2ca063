/* Files that can be made again, kept in the user's cache folder up to a size.
 *
 * Any number of threads and processes share it. An entry is made by one of them while the others
 * wait, and appears whole or not at all. Those that were opened longest ago make room, and stay
 * readable for whoever has them open. A key must cover all that its entry depends on. The user may
 * delete the folder at any time, and its locks with it. */
#ifndef FDL_IO_DISK_CACHE_H
#define FDL_IO_DISK_CACHE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <xxhash.h>

#include "core/text.h"
#include "io/file.h"

typedef struct fdl_disk_cache {
    const char *name;
    fdl_text folder;
    int64_t limit; /* in bytes; entries that are being made come on top */
    bool durable;  /* entries reach the disk before they appear, since they have no checksums */
    bool in_place; /* entries are opened for writing, and filled in after they have appeared */
    atomic_bool *counted; /* whether this process has added up the folder */
} fdl_disk_cache;

typedef struct fdl_cache_entry {
    XXH128_hash_t key;
    /* Writes the entry, if it is missing. */
    fdl_status (*make)(void *context, int descriptor, fdl_error *error);
    void *context;
    const atomic_bool *stopped; /* ends the wait for another maker; may be NULL */
} fdl_cache_entry;

fdl_status fdl_disk_cache_open_indexes(fdl_disk_cache *cache, fdl_error *error);

/* The durable one for copies of the user's data, whose limit is FEEDLINE_CACHE_SIZE. */
fdl_status fdl_disk_cache_open_data(fdl_disk_cache *cache, fdl_error *error);

/* The caller closes `file`. */
fdl_status fdl_disk_cache_get(const fdl_disk_cache *cache, const fdl_cache_entry *entry,
                              fdl_file *file, fdl_error *error);

/* These two neither make an entry nor wait for one. */
bool fdl_disk_cache_find(const fdl_disk_cache *cache, XXH128_hash_t key, fdl_file *file);
bool fdl_disk_cache_has(const fdl_disk_cache *cache, XXH128_hash_t key);

/* A file beside the entries, which is gone once it is closed. */
fdl_status fdl_disk_cache_open_unnamed(const fdl_disk_cache *cache, int *descriptor,
                                       fdl_error *error);

/* For an entry that turned out to be damaged. */
void fdl_disk_cache_drop(const fdl_disk_cache *cache, XXH128_hash_t key);

#endif
