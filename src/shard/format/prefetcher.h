/* Asks the kernel to prefetch the parts of a shard that an upcoming record needs. */
#ifndef FDL_SHARD_FORMAT_PREFETCHER_H
#define FDL_SHARD_FORMAT_PREFETCHER_H

#include "shard/format/reader.h"

/* A zero-initialised prefetcher is safe to close. Any thread may use it. */
typedef struct fdl_prefetcher {
    const fdl_reader *reader;
    atomic_int *rows_read; /* a count for each shard, which stops once its table is prefetched */
} fdl_prefetcher;

fdl_status fdl_prefetcher_open(fdl_prefetcher *prefetcher, const fdl_reader *reader,
                               fdl_error *error);

void fdl_prefetcher_close(fdl_prefetcher *prefetcher);

void fdl_prefetcher_request(fdl_prefetcher *prefetcher, int64_t index);

#endif
