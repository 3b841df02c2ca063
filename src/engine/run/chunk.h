/* A chunk holds consecutive items of one pass, which move between stages together. */
#ifndef FDL_ENGINE_RUN_CHUNK_H
#define FDL_ENGINE_RUN_CHUNK_H

#include "engine/plan/plan.h"
#include "engine/run/item.h"

typedef enum fdl_ending {
    FDL_GOES_ON,
    FDL_ENDS_PASS,
    FDL_ENDS_REPLAY, /* of the samples that a resumed operator held */
} fdl_ending;

/* Neighbouring samples, and the place for their results. The samples are items of `from`, or
 * entries of `replay`, or else slots of the pass of `to`. */
typedef struct fdl_claim {
    struct fdl_chunk *from;
    const fdl_origin *replay;
    int64_t first, count;
    struct fdl_chunk *to;
    int64_t first_row; /* where the results start in the first batch of `to` */
    bool shared;       /* other claims fill other rows of that batch */
    bool is_remainder; /* an earlier claim has handed these samples back; see remainders.c */
    bool stream_ended;
    int64_t gaps;      /* the slots among the claimed ones for which a stream had no record */
    int64_t min_count; /* a stream is read this far even if that takes long */
    size_t max_bytes;  /* the limit for results that vary in size */
} fdl_claim;

/* Where a run of an expander's input samples begins; see expansion.h. A stage has one for the
 * samples that it will claim next, and a chunk has one for its own. */
typedef struct fdl_expansion {
    fdl_progress before;  /* the input's progress before the first of the samples */
    int64_t outputs_done; /* by that sample, before the run was resumed */
    int64_t checksum;     /* of that sample's ticket, or 0 if that is not known */
    fdl_origin_list held; /* if the samples are a replay, all that operators held; else empty */
    int64_t item_count;   /* in a chunk: what the worker has made, or -1 if memory ran out */
} fdl_expansion;

/* The tree's lock guards the fields. An item belongs to the worker that claimed it. */
typedef struct fdl_chunk {
    struct fdl_chunk *next; /* in its connector */
    const fdl_stage_plan *stage;
    int64_t pass;
    int64_t count;       /* may be 0 */
    int64_t first_batch; /* if the items are batches, the first one's number in the pass */
    fdl_ending ending;
    fdl_progress after; /* valid if the chunk ends its pass */
    size_t bytes;       /* as counted against the memory budget */

    fdl_claim remainder;     /* its count is 0 unless the chunk waits for a worker */
    fdl_expansion expansion; /* in an expander's stage */

    int writers; /* claims that are still filling the chunk */
    bool filled;
    bool awaits_hooks;      /* kept from the next stage until hooks have seen it */
    int64_t *output_counts; /* for hooks: each operator's count of outputs, or NULL */
    int64_t taken;          /* items that the next stage, or the caller, has claimed */
    int readers;            /* claims that are still reading the chunk */

    void *items; /* a buffer; NULL until the worker that claimed the chunk has allocated it */
} fdl_chunk;

/* A chunk without items. It can take a slot in a connector, so the items need not be allocated
 * under the tree's lock. NULL when out of memory. */
fdl_chunk *fdl_chunk_new(const fdl_stage_plan *stage, fdl_pool *pool);

/* Allocates the chunk's `count` items. Whoever fills an item initialises it, unless the stage makes
 * batches of consecutive samples. Then this begins the batches, and assigns `samples` rows to them.
 * False when out of memory, and the chunk is empty then. */
bool fdl_chunk_allocate(fdl_chunk *chunk, int64_t samples, fdl_pool *pool);

/* Frees the batches from `first` up to `end`, which are begun and have no rows written. */
void fdl_chunk_free_batches(fdl_chunk *chunk, int64_t first, int64_t end);

/* Leaves a chunk only the items for its claim's first `samples`. The others must be unwritten. */
void fdl_chunk_shorten(fdl_chunk *chunk, int64_t samples);

/* Frees the chunk, and the items that were not taken. */
void fdl_chunk_free(fdl_chunk *chunk);

/* Puts a chunk that is in no connector at the front of a list. Takes a NULL chunk. */
static inline void fdl_chunk_push(fdl_chunk **list, fdl_chunk *chunk)
{
    if (!chunk)
        return;
    chunk->next = *list;
    *list = chunk;
}

/* Frees the chunks of such a list. */
void fdl_chunk_free_list(fdl_chunk *list);

/* Whether the stage's claims are rows of batches. A sequencer begins its batches itself. */
static inline bool fdl_stage_claims_rows(const fdl_stage_plan *stage)
{
    return stage->batcher && !stage->sequencer;
}

/* How many of a claim's samples go into each item of its chunk. */
static inline int64_t fdl_stage_samples_per_item(const fdl_stage_plan *stage)
{
    return fdl_stage_claims_rows(stage) ? stage->batch_rows : 1;
}

static inline fdl_item *fdl_chunk_item(fdl_chunk *chunk, int64_t index)
{
    return fdl_item_at(chunk->items, chunk->stage->output->count, index);
}

/* Finds the origin of sample `number` of a claim without `from`. `sampler` is the stage's sampler.
 */
static inline void fdl_claim_origin(const fdl_claim *claim, int sampler, int64_t number,
                                    fdl_origin *origin)
{
    *origin = claim->replay ? claim->replay[claim->first + number]
                            : (fdl_origin){claim->to->pass, claim->first + number, sampler};
}

/* Finds the records and the tickets of `count` samples from `first` on. Returns false
 * if they must be found one by one, as for an empty slot; see fdl_resolve_positions(). */
bool fdl_claim_find_tickets(const fdl_claim *claim, fdl_resolver *resolver,
                            const fdl_sampler *sampler, int64_t first, int64_t count,
                            int64_t *records, fdl_ticket *tickets);

/* The input item of a claim's sample `number`; NULL if the claim has no `from`. */
static inline fdl_item *fdl_claim_input(const fdl_claim *claim, int64_t number)
{
    return claim->from ? fdl_chunk_item(claim->from, claim->first + number) : NULL;
}

/* Closes the gaps that dropped items leave. Their faults go to `dropped`. */
void fdl_chunk_compact(fdl_chunk *chunk, fdl_item *dropped);

/* The bytes that the chunk holds. Its items must be initialised, and none may have been
 * taken. */
size_t fdl_chunk_measure(fdl_chunk *chunk);

#endif
