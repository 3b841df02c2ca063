/* Asking for the parts of a shard that a coming record needs. */
#ifndef FDL_SHARD_FORMAT_PREFETCHER_H
#define FDL_SHARD_FORMAT_PREFETCHER_H

#include "shard/format/reader.h"

/* A zeroed one may be closed. Any thread may use it. */
typedef struct fdl_announcer {
    const fdl_reader *reader;
    atomic_int *rows_read; /* by shard, until its table has been asked for */
} fdl_announcer;

fdl_status fdl_announcer_open(fdl_announcer *announcer, const fdl_reader *reader, fdl_error *error);

void fdl_announcer_close(fdl_announcer *announcer);

void fdl_announcer_announce(fdl_announcer *announcer, int64_t index);

#endif
