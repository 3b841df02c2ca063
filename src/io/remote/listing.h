/* Lists the objects of an S3 bucket that match a pattern. */
#ifndef FDL_IO_REMOTE_LISTING_H
#define FDL_IO_REMOTE_LISTING_H

#include "io/folder.h"

/* Appends the URLs of the matches to `urls`, in byte order. If `endings` is NULL, folders match
 * too. Otherwise a pattern that ends in a slash matches the folder's files that have one of the
 * endings. Error messages leave out the pattern. */
fdl_status fdl_s3_list(const char *pattern, const char *const *endings, fdl_names *urls,
                       fdl_error *error);

#endif
