/* What a source declares, beyond its public descriptor. */
#ifndef FDL_CORE_SOURCE_H
#define FDL_CORE_SOURCE_H

#include <feedline/operator.h>
#include <stdatomic.h>

#include "core/arena.h"

/* Each function may be NULL. */
typedef struct fdl_source_functions {
    /* Gives a record's content hash without reading the record. Any thread may call it. */
    fdl_status (*stored_hash)(void *state, int64_t record, fdl_arena *scratch, uint8_t hash[16],
                              fdl_error *error);
    /* Hashes the data for a saved state (core/data_hash.h). It is called when a state is first
     * saved or resumed, perhaps while workers read records. */
    fdl_status (*hash_data)(const fdl_operator *op, uint64_t *hash, fdl_error *error);
    /* Starts reading a record from the disk. Any thread may call it; see `prefetch_distance`. */
    void (*prefetch_from_disk)(void *state, int64_t record);
    /* For a stream that can start anywhere, and whose slots may have gaps. It moves `slot` on to
     * the next slot that has a record, and returns that record, which `run` is then asked for.
     * `run` reports an end or a failure. `pause` is set if the following record may be slow to
     * arrive. */
    int64_t (*seek)(void *state, int64_t pass, int64_t *slot, bool *pause);
    /* Like the descriptor's `peek`, but for a value of any shape. The value is valid until the next
     * call. */
    fdl_status (*peek_tensor)(void *state, int64_t record, int column, fdl_tensor *value,
                              fdl_error *error);
    /* Ends all waits for servers. It is called as the run stops, under the tree's lock. */
    void (*interrupt)(void *state);
} fdl_source_functions;

/* For a source with FDL_MAY_STREAM_FILES. The planner fills in the first three fields before the
 * source is opened. The source answers with the others, since they depend on its files. */
typedef struct fdl_stream_plan {
    bool allowed; /* no later operator needs random access */
    /* The operators right after the source that a stream can apply to whole files; or NULL. */
    const fdl_operator *shuffle, *partition;
    bool absorbs_shuffle, absorbs_partition;
} fdl_stream_plan;

typedef struct fdl_source {
    const fdl_source_functions *functions; /* never NULL */
    int index_column;                      /* the engine writes this column */
    /* The local folder that holds all files of a table, for paths in its cells; else NULL. */
    const char *table_folder;
    /* While this is above 0, each record is prefetched about this many records before it is read.
     * The source may change it at any time. */
    atomic_int prefetch_distance;
    fdl_stream_plan stream;
    int min_workers; /* its stage starts with at least these, unless the number is pinned */
} fdl_source;

#endif
