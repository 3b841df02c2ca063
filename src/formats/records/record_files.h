/* The files of one source, with their records numbered consecutively across files. After opening,
 * any thread may read. */
#ifndef FDL_FORMATS_RECORDS_RECORD_FILES_H
#define FDL_FORMATS_RECORDS_RECORD_FILES_H

#include <feedline/operator.h>

#include "formats/records/record_file.h"
#include "io/folder.h"
#include "io/gather.h"

/* A zero-initialised value is safe to close. */
typedef struct fdl_record_files {
    fdl_names paths;
    int64_t hash_budget; /* for all files together; the caller sets it */
    fdl_record_file *files;
    int64_t count;
    int64_t *ends; /* for each file, the number of the record after its last */
    int64_t records;
    int64_t size;               /* of all the plain files */
    bool exceed_cache;          /* the plain copies do not all fit in the disk cache */
    fdl_client *client;         /* owned; NULL unless a path is a URL */
    fdl_client **shared_client; /* see fdl_client_share(); the caller may set it before opening */
    fdl_open_files *open;
    fdl_gather *gather; /* NULL if `exceed_cache`, since a mapping would keep an evicted copy */
} fdl_record_files;

/* How scanning is divided among threads and ranks. */
typedef struct fdl_scanners {
    int threads;
    /* Each rank starts at a different file, and reuses the indexes that the others cache. */
    int rank, world;
} fdl_scanners;

/* Opens and indexes the files in `files->paths`, which the caller has set. Error messages name the
 * file. */
fdl_status fdl_record_files_open(fdl_record_files *files, const fdl_format *format,
                                 fdl_scanners scanners, fdl_error *error);

/* Like fdl_record_files_open(), for a single file. `client` must outlive `files`. */
fdl_status fdl_record_files_open_one(fdl_record_files *files, const char *path,
                                     const fdl_format *format, fdl_client *client,
                                     fdl_error *error);

void fdl_record_files_close(fdl_record_files *files);

/* Returns the file that holds a record, and sets `*number` to the record's number in that file. */
const fdl_record_file *fdl_record_files_locate(const fdl_record_files *files, int64_t record,
                                               int64_t *number);

/* Fails if the file ends within the extent. `stopped` may be NULL. Error messages omit the path. */
fdl_status fdl_record_files_read(const fdl_record_files *files, const fdl_record_file *file,
                                 fdl_extent extent, void *bytes, const atomic_bool *stopped,
                                 fdl_error *error);

/* fdl_gather_read(), with a check that the files have not changed. */
int64_t fdl_record_files_gather(const fdl_record_files *files, const fdl_file_part *parts,
                                int64_t count, char *to);

/* Fails if the file has changed since it was indexed. It neither unpacks nor downloads the file,
 * but returns FDL_END if that would be needed. */
fdl_status fdl_record_files_check(const fdl_record_files *files, int64_t number);

/* Computes the hash of all files, for a saved state. Files that have no hash yet are read, unless
 * the cache folder has the result. Error messages name the file. */
fdl_status fdl_record_files_hash(const fdl_record_files *files, uint64_t *hash, fdl_error *error);

/* Asks the kernel to start reading a record. */
void fdl_record_files_prefetch(const fdl_record_files *files, int64_t record);

#endif
