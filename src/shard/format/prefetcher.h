/* Asking for the parts of a shard that a coming record needs. */
#ifndef FDL_SHARD_FORMAT_PREFETCHER_H
#define FDL_SHARD_FORMAT_PREFETCHER_H

#include "shard/format/reader.h"

/* A zeroed one may be closed. Any thread may use it. */
typedef struct fdl_prefetcher {
    const fdl_reader *reader;
    atomic_int *rows_read; /* by shard, until its table has been asked for */
} fdl_prefetcher;

fdl_status fdl_prefetcher_open(fdl_prefetcher *prefetcher, const fdl_reader *reader,
                               fdl_error *error);

void fdl_prefetcher_close(fdl_prefetcher *prefetcher);

void fdl_prefetcher_request(fdl_prefetcher *prefetcher, int64_t index);

#endif
