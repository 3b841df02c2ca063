/* What an S3 server says when it does not give an object, and what the user can do about it. */
#ifndef FDL_IO_REMOTE_S3_REFUSAL_H
#define FDL_IO_REMOTE_S3_REFUSAL_H

#include "core/text.h"
#include "io/remote/object.h"

/* A text is empty unless the reply has it in a form that cannot echo a secret. */
typedef struct fdl_s3_refusal {
    long status;
    fdl_text code;   /* such as NoSuchKey */
    fdl_text region; /* that the bucket is in */
} fdl_s3_refusal;

/* `body` is the start of the reply, and `region_header` its x-amz-bucket-region. `store` is NULL if
 * the reply is not from the bucket's own store, and the region is then left out. */
fdl_s3_refusal fdl_s3_refusal_read(const fdl_s3 *store, long status, const char *body,
                                   const char *region_header);

/* Adds the likely cause to the message, if there is one. */
void fdl_s3_refusal_advise(const fdl_s3_refusal *refusal, const fdl_object *object,
                           fdl_error *error);

#endif
