/* The files of one source, whose records are numbered through. After opening, any thread may read.
 */
#ifndef FDL_FORMATS_RECORDS_RECORD_FILES_H
#define FDL_FORMATS_RECORDS_RECORD_FILES_H

#include <feedline/operator.h>

#include "formats/records/record_file.h"
#include "io/folder.h"
#include "io/open_files.h"

/* A zeroed one may be closed. */
typedef struct fdl_record_files {
    fdl_names paths;
    int64_t hash_budget; /* for all files together; the caller sets it */
    fdl_record_file *files;
    int64_t count;
    int64_t *ends; /* of each file, as record numbers */
    int64_t records;
    int64_t size;               /* of all, as plain files */
    bool outgrow_cache;         /* their plain copies do not fit in it together */
    fdl_client *client;         /* its own; NULL unless it was opened with a URL */
    fdl_client **shared_client; /* see fdl_client_share(); the caller may set it before opening */
    fdl_open_files *open;
} fdl_record_files;

/* How the scanning is shared out. */
typedef struct fdl_scanners {
    int threads;
    int rank, world; /* each rank starts at another file, and finds the others' indexes kept */
} fdl_scanners;

/* Opens the `paths` that the caller has put there. Messages name the file. */
fdl_status fdl_record_files_open(fdl_record_files *files, const fdl_format *format,
                                 fdl_scanners scanners, fdl_error *error);

/* The same for one file, with a client that outlives it. */
fdl_status fdl_record_files_open_one(fdl_record_files *files, const char *path,
                                     const fdl_format *format, fdl_client *client,
                                     fdl_error *error);

void fdl_record_files_close(fdl_record_files *files);

/* The file that holds a record, and the record's number within it. */
const fdl_record_file *fdl_record_files_locate(const fdl_record_files *files, int64_t record,
                                               int64_t *number);

/* All bytes must be there. `stopped` may be NULL. The message leaves out the path. */
fdl_status fdl_record_files_read(const fdl_record_files *files, const fdl_record_file *file,
                                 fdl_extent extent, void *bytes, const atomic_bool *stopped,
                                 fdl_error *error);

/* The hash of all files, for a saved state. It reads those that have not been hashed yet, unless
 * the cache folder has the result. Messages name the file. */
fdl_status fdl_record_files_hash(const fdl_record_files *files, uint64_t *hash, fdl_error *error);

/* Asks the kernel to start reading a record. */
void fdl_record_files_prefetch(const fdl_record_files *files, int64_t record);

#endif
