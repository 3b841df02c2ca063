/* Turns an s3:// URL into an http(s):// address, and holds the credentials and other settings from
 * the AWS_* variables. */
#ifndef FDL_IO_REMOTE_S3_H
#define FDL_IO_REMOTE_S3_H

#include <stdbool.h>

#include "core/arena.h"
#include "core/error.h"

#define FDL_S3_DEFAULT_REGION "us-east-1"

/* A string is NULL if it is not set. */
typedef struct fdl_s3 {
    const char *key, *secret, *token;
    const char *region, *endpoint, *certificates;
    const char *addressing_style;
    /* The AWS regions that servers have named for their buckets. Copies of this struct share the
     * list. */
    struct fdl_bucket_regions *learned;
} fdl_s3;

/* What a request asks for. The caller frees it with fdl_s3_target_free(), also on failure. */
typedef struct fdl_s3_target {
    char *bucket;
    char *resource; /* what follows the bucket in an address: the key and the query, encoded */
} fdl_s3_target;

/* Returns a copy of an environment variable, or NULL if it is unset or empty. Sets `*failed` when
 * out of memory. */
const char *fdl_copy_variable(const char *name, fdl_arena *arena, bool *failed);

/* Reads the settings. The caller frees `s3`, also on failure, and before it frees the arena. */
fdl_status fdl_s3_read(fdl_s3 *s3, fdl_arena *arena, fdl_error *error);
void fdl_s3_free(fdl_s3 *s3);

/* Parses the URL, and also checks the settings. `query` must be encoded and sorted, or empty. */
fdl_status fdl_s3_target_parse(const fdl_s3 *s3, const char *url, const char *query,
                               fdl_s3_target *target, fdl_error *error);
void fdl_s3_target_free(fdl_s3_target *target);

/* The first function returns the AWS region that a server has named for the bucket, or else the
 * user's AWS region, which may be NULL. The second records what a server has named. Any thread may
 * call both. */
const char *fdl_s3_region(const fdl_s3 *s3, const char *bucket);
fdl_status fdl_s3_learn_region(const fdl_s3 *s3, const char *bucket, const char *region,
                               fdl_error *error);

/* Whether the text is safe to use as an AWS region in a host name and in a signature. */
bool fdl_s3_is_region(const fdl_s3 *s3, const char *text);

/* Returns the target's http(s):// address, which the caller frees, or NULL when out of memory.
 * `region` may be NULL. */
char *fdl_s3_address(const fdl_s3 *s3, const fdl_s3_target *target, const char *region);

/* Whether a redirect to this address stays in the bucket's store and needs a signature there. */
bool fdl_s3_signs_for(const fdl_s3 *s3, const char *bucket, const char *address);

#endif
