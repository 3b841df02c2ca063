/* Asking the kernel for the coming records, for as long as reads would wait for the disk.
 *
 * Announcing a record that is in the page cache costs as much as reading it, so it starts only when
 * reads are slow. A few records then go unannounced, as probes, and it stops once none has been
 * slow for a while. Time is the evidence, since every file system gives that. */
#ifndef FDL_SHARD_READAHEAD_H
#define FDL_SHARD_READAHEAD_H

#include "shard/reader.h"

/* A zeroed one may be closed. Any thread may use it. */
typedef struct fdl_readahead {
    const fdl_reader *reader;
    atomic_int *distance; /* the operator's: 0, or `full_distance` */
    int full_distance;
    atomic_int credit;     /* announcements left before it stops */
    atomic_bool suspicion; /* the last timed read was slow */

    /* Small records of a dataset that fits in memory are asked for in whole extents, once each. */
    int64_t *first_extents; /* by shard; NULL if records are asked for one by one */
    atomic_bool *extents_asked;
    atomic_bool *tables_asked; /* by shard */
} fdl_readahead;

fdl_status fdl_readahead_open(fdl_readahead *readahead, const fdl_reader *reader,
                              atomic_int *distance, fdl_error *error);

void fdl_readahead_close(fdl_readahead *readahead);

/* Call these around the reading of a record. The first gives 0 if this one is not timed. */
int64_t fdl_readahead_before(const fdl_readahead *readahead, int64_t index);
void fdl_readahead_after(fdl_readahead *readahead, int64_t before, size_t size);

void fdl_readahead_announce(fdl_readahead *readahead, int64_t index);

/* In place of announcing a record that is known to need no reading. */
void fdl_readahead_pass_over(fdl_readahead *readahead);

#endif
