/* What is known about one file of records. record_file.h fills this in, and cached_index.h stores
 * part of it. */
#ifndef FDL_FORMATS_RECORDS_FILE_INFO_H
#define FDL_FORMATS_RECORDS_FILE_INFO_H

#include <xxhash.h>

#include "formats/records/format.h"
#include "io/remote/object.h"
#include "io/unpack.h"

typedef struct fdl_record_file {
    /* The caller sets these three fields. Indexing removes a URL's secrets from `path`. */
    const char *path;
    fdl_client *client;  /* may be NULL for a local file */
    int64_t hash_budget; /* at most this many bytes are hashed, unless the scan does the hashing */

    const char *given_path; /* `path` as the caller set it, with any secrets */
    char *absolute;         /* since the program may change its working folder */
    fdl_object *object;     /* NULL for a local file */
    int64_t stored_size, modified;
    uint64_t inode;
    /* Set by the caller once it reads the stored file only through a memory mapping. */
    bool is_mapped;
    XXH128_hash_t key; /* identifies this file and its current version */
    fdl_packing packing;

    int64_t size;        /* of the plain file */
    uint64_t head_hash;  /* of the plain file's first bytes */
    uint64_t whole_hash; /* of the whole file if its server reports no version; otherwise 0 */
    uint64_t data_hash;  /* for saved states; 0 if not computed yet */
    fdl_index index;
} fdl_record_file;

#endif
