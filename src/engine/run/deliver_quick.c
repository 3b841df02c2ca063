/* Delivering to a caller whose steps take next to no time.
 *
 * With many workers and cheap batches, the caller's one thread is the limit. It would also hold the
 * tree's lock most of the time. So a caller that has been quick is *lent* the next items of the
 * chunk that is due. It takes those under a lock that no worker ever wants, and reads no clock.
 *
 * A loan covers only items that need no decision: they are live and have no faults, and none is the
 * last of its chunk. While there is a loan, its lock guards that chunk's `taken` and the counts and
 * resume point in the tree's `delivered`. Whoever else needs those first recalls the loan. */
#include "engine/run/stage.h"
#include "engine/run/tree.h"

enum {
    LOAN_TIME = 50000,     /* a loan is as many steps as the caller took in this many nanoseconds */
    MAX_LOAN = 256,        /* in case the caller's steps suddenly become slow */
    PREFETCH_DISTANCE = 4, /* in items */
};

void fdl_tree_lend_locked(fdl_tree *tree)
{
    fdl_chunk *chunk = fdl_connector_peek(&fdl_tree_root(tree)->output);
    const int64_t steps = LOAN_TIME / FDL_MAX(tree->trainer.step_time, 1);
    if (!chunk || steps == 0 || tree->trainer.waiting > 0 || tree->delivered.epoch_ended ||
        tree->plan->device_choice.cuda)
        return;
    pthread_mutex_lock(&tree->loan.lock);
    tree->loan.chunk = chunk;
    tree->loan.end = FDL_MIN(chunk->taken + FDL_MIN(steps, MAX_LOAN), chunk->count - 1);
    pthread_mutex_unlock(&tree->loan.lock);
}

void fdl_tree_recall_loan_locked(fdl_tree *tree)
{
    pthread_mutex_lock(&tree->loan.lock);
    tree->loan.chunk = NULL;
    pthread_mutex_unlock(&tree->loan.lock);
}

/* Another core has written the items, and each cache miss would cost as much as a whole step. An
 * item is fetched first, and the buffers that it points to a few steps later. */
static void prefetch(fdl_chunk *chunk)
{
    const int64_t near = chunk->taken + PREFETCH_DISTANCE, far = near + PREFETCH_DISTANCE;
    const size_t item_size = fdl_item_size(chunk->stage->output->count);
    for (size_t offset = 0; far < chunk->count && offset < item_size; offset += FDL_ALIGNMENT)
        __builtin_prefetch((char *)fdl_chunk_item(chunk, far) + offset, 1);
    if (near >= chunk->count)
        return;
    const fdl_item *item = fdl_chunk_item(chunk, near);
    if (item->after.snapshot)
        fdl_buffer_prefetch(item->after.snapshot, sizeof(fdl_snapshot) + FDL_ALIGNMENT);
    for (int i = 0; i < item->value_count; i++) {
        if (item->values[i].buffer)
            fdl_buffer_prefetch(item->values[i].buffer, 0);
    }
}

bool fdl_tree_take_lent(fdl_tree *tree, fdl_delivery *delivery)
{
    pthread_mutex_lock(&tree->loan.lock);
    fdl_chunk *chunk = tree->loan.chunk;
    fdl_item *item = chunk && chunk->taken < tree->loan.end && !tree->stopped
                         ? fdl_chunk_item(chunk, chunk->taken)
                         : NULL;
    const bool takes = item && item->outcome == FDL_LIVE && !item->faults && !item->row_tickets;
    if (takes) {
        prefetch(chunk);
        chunk->taken++;
        fdl_tree_deliver_item(tree, item, delivery);
    }
    pthread_mutex_unlock(&tree->loan.lock);
    return takes;
}
