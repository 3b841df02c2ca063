/* The objects of an S3 bucket that a pattern stands for. */
#ifndef FDL_IO_REMOTE_LISTING_H
#define FDL_IO_REMOTE_LISTING_H

#include "io/folder.h"

/* Appends their URLs, in byte order. Without `endings`, folders match too. With them, a URL that
 * ends in a slash stands for the folder's files that have one. Messages leave out the pattern. */
fdl_status fdl_s3_list(const char *pattern, const char *const *endings, fdl_names *urls,
                       fdl_error *error);

#endif
