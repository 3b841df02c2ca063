/* What a source declares, beyond its public descriptor. */
#ifndef FDL_CORE_SOURCE_H
#define FDL_CORE_SOURCE_H

#include <feedline/operator.h>
#include <stdatomic.h>

#include "core/arena.h"

/* Each function may be NULL. */
typedef struct fdl_source_functions {
    /* Gets a record's content hash without reading the record. Any thread may call this
     * function. */
    fdl_status (*stored_hash)(void *state, int64_t record, fdl_arena *scratch, uint8_t hash[16],
                              fdl_error *error);
    /* Hashes the data for a saved state (see core/data_hash.h). This function is called when a
     * state is first saved or resumed. Workers may be reading records at that time. */
    fdl_status (*hash_data)(const fdl_operator *op, uint64_t *hash, fdl_error *error);
    /* Starts reading a record from the disk. Any thread may call this function. See
     * `prefetch_distance`. */
    void (*prefetch_from_disk)(void *state, int64_t record);
    /* Reads the records that a worker is about to run, into `arena`. For each one that it has read,
     * it sets `data`, which `run` then gets from fdl_sample_take_ready(). It may leave out any
     * record, and reports no errors. Any thread may call this function. See `read_ahead_size`. */
    void (*read_ahead)(void *state, const int64_t *records, int count, fdl_arena *arena,
                       void **data);
    /* For a stream that can start anywhere, and in which some slots may have no record. Advances
     * `*slot` to the next slot that has a record, and returns that record. The engine then asks
     * `run` for the record, and `run` reports any failure or the end of the stream. Sets `*pause`
     * if the following record may be slow to arrive. */
    int64_t (*seek)(void *state, int64_t pass, int64_t *slot, bool *pause);
    /* Like the descriptor's `peek`, but for a value of any shape. The value is valid until the next
     * call. */
    fdl_status (*peek_tensor)(void *state, int64_t record, int column, fdl_tensor *value,
                              fdl_error *error);
    /* Interrupts all waits for servers. This function is called when the run stops, with the tree's
     * lock held. */
    void (*interrupt)(void *state);
} fdl_source_functions;

/* How a source with FDL_MAY_STREAM_FILES may stream. The planner fills in the first three fields
 * before the source is opened. The source's `open` fills in the other fields, because they depend
 * on its files. */
typedef struct fdl_stream_plan {
    bool allowed; /* no later operator needs random access */
    /* The operators right after the source whose work a stream can do on whole files. Each may be
     * NULL. */
    const fdl_operator *shuffle, *partition;
    /* Whether the source does the work of those operators. */
    bool absorbs_shuffle, absorbs_partition;
} fdl_stream_plan;

typedef struct fdl_source {
    const fdl_source_functions *functions; /* never NULL */
    int index_column;                      /* the engine writes this column */
    /* For a table: the local folder that holds all of its files. Paths in the table's cells are
     * relative to this folder. NULL if there is no such folder. */
    const char *table_folder;
    /* While this is above 0, each record is prefetched about this many records before it is read.
     * The source may change it at any time. */
    atomic_int prefetch_distance;
    /* The mean size of a record. While this is 0, or while records are prefetched, `read_ahead` is
     * not called. The source may change it at any time. */
    atomic_int read_ahead_size;
    fdl_stream_plan stream;
    /* For a stream that has `run` and no `seek`: its `run_chunk` takes many rows, and so `batch`
     * may share its stage. The rows follow those of the last call, or are the first few of them
     * again. Row 0 is never among them. Before it writes, the function lowers the chunk's `count`
     * to the rows that it has at hand, or to 1 if it fails or the stream has ended. */
    bool streams_chunks;
    /* The source's stage starts with at least this many workers, unless the number is pinned. */
    int min_workers;
} fdl_source;

#endif
