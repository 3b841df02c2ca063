/* The sample that a callback or an operator is working on.
 *
 * A sample, and every pointer taken from it, belongs to the calling thread until the callback
 * returns. When one of these calls fails, the sample records why. The run then fails with that
 * cause, whatever the callback returns. */
#ifndef FEEDLINE_SAMPLE_H
#define FEEDLINE_SAMPLE_H

#include <stdbool.h>

#include "tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdl_sample fdl_sample;

/* Reads and writes one sample's columns; after `batch`, one batch's. FDL_ERROR_DATA marks a bad
 * sample, to which `on_error` applies. Any other error ends the run. */
typedef fdl_status (*fdl_sample_fn)(void *context, fdl_sample *sample, fdl_error *error);

/* How a callback or an operator behaves. */
enum {
    FDL_RANDOM = 1 << 0,  /* it draws random numbers */
    FDL_SERIAL = 1 << 1,  /* it takes samples one at a time and in order, not on several threads */
    FDL_WAITS = 1 << 2,   /* it may block, so it gets its own stage; callbacks always do */
    FDL_DROPS = 1 << 3,   /* it calls fdl_sample_drop(), so what follows it is a stream */
    FDL_REPEATS = 1 << 4, /* a shard operator that may choose a record more than once */
    /* It reads no columns but those that its FDL_PARAM_COLUMN parameters name. So the planner may
     * drop other columns before it, if nothing after it reads them either. */
    FDL_READS_ONLY_ITS_COLUMNS = 1 << 5,
};

/* The id of the column with this name, which is the same for every sample; -1 on failure. */
FDL_API int fdl_sample_column(fdl_sample *sample, const char *name);

/* The columns that came in, by position from 0; NULL after the last. */
FDL_API const fdl_column *fdl_sample_input(const fdl_sample *sample, int position);

/* For a source: whether anything reads this column. If not, the source may leave it unwritten. */
FDL_API bool fdl_sample_needs(const fdl_sample *sample, int column);

/* A column's present value, which must not be changed. It has no elements on failure. */
FDL_API fdl_tensor fdl_sample_read(fdl_sample *sample, int column);

/* Gives a numeric column a new value, and returns its memory, which the caller must fill
 * completely; NULL on failure. `shape` must agree with the declared shape, and may be NULL if no
 * length varies. What was read before stays readable. */
FDL_API void *fdl_sample_write(fdl_sample *sample, int column, const int64_t *shape);

/* The same for a column of one string: returns the memory for `size` bytes. */
FDL_API char *fdl_sample_write_string(fdl_sample *sample, int column, size_t size);

/* Like fdl_sample_write(), without a copy: `data` must stay unchanged until the iterator closes. */
FDL_API void fdl_sample_lend(fdl_sample *sample, int column, const void *data,
                             const int64_t *shape);

/* Working memory, 64-byte aligned, that needs no freeing; NULL on failure. */
FDL_API void *fdl_sample_scratch(fdl_sample *sample, size_t size);

/* A place for what the operator keeps between samples on this thread. It starts as NULL, and the
 * descriptor's or callback's `free_local` gets whatever is left there. */
FDL_API void **fdl_sample_local(fdl_sample *sample);

/* The record's number in stored order, which tells a source what to read; -1 for a batch. */
FDL_API int64_t fdl_sample_index(const fdl_sample *sample);

/* The pass over the record's source: the epoch, unless `repeat` or `mix` makes more passes. */
FDL_API int64_t fdl_sample_epoch(const fdl_sample *sample);

/* The next draw, uniform in [0, 1). Draws depend only on the seed, the operator's place among the
 * random ones, the pass and the record. Needs FDL_RANDOM. */
FDL_API double fdl_sample_random(fdl_sample *sample);

/* Random bits that depend on the seed, the pass and the record, and are the same in every operator.
 * Use them to seed a generator that may or may not be drawn from. Needs no flag. */
FDL_API uint64_t fdl_sample_key(const fdl_sample *sample);

/* Leaves the sample out, and the samples after it move up. Needs FDL_DROPS. */
FDL_API void fdl_sample_drop(fdl_sample *sample);

/* For an expander or `flat_map`: gives the columns as they stand as the sample's next output. The
 * columns then have the input's values again, and memory that was returned for writing them must
 * no longer be used. Each output needs all the declared columns written. False means that the call
 * failed or the run has stopped, and the caller should return. If the caller returns an error, all
 * of the sample's outputs are discarded. */
FDL_API bool fdl_sample_emit(fdl_sample *sample);

/* Whether the run has stopped. A callback that blocks should ask now and then, and return
 * FDL_CANCELLED, since closing the iterator waits for it. */
FDL_API bool fdl_sample_cancelled(const fdl_sample *sample);

#ifdef __cplusplus
}
#endif
#endif
