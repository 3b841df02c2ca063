/* A sample on its way through one stage.
 *
 * A sample owns no memory. Its values point into the stage's input or the worker's scratch memory.
 * The last operator to write a column writes it directly into the stage's output. */
#ifndef FDL_CORE_SAMPLE_H
#define FDL_CORE_SAMPLE_H

#include "core/block_writer.h"
#include "core/operator.h"
#include "core/value.h"

/* Where a column leaves the stage: in a row of a batch, or else in a kept value. */
typedef struct fdl_output_slot {
    int writer; /* the id of the operator that may write there; -1 if the column does not leave */
    /* Once it is written, a second write goes to scratch memory, so the first stays readable. */
    bool used;
    char *row;
    fdl_value *kept;
    fdl_pool *pool; /* for the buffer of `kept` */
} fdl_output_slot;

/* A record that its source has read ahead; see `read_ahead` in source.h. */
typedef struct fdl_ready_record {
    int64_t record;
    void *data; /* NULL if the source did not read it after all */
    int source;
} fdl_ready_record;

enum {
    FDL_PENDING_COUNTS = 31, /* a prime, so that few counters share a place */
};

struct fdl_sample {
    fdl_operator *op; /* the operator that is running */
    fdl_ticket ticket;
    fdl_value *values;             /* by column id */
    fdl_output_slot *output_slots; /* by column id */
    bool *written;      /* by column id; for checking that a user's operator wrote its columns */
    void **locals;      /* by operator id, minus `first_operator` */
    int first_operator; /* the lowest id that its worker may run */
    fdl_random random;  /* the engine zeroes `drawn` for each operator */
    fdl_arena scratch;
    fdl_pool *pool;
    fdl_block_writer pinned; /* for an operator with `planned.pins_files` */
    /* The last JPEG that this stage left to a device unchecked; see ops/image/device_decode.h. */
    const struct fdl_recipe *unchecked;
    fdl_emitter *emitter; /* while an expander runs */
    const atomic_bool *stopped;
    const fdl_ready_record *ready, *ready_end; /* of this sample and the next ones, in order */
    struct fdl_pending_count {
        fdl_counter *counter;
        int64_t count;
    } pending_counts[FDL_PENDING_COUNTS]; /* see fdl_sample_count() */

    bool needs_all_columns; /* even those that the plan drops, because the record is being hashed */
    bool dropped;
    fdl_status failure; /* of the first call on the sample that failed */
    fdl_error cause;
};

/* What the running source has read ahead for the sample, or NULL. It is handed out only once, and
 * lasts as long as the sample's scratch memory. */
static inline void *fdl_sample_take_ready(fdl_sample *sample)
{
    for (const fdl_ready_record *ready = sample->ready; ready != sample->ready_end; ready++) {
        if (ready->record == sample->ticket.record && ready->source == sample->op->id) {
            sample->ready = ready + 1;
            return ready->data;
        }
    }
    return NULL;
}

#define FDL_NOT_YET_WRITTEN "column '%s' is read before it is written"

/* Adds 1 to the running operator's counter with this number. The count stays with the worker until
 * its claim ends, because all workers would otherwise write to one cache line for each sample. */
static inline void fdl_sample_count(fdl_sample *sample, int number)
{
    fdl_counter *counter = &sample->op->report.counters[number];
    struct fdl_pending_count *pending =
        &sample->pending_counts[(sample->op->id * FDL_MAX_COUNTERS + number) % FDL_PENDING_COUNTS];
    if (pending->counter != counter) {
        if (pending->count > 0)
            pending->counter->value += pending->count;
        *pending = (struct fdl_pending_count){counter};
    }
    pending->count++;
}

/* Adds the pending counts to their counters. */
void fdl_sample_flush_counts(fdl_sample *sample);

/* Records that a call on the sample has failed. Returns where to describe the failure, which is
 * NULL unless it is the first. */
fdl_error *fdl_sample_fail(fdl_sample *sample, fdl_status status);

/* The outcome of an operator that has returned `status`. A recorded failure overrides that status,
 * and is then cleared. */
fdl_status fdl_sample_outcome(fdl_sample *sample, fdl_status status, fdl_error *error);

/* Fails unless `written` is set for each needed column that the running operator has declared. */
fdl_status fdl_sample_check_written(const fdl_sample *sample, fdl_error *error);

/* The checks that samples and chunks share. A check that fails records why, and returns NULL or
 * false. */
void *fdl_sample_check_memory(fdl_sample *sample, void *memory, size_t size);
const fdl_field *fdl_sample_field(fdl_sample *sample, int column);
bool fdl_sample_check_shape(fdl_sample *sample, const fdl_column *column, const int64_t *shape,
                            size_t *size);
void *fdl_sample_fail_dtype(fdl_sample *sample, int id, const char *expected);

/* fdl_sample_random(), from a generator of the caller's that starts zeroed. */
double fdl_sample_draw(fdl_sample *sample, fdl_random *random);

#endif
