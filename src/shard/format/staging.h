/* The hidden folder in which a dataset is written, until one rename puts it in place.
 *
 * It lies beside the destination as ".NAME.partial". Its writer holds a lock on it, which the
 * kernel drops when the process dies, so the next writer can tell leftovers from work in progress.
 * Only files with a dataset's own names are ever removed. */
#ifndef FDL_SHARD_FORMAT_STAGING_H
#define FDL_SHARD_FORMAT_STAGING_H

#include <feedline/status.h>
#include <limits.h>
#include <stdbool.h>

#define FDL_SHARD_PREFIX "shard-"
#define FDL_SHARD_SUFFIX ".mdb"

/* A zeroed one is closed. */
typedef struct fdl_staging {
    char folder[PATH_MAX], destination[PATH_MAX], parent[PATH_MAX];
    bool replace;
    bool held; /* the folder is this writer's */
    int lock;  /* a descriptor of the folder, while held */
} fdl_staging;

/* Refuses at once a destination that publishing would refuse. Messages leave out its path. */
fdl_status fdl_staging_open(fdl_staging *staging, const char *destination, bool replace,
                            fdl_error *error);

/* The folder's files must be on the disk. */
fdl_status fdl_staging_publish(fdl_staging *staging, fdl_error *error);

/* Removes the folder, unless it was published. */
void fdl_staging_close(fdl_staging *staging);

#endif
