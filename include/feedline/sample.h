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

/* Reads and writes the columns of one sample. After `batch`, the function gets a whole batch in
 * place of a sample. Returning FDL_ERROR_DATA marks the sample as bad, and `on_error` then says
 * what happens. Any other error ends the run. */
typedef fdl_status (*fdl_sample_fn)(void *context, fdl_sample *sample, fdl_error *error);

/* Flags that say how a callback or an operator behaves. */
enum {
    /* The operator draws random numbers. */
    FDL_RANDOM = 1 << 0,
    /* The operator takes samples one at a time and in order, never on several threads at once. */
    FDL_SERIAL = 1 << 1,
    /* The operator may block, so it gets its own stage. Callbacks always have this flag. */
    FDL_WAITS = 1 << 2,
    /* The operator calls fdl_sample_drop(), so its output is a stream. */
    FDL_DROPS = 1 << 3,
    /* The operator is a shard operator that may choose a record more than once. */
    FDL_REPEATS = 1 << 4,
    /* The operator reads only the columns that its FDL_PARAM_COLUMN parameters name. The planner
     * may then drop another column before this operator, if no later operator reads that column. */
    FDL_READS_ONLY_ITS_COLUMNS = 1 << 5,
};

/* Returns the id of the column with this name, or -1 on failure. The id is the same for every
 * sample. */
FDL_API int fdl_sample_column(fdl_sample *sample, const char *name);

/* Returns the input column at `position`, which counts from 0. Returns NULL after the last
 * column. */
FDL_API const fdl_column *fdl_sample_input(const fdl_sample *sample, int position);

/* Tells a source whether anything reads this column. If nothing does, the source may leave the
 * column unwritten. */
FDL_API bool fdl_sample_needs(const fdl_sample *sample, int column);

/* Returns a column's current value, which the caller must not change. On failure, the tensor has no
 * elements. */
FDL_API fdl_tensor fdl_sample_read(fdl_sample *sample, int column);

/* Gives a numeric column a new value. Returns the memory for that value, which the caller must fill
 * completely, or NULL on failure. `shape` must agree with the declared shape. It may be NULL if no
 * declared length varies. A value that was read before this call stays readable. */
FDL_API void *fdl_sample_write(fdl_sample *sample, int column, const int64_t *shape);

/* Like fdl_sample_write(), for a column that holds one string. Returns the memory for `size`
 * bytes. */
FDL_API char *fdl_sample_write_string(fdl_sample *sample, int column, size_t size);

/* Like fdl_sample_write(), but the column points to `data`, and nothing is copied. `data` must stay
 * unchanged until the iterator closes. */
FDL_API void fdl_sample_lend(fdl_sample *sample, int column, const void *data,
                             const int64_t *shape);

/* Returns working memory that is aligned to 64 bytes, or NULL on failure. The caller does not free
 * it. */
FDL_API void *fdl_sample_scratch(fdl_sample *sample, size_t size);

/* Returns the address of a pointer in which the operator can keep data between samples on this
 * thread. The pointer starts as NULL. Its last value is passed to the `free_local` function of the
 * descriptor or callback. */
FDL_API void **fdl_sample_local(fdl_sample *sample);

/* Returns the record's number in stored order, which tells a source what to read. Returns -1 for a
 * batch. */
FDL_API int64_t fdl_sample_index(const fdl_sample *sample);

/* Returns the number of the pass over the record's source. That is the epoch, unless `repeat` or
 * `mix` makes more passes. */
FDL_API int64_t fdl_sample_epoch(const fdl_sample *sample);

/* Returns the next random number, uniform in [0, 1). The numbers depend only on the seed, the pass,
 * the record, and the operator's place among the random operators. The operator needs the flag
 * FDL_RANDOM. */
FDL_API double fdl_sample_random(fdl_sample *sample);

/* Returns random bits that depend on the seed, the pass and the record. Every operator gets the
 * same bits. Use them to seed your own generator when you do not know whether it will be used. No
 * flag is needed. */
FDL_API uint64_t fdl_sample_key(const fdl_sample *sample);

/* Leaves the sample out of the output. The following samples move up to fill its place. The
 * operator needs the flag FDL_DROPS. */
FDL_API void fdl_sample_drop(fdl_sample *sample);

/* For an expander or `flat_map`: emits the current values of the columns as the sample's next
 * output. All declared columns must be written before each call. After the call, the columns have
 * the input's values again, and memory that was returned for writing them must no longer be used.
 *
 * Returns false if the call failed or the run has stopped. The caller should then return. If the
 * caller returns an error, all of the sample's outputs are discarded. */
FDL_API bool fdl_sample_emit(fdl_sample *sample);

/* Returns whether the run has stopped. Closing the iterator waits for running callbacks. So a
 * callback that blocks should check this regularly, and return FDL_CANCELLED once it is true. */
FDL_API bool fdl_sample_cancelled(const fdl_sample *sample);

#ifdef __cplusplus
}
#endif
#endif
