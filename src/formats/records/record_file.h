/* One file of records in a foreign format, with its index.
 *
 * A file that is packed or on a server is read from a plain copy in the disk cache, which is made
 * again if it has had to make room. Messages leave out the path. */
#ifndef FDL_FORMATS_RECORDS_RECORD_FILE_H
#define FDL_FORMATS_RECORDS_RECORD_FILE_H

#include <stdatomic.h>
#include <xxhash.h>

#include "formats/records/format.h"
#include "io/remote/object.h"
#include "io/unpack.h"

typedef struct fdl_record_file {
    /* The caller sets these three. Indexing takes a URL's secrets out of `path`. */
    const char *path;
    fdl_client *client;  /* may be NULL for a local file */
    int64_t hash_budget; /* the most bytes to hash, unless the format hashes as it scans */

    const char *given_path; /* `path` as the caller set it, with any secrets */
    char *absolute;         /* the program may change its working folder */
    fdl_object *object;     /* NULL unless it is on a server */
    int64_t stored_size, modified;
    uint64_t inode;
    bool is_mapped; /* the caller sets this once it reads the stored file only through a mapping */
    XXH128_hash_t key; /* differs for another file, and once this one has changed */
    fdl_packing packing;

    int64_t size;        /* as a plain file */
    uint64_t head_hash;  /* of its first plain bytes */
    uint64_t whole_hash; /* of all, if its server marks no versions; or else 0 */
    uint64_t data_hash;  /* for saved states; 0 if it has not been taken */
    fdl_index index;
} fdl_record_file;

/* Takes the index from the cache folder, or scans the file and leaves the index there. */
fdl_status fdl_record_file_index(fdl_record_file *file, const fdl_format *format, fdl_error *error);

/* Opens its plain form. `stopped` may be NULL. */
fdl_status fdl_record_file_open(const fdl_record_file *file, const atomic_bool *stopped,
                                fdl_file *plain, fdl_error *error);

/* Opens that only if it is in the cache. */
bool fdl_record_file_find_copy(const fdl_record_file *file, fdl_file *plain);

/* For a plain copy that turned out to be damaged. */
void fdl_record_file_drop_copy(const fdl_record_file *file);

static inline bool fdl_record_file_is_copied(const fdl_record_file *file)
{
    return file->object || file->packing != FDL_PLAIN;
}

/* Whether its records can be asked of a server one by one, and be trusted. */
static inline bool fdl_record_file_has_ranges(const fdl_record_file *file)
{
    return file->object && file->object->has_ranges && fdl_object_is_marked(file->object) &&
           file->packing == FDL_PLAIN;
}

/* Fails if the file behind a descriptor of its plain form has been written to since. */
fdl_status fdl_record_file_check(const fdl_record_file *file, int descriptor, fdl_error *error);

/* Hashes pieces from all over a file whose format does not hash as it scans. Fails if the file has
 * changed since it was indexed. */
fdl_status fdl_record_file_hash(const fdl_record_file *file, int descriptor, uint64_t *hash,
                                fdl_error *error);

void fdl_record_file_free(fdl_record_file *file);

#endif
