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
    atomic_int *rows_read; /* by shard, until its table has been asked for */
} fdl_readahead;

fdl_status fdl_readahead_open(fdl_readahead *readahead, const fdl_reader *reader,
                              atomic_int *distance, fdl_error *error);

void fdl_readahead_close(fdl_readahead *readahead);

/* Call these around the reading of a record. The first gives 0 if this one is not timed. */
int64_t fdl_readahead_before(const fdl_readahead *readahead, int64_t index);
void fdl_readahead_after(fdl_readahead *readahead, int64_t before, const fdl_record *record);

void fdl_readahead_announce(fdl_readahead *readahead, int64_t index);

#endif
