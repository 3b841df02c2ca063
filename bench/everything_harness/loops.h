/* The C side of bench/everything, which sides.py and the cases call through ctypes. */
#ifndef BENCH_EVERYTHING_LOOPS_H
#define BENCH_EVERYTHING_LOOPS_H

#include <feedline/feedline.h>

/* loops.c: Feedline, as a C trainer uses it. */

/* `shapes` has each column's number of axes, followed by their lengths. */
void add_arrays(fdl_pipeline *pipeline, int64_t records, int count, const char *const *names,
                const char *const *dtypes, const int64_t *shapes, const void *const *data);
void add_arrow(fdl_pipeline *pipeline,
               fdl_status (*open)(void *, struct ArrowArrayStream *, fdl_error *), bool resident);

/* It runs one epoch if `once`, and else has no end. Returns NULL on failure. */
fdl_iterator *open_iterator(const fdl_pipeline *pipeline, const char *const *columns, bool once);

/* Returns the number of samples, or -1 on failure. */
int64_t take_epoch(fdl_iterator *iterator);

const char *last_error(void);

/* callbacks.c: a source, a map, a filter and a flat_map. */
extern const fdl_callback squares, doubled, low, both;

/* bare_loops.c: the peers that are plain loops on one thread. */

/* Opens a file whose database `records` has record numbers as keys. Returns NULL on failure. */
struct MDB_txn *open_lmdb(const char *path);
void close_lmdb(struct MDB_txn *transaction);

/* Gets each record and computes its checksum, as `shards` does. With a `batch`, it also copies the
 * records there, starting again after `batch_size`. Returns an LMDB status. */
int get_records(struct MDB_txn *transaction, const int64_t *order, int64_t count, char *batch,
                int64_t batch_size);

/* Copies windows into the two arrays, starting again after `batch_size`. */
void copy_windows(const uint16_t *file, int64_t length, const int64_t *order, int64_t count,
                  int32_t *tokens, int32_t *targets, int64_t batch_size);

#endif
