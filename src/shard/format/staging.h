/* The hidden folder in which a dataset is written, until one rename publishes it.
 *
 * The folder lies beside the destination and is named ".NAME.partial". The writer holds a lock on
 * it, which the kernel releases if the process dies. The next writer can therefore tell an
 * abandoned folder from one that is in use. Only files with the names that a dataset uses are ever
 * removed. */
#ifndef FDL_SHARD_FORMAT_STAGING_H
#define FDL_SHARD_FORMAT_STAGING_H

#include <feedline/status.h>
#include <limits.h>
#include <stdbool.h>

#define FDL_SHARD_PREFIX "shard-"
#define FDL_SHARD_SUFFIX ".mdb"

/* A zero-initialised value counts as closed. */
typedef struct fdl_staging {
    char folder[PATH_MAX], destination[PATH_MAX], parent[PATH_MAX];
    bool replace;
    bool held; /* this writer has locked the folder */
    int lock;  /* a descriptor of the folder; valid while `held` */
} fdl_staging;

/* Fails early for a destination that fdl_staging_publish() would refuse. Error messages omit the
 * destination's path. */
fdl_status fdl_staging_open(fdl_staging *staging, const char *destination, bool replace,
                            fdl_error *error);

/* The folder's files must already be synced to the disk. */
fdl_status fdl_staging_publish(fdl_staging *staging, fdl_error *error);

/* Removes the folder, unless it was published. */
void fdl_staging_close(fdl_staging *staging);

#endif
