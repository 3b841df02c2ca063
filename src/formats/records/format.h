/* What Feedline must know of a foreign format to read its records in any order.
 *
 * A format scans one plain file into an index. Finding the files, unpacking them, keeping their
 * indexes and sharing descriptors are the same for all. */
#ifndef FDL_FORMATS_RECORDS_FORMAT_H
#define FDL_FORMATS_RECORDS_FORMAT_H

#include <stdbool.h>

#include "core/blob.h"
#include "formats/records/scan_buffer.h"
#include "io/folder.h"

#define FDL_HEAD_SIZE 512
#define FDL_MAX_RECORD (1 << 30)

typedef struct fdl_extent {
    int64_t offset, size;
} fdl_extent;

/* Where one file's records lie. It is kept on the disk, so it holds no pointers of its own. */
typedef struct fdl_index {
    int64_t count;
    fdl_blob extents; /* one for each record, or none if they lie evenly: */
    fdl_extent first;
    int64_t stride;
    fdl_blob notes; /* whatever else the format has learnt */
    /* For saved states (file_hash.h). If the scan leaves it 0, pieces from all over the file are
     * hashed once a state is saved or resumed. */
    uint64_t data_hash;
} fdl_index;

struct fdl_record_file;

typedef struct fdl_format {
    /* With a version, and every parameter that shapes the index. NULL if a scan reads so little
     * that its index is not worth keeping. */
    const char *index_name;
    const char *const *endings; /* of the files that a folder stands for; ends with NULL */
    const char *records;        /* what they are, to say that a file has none; may be NULL */
    bool is_text;
    /* For a format that may start as a compressed file does: whether these bytes, up to
     * FDL_HEAD_SIZE of them, are its own. May be NULL. */
    bool (*starts)(const char *head, size_t size);
    /* Fills a zeroed index. Several threads scan at once. Messages leave out the path. */
    fdl_status (*scan)(const void *context, const fdl_file *file, fdl_index *index,
                       fdl_error *error);
    const void *context;

    /* These two are for a format whose files have others beside them, and are otherwise NULL. The
     * first edits the list of files to read. The second is called in place of `scan`. */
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
    fdl_blob_free(&index->notes);
    *index = (fdl_index){0};
}

#endif
