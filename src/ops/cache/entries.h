/* What a cache stores of its samples, and the count of their bytes. Safe from any thread. */
#ifndef FDL_OPS_CACHE_ENTRIES_H
#define FDL_OPS_CACHE_ENTRIES_H

#include "core/value.h"
#include "device/image/store.h"
#include "ops/cache/index.h"

/* The large value of a sample, which records may share, and which may lie on the device. */
typedef struct fdl_cached_image {
    uint64_t hash[2]; /* if it may be shared */
    fdl_tensor
        tensor; /* for an image on the device: no data, or only a file's header and sidecars */
    fdl_resident resident;
} fdl_cached_image;

typedef struct fdl_cached_record {
    fdl_cached_image *image; /* NULL if the cache has no such column */
    size_t image_size;       /* the bytes at `image`, with any data on the host */
    fdl_tensor values[];     /* of the other columns */
} fdl_cached_record;

typedef struct fdl_cache_entries {
    /* These never change. */
    size_t limit;
    const int *columns; /* the ids of the columns in `values` */
    int column_count;
    int image, key;         /* column ids, or -1 */
    fdl_image_store *store; /* for the images, or NULL */
    bool of_files;          /* the store holds JPEGs; files without a seek index stay on the host */
    atomic_int_fast64_t *bytes;      /* that count against `limit` */
    atomic_int_fast64_t *host_space; /* free space for the files that stay on the host */
    fdl_cache_index *by_record, *by_key;
} fdl_cache_entries;

/* Stores a sample's values, which are indexed by column id, unless the record is cached already.
 * NULL if the cache is full. */
fdl_cached_record *fdl_cache_entries_add(const fdl_cache_entries *entries, int64_t record,
                                         const fdl_value *values);

#endif
