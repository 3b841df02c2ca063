/* Reads the error reply of an S3 server, and advises the user what to do about it. */
#ifndef FDL_IO_REMOTE_S3_ERROR_H
#define FDL_IO_REMOTE_S3_ERROR_H

#include "core/text.h"
#include "io/remote/object_info.h"

/* A string is empty unless the reply has it in a form that cannot contain a secret. */
typedef struct fdl_s3_error {
    long status;
    fdl_text code;   /* such as NoSuchKey */
    fdl_text region; /* the AWS region that the bucket is in */
} fdl_s3_error;

/* `body` is the start of the reply, and `region_header` is its x-amz-bucket-region. `store` is NULL
 * if the reply is not from the bucket's own store. The result then has no AWS region. */
fdl_s3_error fdl_s3_error_read(const fdl_s3 *store, long status, const char *body,
                               const char *region_header);

/* Adds the likely cause to the message, if there is one. */
void fdl_s3_error_advise(const fdl_s3_error *s3_error, const fdl_object *object, fdl_error *error);

#endif
