/* A file on a server, in the version that it had when it was first examined.
 *
 * All bytes that these calls give are of that version, as far as its marks tell, and none is
 * missing. Passing trouble is retried. What remains is never FDL_ERROR_DATA, so that `on_error`
 * cannot lose a good sample to it. Messages leave out the URL. Once it has been examined, any
 * thread may read. */
#ifndef FDL_IO_REMOTE_OBJECT_H
#define FDL_IO_REMOTE_OBJECT_H

#include <xxhash.h>

#include "core/blob.h"
#include "io/remote/client.h"

#define FDL_OBJECT_HEAD_SIZE 512

/* What a server says of an object. A text is empty if it says nothing. */
typedef struct fdl_version_marks {
    int64_t size; /* or -1 */
    char tag[128], modified[40], coding[16];
} fdl_version_marks;

typedef struct fdl_object {
    fdl_client *client;
    char *address;        /* it may hold secrets; in S3, it is the address in the user's region */
    fdl_s3_target s3;     /* zeroed unless it is in S3 */
    atomic_bool given_up; /* retrying has not helped, so no other thread need sit it out again */

    fdl_version_marks version;
    bool has_ranges, redirects;
    XXH128_hash_t key;   /* differs for another object, and for another version */
    bool is_unavailable; /* examining it failed because the server lacks it or denies access */
} fdl_object;

/* Asks no server. The caller frees `*object`, also on failure. */
fdl_status fdl_object_new(fdl_client *client, const char *url, fdl_object **object,
                          fdl_error *error);

/* The same for the reply of S3 to a query, which is encoded and sorted. */
fdl_status fdl_object_new_query(fdl_client *client, const char *url, const char *query,
                                fdl_object **object, fdl_error *error);

/* Takes NULL. */
void fdl_object_free(fdl_object *object);

static inline bool fdl_object_is_s3(const fdl_object *object)
{
    return object->s3.bucket != NULL;
}

/* Learns its version, and gives as many of its first bytes as there are. It may wait a second for a
 * file that has only just been written. */
fdl_status fdl_object_examine(fdl_object *object, char head[FDL_OBJECT_HEAD_SIZE],
                              fdl_error *error);

/* Whether its server would show that it has been replaced by another of the same size. */
static inline bool fdl_object_is_marked(const fdl_object *object)
{
    return object->version.tag[0] || object->version.modified[0];
}

/* The same object, read through another client. It only borrows. */
static inline fdl_object fdl_object_through(const fdl_object *object, fdl_client *client)
{
    return (fdl_object){client,          object->address,    object->s3,        false,
                        object->version, object->has_ranges, object->redirects, object->key};
}

fdl_status fdl_object_read(fdl_object *object, int64_t offset, void *bytes, size_t size,
                           fdl_error *error);

fdl_status fdl_object_fail_changed(fdl_error *error);

/* Writes `size` bytes from `offset` into a file, at `to`. */
fdl_status fdl_object_copy(fdl_object *object, int64_t offset, int64_t size, int descriptor,
                           int64_t to, fdl_error *error);

/* A web server goes on sending a file that is being overwritten, under the marks that it began
 * with. So this follows a download that no checksum covers. */
fdl_status fdl_object_confirm(fdl_object *object, fdl_error *error);

/* All of one that was not examined, for text that shows by itself whether it is whole. */
fdl_status fdl_object_load(fdl_object *object, size_t largest, fdl_blob *text, fdl_error *error);

#endif
