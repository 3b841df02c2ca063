#include "engine/run/delivered_batch.h"

#include <string.h>

#include "core/clock.h"
#include "core/thread.h"
#include "device/cuda/pool.h"
#include "device/image/render.h"

/* One buffer that all batches of an iterator share. The name index's slots and the names'
 * characters follow `texts` in that buffer. */
struct fdl_batch_shared {
    atomic_int_fast64_t device_wait; /* nanoseconds in fdl_batch_wait(), not yet collected */
    int column_count;
    fdl_name_index positions;
    const char *texts[];
};

struct fdl_batch {
    atomic_int references;
    int column_count;
    fdl_batch_shared *shared;
    int64_t size, combined, step;
    fdl_progress after;
    char *small_values; /* a buffer for the values that have none of their own; may be NULL */
    fdl_value values[];
};

fdl_batch_shared *fdl_batch_shared_new(const fdl_schema *schema, fdl_pool *pool)
{
    const size_t index_size = fdl_name_index_size(schema->count);
    size_t size = sizeof(fdl_batch_shared) + (size_t)schema->count * sizeof(char *) + index_size;
    for (int i = 0; i < schema->count; i++)
        size += strlen(fdl_schema_at(schema, i)->column.name) + 1;
    fdl_batch_shared *shared = fdl_buffer_new(pool, size);
    if (!shared)
        return NULL;
    char *slots = (char *)(shared->texts + schema->count), *text = slots + index_size;
    shared->device_wait = 0;
    shared->column_count = schema->count;
    shared->positions = fdl_name_index_in_memory(slots, schema->count);
    for (int i = 0; i < schema->count; i++) {
        shared->texts[i] = text;
        text = stpcpy(text, fdl_schema_at(schema, i)->column.name) + 1;
        fdl_name_index_add(&shared->positions, shared->texts[i], i);
    }
    return shared;
}

int64_t fdl_batch_collect_device_wait(fdl_batch_shared *shared)
{
    return shared->device_wait > 0 ? atomic_exchange(&shared->device_wait, 0) : 0;
}

fdl_batch *fdl_batch_new(fdl_batch_shared *shared, fdl_pool *pool)
{
    fdl_batch *batch =
        fdl_buffer_new(pool, sizeof *batch + (size_t)shared->column_count * sizeof(fdl_value));
    if (batch)
        *batch = (fdl_batch){.references = 1, .shared = fdl_buffer_retain(shared)};
    return batch;
}

void fdl_batch_take_item(fdl_batch *batch, fdl_item *item, int64_t step)
{
    batch->column_count = item->value_count;
    batch->size = item->samples;
    batch->combined = item->combined;
    batch->step = step;
    batch->after = fdl_progress_retain(item->after);
    for (int i = 0; i < item->value_count; i++)
        fdl_value_move(&batch->values[i], &item->values[i]);
}

bool fdl_batch_finish(fdl_batch *batch, fdl_pool *pool)
{
    _Static_assert(sizeof batch->values->small <= FDL_ALIGNMENT, "each gets one aligned place");
    fdl_value *const end = batch->values + batch->column_count;
    size_t size = 0;
    for (const fdl_value *value = batch->values; value < end; value++) {
        if (value->tensor.device == FDL_CUDA)
            fdl_cuda_buffer_deliver(value->buffer);
        size += value->buffer ? 0 : FDL_ALIGNMENT;
    }
    if (size > 0 && !(batch->small_values = fdl_buffer_new(pool, size)))
        return false;
    char *to = batch->small_values;
    for (fdl_value *value = batch->values; value < end; value++) {
        if (value->buffer)
            continue;
        fdl_tensor_copy(&value->tensor, to, &(char *){to + sizeof(fdl_string)});
        value->tensor.data = to;
        to += FDL_ALIGNMENT;
    }
    return true;
}

bool fdl_batch_resume_point(const fdl_batch *batch, const fdl_batch_shared *shared,
                            fdl_resume_point *point)
{
    *point = (fdl_resume_point){batch->after, batch->step + 1};
    return batch->shared == shared;
}

fdl_batch *fdl_batch_retain(fdl_batch *batch)
{
    atomic_fetch_add_explicit(&batch->references, 1, memory_order_relaxed);
    return batch;
}

void fdl_batch_release(fdl_batch *batch)
{
    if (!batch || !fdl_release_reference(&batch->references))
        return;
    for (int i = 0; i < batch->column_count; i++)
        fdl_value_drop(&batch->values[i]);
    fdl_progress_drop(&batch->after);
    fdl_buffer_release(batch->small_values);
    fdl_buffer_release(batch->shared);
    fdl_buffer_release(batch);
}

static const fdl_value *find_value(const fdl_batch *batch, const char *name)
{
    const int64_t position = fdl_name_index_find(&batch->shared->positions, name);
    return position >= 0 ? &batch->values[position] : NULL;
}

const fdl_tensor *fdl_batch_column(const fdl_batch *batch, const char *name)
{
    const fdl_value *value = find_value(batch, name);
    return value ? &value->tensor : NULL;
}

/* A storage is the buffer that the value lies in. */
fdl_storage *fdl_batch_storage(const fdl_batch *batch, const char *name)
{
    const fdl_value *value = find_value(batch, name);
    return !value ? NULL : value->buffer ? value->buffer : (void *)batch->small_values;
}

fdl_storage *fdl_storage_retain(fdl_storage *storage)
{
    return fdl_buffer_retain(storage);
}

void fdl_storage_release(fdl_storage *storage)
{
    fdl_buffer_release(storage);
}

fdl_event_handle fdl_batch_event(const fdl_batch *batch, const char *name)
{
    const fdl_value *value = find_value(batch, name);
    return value && value->tensor.device == FDL_OPENCL ? fdl_rendered_event(value) : NULL;
}

fdl_status fdl_batch_wait(const fdl_batch *batch, fdl_error *error)
{
    for (const fdl_value *value = batch->values; value < batch->values + batch->column_count;
         value++) {
        if (value->tensor.device != FDL_OPENCL)
            continue;
        const int64_t start = fdl_now();
        FDL_TRY(fdl_rendered_wait(value, error));
        batch->shared->device_wait += fdl_now() - start;
    }
    return FDL_OK;
}

fdl_status fdl_batch_use_on_stream(const fdl_batch *batch, void *stream, fdl_error *error)
{
    for (int i = 0; i < batch->column_count; i++) {
        if (batch->values[i].tensor.device == FDL_CUDA)
            FDL_TRY(fdl_cuda_buffer_use_on_stream(batch->values[i].buffer, stream, error));
    }
    return FDL_OK;
}

int fdl_batch_cuda_device(const fdl_batch *batch)
{
    for (int i = 0; i < batch->column_count; i++) {
        if (batch->values[i].tensor.device == FDL_CUDA)
            return fdl_cuda_buffer_ordinal(batch->values[i].buffer);
    }
    return -1;
}

int fdl_batch_column_count(const fdl_batch *batch)
{
    return batch->column_count;
}

const char *fdl_batch_column_name(const fdl_batch *batch, int position)
{
    return position >= 0 && position < batch->column_count ? batch->shared->texts[position] : NULL;
}

int64_t fdl_batch_size(const fdl_batch *batch)
{
    return batch->size;
}

int64_t fdl_batch_combined_size(const fdl_batch *batch)
{
    return batch->combined;
}

int64_t fdl_batch_epoch(const fdl_batch *batch)
{
    return batch->after.pass;
}

int64_t fdl_batch_step(const fdl_batch *batch)
{
    return batch->step;
}
