/* What Feedline must know about a foreign file format to read its records in any order.
 *
 * A format only has to scan one plain (uncompressed) file and build a record index. Finding the
 * files, decompressing them, caching their indexes and sharing descriptors work the same way for
 * all formats. */
#ifndef FDL_FORMATS_RECORDS_FORMAT_H
#define FDL_FORMATS_RECORDS_FORMAT_H

#include <stdbool.h>

#include "core/blob.h"
#include "formats/records/scan_buffer.h"
#include "io/folder.h"

#define FDL_HEAD_SIZE 512
#define FDL_MAX_FOREIGN_RECORD_SIZE (1 << 30)

typedef struct fdl_extent {
    int64_t offset, size;
} fdl_extent;

/* A record index: where the records of one file lie. It is cached on the disk, so its blobs must
 * not contain pointers. */
typedef struct fdl_index {
    int64_t count;
    fdl_blob extents; /* one for each record; empty if `first` and `stride` describe them all */
    fdl_extent first;
    int64_t stride;
    fdl_blob metadata; /* anything else that the format's scan found */
    /* The content hash for saved states (see file_hash.h). If the scan leaves it 0, pieces from all
     * over the file are hashed when a state is first saved or resumed. */
    uint64_t data_hash;
    bool has_regular_rows, has_quoted_cells; /* see formats/csv/csv.h */
} fdl_index;

struct fdl_record_file;

typedef struct fdl_format {
    /* Identifies the format's indexes in the cache. It must include a version and every parameter
     * that affects the index. NULL if a scan reads so little that caching is not worthwhile. */
    const char *index_name;
    const char *const *endings; /* select the files in a folder; NULL-terminated */
    const char *records; /* what a record is, for the error that a file has none; may be NULL */
    bool is_text;
    /* Whether a file's first bytes, up to FDL_HEAD_SIZE of them, belong to this format. It is
     * needed if the format's files can start like compressed files. May be NULL. */
    bool (*starts)(const char *head, size_t size);
    /* Fills a zero-initialised index. Several threads may scan at once. Error messages omit the
     * path. */
    fdl_status (*scan)(const void *context, const fdl_file *file, fdl_index *index,
                       fdl_error *error);
    const void *context;

    /* These two are NULL unless the format's files have sidecar files. `choose_files` edits the
     * list of files to read. `scan_with_sidecar` is called in place of `scan`. */
    fdl_status (*choose_files)(fdl_names *paths, bool by_pattern, fdl_error *error);
    fdl_status (*scan_with_sidecar)(const void *context, const struct fdl_record_file *stored,
                                    const fdl_file *plain, fdl_index *index, fdl_error *error);
} fdl_format;

static inline fdl_status fdl_index_add(fdl_index *index, fdl_extent record, fdl_error *error)
{
    index->count++;
    return fdl_blob_append(&index->extents, &record, sizeof record, error);
}

static inline fdl_extent fdl_index_at(const fdl_index *index, int64_t number)
{
    if (index->extents.size > 0)
        return ((const fdl_extent *)index->extents.data)[number];
    return (fdl_extent){index->first.offset + number * index->stride, index->first.size};
}

static inline void fdl_index_free(fdl_index *index)
{
    fdl_blob_free(&index->extents);
    fdl_blob_free(&index->metadata);
    *index = (fdl_index){0};
}

#endif
