#include "ops/batch/open_batches.h"

#include <string.h>

#include "core/error.h"
#include "shard/operators/order.h"

/* The samples that wait for one batch, in the order in which they came. */
typedef struct queue {
    fdl_open_batch batch;
    void **items;
    int64_t *sizes;
    int64_t capacity;
    int64_t released; /* samples at the front, which are removed before the next decision */
} queue;

typedef struct fdl_open_batches {
    const fdl_batch_rules *rules;
    bool drop_last;
    int count;
    queue queues[];
} fdl_open_batches;

static bool grow(queue *own, fdl_arena *arena)
{
    const size_t count = (size_t)own->batch.count, capacity = 2 * count + 16;
    void **items = fdl_arena_alloc(arena, capacity * sizeof *items);
    int64_t *sizes = fdl_arena_alloc(arena, capacity * sizeof *sizes);
    if (!items || !sizes)
        return false;
    if (count > 0) {
        memcpy(items, own->items, count * sizeof *items);
        memcpy(sizes, own->sizes, count * sizeof *sizes);
    }
    own->items = items;
    own->batch.sizes = own->sizes = sizes;
    own->capacity = (int64_t)capacity;
    return true;
}

static void append(queue *own, void *item, int64_t size)
{
    own->items[own->batch.count] = item;
    own->sizes[own->batch.count++] = size;
    own->batch.largest = FDL_MAX(own->batch.largest, size);
    own->batch.total = fdl_multiply_add(1, own->batch.total, size);
}

static bool adopt(fdl_operator *op, void *item, int64_t size)
{
    fdl_open_batches *self = op->as_batcher->open_batches;
    queue *own = &self->queues[self->rules->choose ? self->rules->choose(op, size) : 0];
    if (own->batch.count == own->capacity && !grow(own, &op->arena))
        return false;
    append(own, item, size);
    return true;
}

static void remove_released(queue *own)
{
    const int64_t count = own->batch.count;
    own->batch = (fdl_open_batch){.sizes = own->sizes};
    for (int64_t i = own->released; i < count; i++)
        append(own, own->items[i], own->sizes[i]);
    own->released = 0;
}

/* Fills in `decision` if a batch is complete. At the end of a pass, incomplete batches
 * leave too. */
static fdl_status find_batch(const fdl_operator *op, const fdl_stream_state *stream,
                             fdl_stream_decision *decision, fdl_error *error)
{
    fdl_open_batches *self = op->as_batcher->open_batches;
    const bool ended = stream->inputs->pass > stream->pass;
    for (int i = 0; i < self->count && decision->held_count == 0; i++) {
        queue *own = &self->queues[i];
        if (own->released > 0)
            remove_released(own);
        if (own->batch.count == 0)
            continue;
        own->batch.pass = stream->pass;
        own->batch.number = stream->position;
        int64_t complete = 0;
        FDL_TRY(self->rules->find_end(op, &own->batch, i, &complete, error));
        own->released = complete > 0 ? complete : ended ? own->batch.count : 0;
        if (own->released > 0)
            *decision =
                (fdl_stream_decision){complete == 0 && self->drop_last ? FDL_DISCARD : FDL_RELEASE,
                                      .held = own->items, .held_count = own->released};
    }
    return FDL_OK;
}

static fdl_status decide(fdl_operator *op, const fdl_stream_state *stream,
                         fdl_stream_decision *decision, fdl_error *error)
{
    FDL_TRY(find_batch(op, stream, decision, error));
    if (decision->held_count > 0)
        return FDL_OK;
    const fdl_input_cursor *input = stream->inputs;
    if (input->pass > stream->pass) {
        decision->action = FDL_END_PASS;
    } else if (input->next == FDL_ITEM_NEXT && input->values) {
        decision->action = FDL_HOLD;
        return op->as_batcher->open_batches->rules->measure(op, input, &decision->tag, error);
    } else {
        decision->action = input->next == FDL_NOTHING_YET ? FDL_WAIT : FDL_REPORT;
    }
    return FDL_OK;
}

fdl_status fdl_open_batches_declare(const fdl_batch_rules *rules, int count,
                                    const fdl_batching *batching, int main_column, fdl_operator *op,
                                    fdl_error *error)
{
    FDL_TRY(fdl_order_require_no_units(op, error));
    fdl_open_batches *self =
        fdl_arena_zeroed(&op->arena, 1, sizeof *self + (size_t)count * sizeof(queue));
    if (!self)
        return fdl_fail_memory(error);
    *self = (fdl_open_batches){rules, batching->drop_last, count};

    static const fdl_sequencer sequencer = {decide, adopt};
    op->as_sequencer = &sequencer;
    op->flags |= FDL_STATE_BY_RANK;
    FDL_TRY(fdl_batching_open(batching, INT32_MAX, main_column, op, error));
    op->as_batcher->open_batches = self;
    op->as_batcher->drop_last = false; /* the engine could not tell which batches are incomplete */
    return fdl_operator_count_ranks(op, fdl_count_groups, error);
}
