/* Reads a remote object: a file on a server, in the version that it had when it was first examined.
 *
 * All bytes that these functions return are of that version, as far as the object's validator can
 * tell, and no byte is missing. Transient failures are retried. A failure that remains is never
 * FDL_ERROR_DATA, so `on_error` cannot drop a good sample because of it. Error messages leave out
 * the URL. Once an object has been examined, any thread may read it. */
#ifndef FDL_IO_REMOTE_OBJECT_H
#define FDL_IO_REMOTE_OBJECT_H

#include "core/blob.h"
#include "io/remote/object_info.h"

#define FDL_OBJECT_HEAD_SIZE 512

/* Makes no request. The caller frees `*object`, also on failure. */
fdl_status fdl_object_new(fdl_client *client, const char *url, fdl_object **object,
                          fdl_error *error);

/* As fdl_object_new(), for the reply of S3 to a query. The query must be encoded and sorted. */
fdl_status fdl_object_new_query(fdl_client *client, const char *url, const char *query,
                                fdl_object **object, fdl_error *error);

/* Accepts NULL. */
void fdl_object_free(fdl_object *object);

/* Learns the object's version, and fills `head` with its first bytes, as far as it has any. This
 * may wait for a second if the file has only just been written. */
fdl_status fdl_object_examine(fdl_object *object, char head[FDL_OBJECT_HEAD_SIZE],
                              fdl_error *error);

/* Returns a copy of the object that reads through another client. The copy borrows the original's
 * strings, and is not freed. */
static inline fdl_object fdl_object_through(const fdl_object *object, fdl_client *client)
{
    return (fdl_object){client,          object->address,    object->s3,        false,
                        object->version, object->has_ranges, object->redirects, object->key};
}

fdl_status fdl_object_read(fdl_object *object, int64_t offset, void *bytes, size_t size,
                           fdl_error *error);

/* Writes the object's `size` bytes from `offset` into a file, at the position `to`. */
fdl_status fdl_object_copy(fdl_object *object, int64_t offset, int64_t size, int descriptor,
                           int64_t to, fdl_error *error);

/* Checks that the object has not changed. Call this after a download that no checksum covers: if a
 * file is overwritten while a web server sends it, the server goes on under the old validator. */
fdl_status fdl_object_confirm(fdl_object *object, fdl_error *error);

/* Downloads the whole of an object that has not been examined. Use it only for text whose syntax
 * shows whether it is complete. */
fdl_status fdl_object_load(fdl_object *object, size_t max_size, fdl_blob *text, fdl_error *error);

#endif
