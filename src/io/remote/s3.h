/* Where an s3:// URL lies and who asks for it, by the AWS_* variables alone. */
#ifndef FDL_IO_REMOTE_S3_H
#define FDL_IO_REMOTE_S3_H

#include <curl/curl.h>
#include <stdbool.h>

#include "core/arena.h"
#include "core/error.h"

/* A field is NULL if its variables are unset. */
typedef struct fdl_s3 {
    const char *key, *secret, *token;
    const char *region, *endpoint, *certificates;
} fdl_s3;

/* A copy of the variable, or NULL if it is unset or empty. Sets `*failed` when out of memory. */
const char *fdl_keep_variable(const char *name, fdl_arena *arena, bool *failed);

fdl_status fdl_s3_read(fdl_s3 *s3, fdl_arena *arena, fdl_error *error);

/* The http(s):// address of an object. `query` is encoded and sorted, or empty. The caller frees
 * `*address`, also on failure. */
fdl_status fdl_s3_address(const fdl_s3 *s3, const char *url, const char *query, char **address,
                          fdl_error *error);

/* Has a GET signed, if there are keys. False when out of memory. */
bool fdl_s3_sign(const fdl_s3 *s3, CURL *handle, struct curl_slist **headers);

/* Adds "name: value". False when out of memory. */
bool fdl_add_header(struct curl_slist **headers, const char *name, const char *value);

#endif
