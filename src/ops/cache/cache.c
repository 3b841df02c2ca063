/* The engine asks `holds` before each stage's work, and skips what the cache stands in for. An
 * entry is never removed, so one that an earlier stage saw is still there when the cache itself
 * runs. */
#include <feedline/iterator.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/memory.h"
#include "device/devices.h"
#include "ops/cache/entries.h"
#include "ops/image/deferred.h"
#include "ops/image/seek_index.h"
#include "ops/image/window.h"

#define HOST_SIZE ((size_t)2 << 30)

enum {
    HITS,
    MISSES,
    BYTES,
};

typedef struct cache {
    const char *size, *device;
    int column, key;
    fdl_cache_entries entries;
    atomic_int_fast64_t host_room;
} cache;

static bool takes_pixels(const cache *self)
{
    return self->entries.store && !self->entries.of_files;
}

static bool is_hit(const cache *self, const fdl_cached_record *entry)
{
    return entry && (!takes_pixels(self) || entry->image->resident.ready);
}

static bool holds(const fdl_operator *op, int64_t record)
{
    const cache *self = op->state;
    return is_hit(self, fdl_cache_index_find(self->entries.by_record, record));
}

static void lend(fdl_sample *sample, int column, const fdl_tensor *tensor)
{
    sample->values[column].tensor = *tensor;
    sample->values[column].buffer = NULL;
}

/* A miss brings its pixels, and a place for them if the cache had room. */
static fdl_status start_recipe(const cache *self, fdl_sample *sample, fdl_cached_record *entry,
                               bool hit, fdl_error *error)
{
    const fdl_tensor image = hit ? entry->image->tensor : sample->values[self->column].tensor;
    const int width = (int)image.shape[1], height = (int)image.shape[0];
    fdl_recipe *recipe =
        fdl_deferred_start(sample, self->column, width, height, (fdl_rect){0, 0, width, height},
                           hit ? 0 : fdl_tensor_size(&image));
    if (!recipe)
        return fdl_fail_memory(error);
    recipe->resident = entry ? &entry->image->resident : NULL;
    if (!hit)
        memcpy(recipe->pixels, image.data, fdl_tensor_size(&image));
    return FDL_OK;
}

/* A device needs one, and a file that is kept is worth the making. */
static fdl_status ensure_seek_index(const cache *self, fdl_sample *sample, fdl_error *error)
{
    if (fdl_tensor_sidecar_count(&sample->values[self->column].tensor) > 0)
        return FDL_OK;
    fdl_image_local *local = fdl_image_local_of(sample);
    return local ? fdl_seek_index_attach(&local->decoder, sample, self->column, error)
                 : fdl_fail_memory(error);
}

static fdl_status run_cache(void *state, fdl_sample *sample, fdl_error *error)
{
    const cache *self = state;
    const fdl_cache_entries *entries = &self->entries;
    fdl_cached_record *entry = fdl_cache_index_find(entries->by_record, sample->ticket.record);
    const bool hit = is_hit(self, entry);
    sample->op->report.counters[hit ? HITS : MISSES].value++;
    if (!hit && entries->of_files)
        FDL_TRY(ensure_seek_index(self, sample, error));
    if (!hit && takes_pixels(self))
        FDL_TRY(fdl_window_check(&sample->values[self->column].tensor, error));
    if (!entry)
        entry = fdl_cache_entries_add(entries, sample->ticket.record, sample->values);
    for (int i = 0; hit && i < entries->column_count; i++)
        lend(sample, entries->columns[i], &entry->values[i]);
    if (takes_pixels(self))
        return start_recipe(self, sample, entry, hit, error);
    if (hit && entry->image)
        lend(sample, self->column, &entry->image->tensor);
    return FDL_OK;
}

static const char *suggest(const fdl_operator *op)
{
    while (op->parent && op->parent->head)
        op = op->parent;
    const fdl_operator *head = op->head;
    while (head->partitioned && head->as_selector->below)
        head = head->as_selector->below;
    const bool share_changes =
        op->run->world > 1 && head != op->head && head->as_selector->variation == FDL_BY_PASS;
    return share_changes ? "Each rank's cache comes to hold all the data; with partition before "
                           "shuffle, it would hold only that rank's share."
                         : NULL;
}

static fdl_status require_one_source(const fdl_operator *op, fdl_error *error)
{
    if (!op->head)
        return fdl_operator_refuse_stream(
            op, "it goes by record, so put it before batch and whatever makes a stream", error);
    if (op->run->operators[op->node.branch].input_count > 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it goes by one source's records, so put one into each input of the join");
    return FDL_OK;
}

/* A column that belongs to a position and not to a record, as `valid` does, is written anew each
 * time. */
static fdl_status list_columns(cache *self, fdl_operator *op, fdl_error *error)
{
    int *columns = fdl_arena_zeroed(&op->arena, (size_t)op->schema.count, sizeof *columns);
    if (!columns)
        return fdl_fail_memory(error);
    for (int i = 0; i < op->schema.count; i++) {
        const fdl_field *field = fdl_schema_at(&op->schema, i);
        if (field->rendering)
            return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is on the device already",
                            field->column.name);
        if (op->schema.ids[i] != self->column &&
            !fdl_operator_selects(&op->run->operators[field->writer]))
            columns[self->entries.column_count++] = op->schema.ids[i];
    }
    self->entries.columns = columns;
    return FDL_OK;
}

static bool holds_pixels(const fdl_field *field)
{
    const fdl_column *column = &field->column;
    const bool has_channels =
        column->ndim == 3 && column->shape[2] >= 1 && column->shape[2] <= FDL_MAX_CHANNELS;
    return (column->dtype == FDL_UINT8 || column->dtype == FDL_UINT16) &&
           (column->ndim == 2 || has_channels);
}

static bool is_decoded_later(const fdl_operator *op, const fdl_field *field)
{
    while (op && strcmp(op->name, "decode_image") != 0)
        op = op->parent;
    return op && fdl_column_holds_files(&field->column);
}

static fdl_status open_cache(void *state, fdl_operator *op, fdl_error *error)
{
    cache *self = state;
    self->column = self->column >= 0 ? self->column : fdl_schema_find(&op->schema, "image");
    if (self->key >= 0 && self->column < 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "with key, name the column that records share");
    FDL_TRY(require_one_source(op, error));
    op->cache_holds = holds;
    FDL_TRY(list_columns(self, op, error));
    fdl_renderer *renderer = NULL;
    FDL_TRY(fdl_device_check_name(self->device, error));
    const fdl_field *field = self->column >= 0 ? &op->schema.fields[self->column] : NULL;
    const bool of_files = field && is_decoded_later(op, field);
    if (of_files || (field && holds_pixels(field)))
        FDL_TRY(fdl_deferred_begin(op, self->column, self->device, &renderer, error));
    else if (self->device && !fdl_device_is_host(self->device) &&
             !fdl_device_is_automatic(self->device))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "only a column of uint8 or uint16 images, or of files for decode_image, "
                        "goes to a device");

    fdl_cache_entries *entries = &self->entries;
    entries->image = self->column;
    entries->key = self->key;
    entries->store = renderer ? fdl_renderer_store(renderer) : NULL;
    entries->of_files = renderer && of_files;
    const size_t on_host = fdl_memory_default_size(op, FDL_MEMORY_FOR_CACHES, HOST_SIZE);
    entries->limit =
        renderer ? entries->store->context->info.memory / 2 / fdl_memory_count_alike(op) : on_host;
    if (self->size && fdl_parse_size(self->size, &entries->limit, error) != FDL_OK)
        return fdl_fail_within(error, FDL_ERROR_USAGE, "size: ");
    self->host_room = (int_fast64_t)(self->size ? FDL_MIN(entries->limit, INT64_MAX) : on_host);
    entries->host_room = &self->host_room;
    op->report.counters[HITS].name = "hits";
    op->report.counters[MISSES].name = "misses";
    op->report.counters[BYTES].name = "bytes";
    entries->bytes = &op->report.counters[BYTES].value;
    op->report.suggest = suggest;
    FDL_TRY(fdl_cache_index_new(&entries->by_record, error));
    return self->key >= 0 ? fdl_cache_index_new(&entries->by_key, error) : FDL_OK;
}

static void close_cache(void *state)
{
    const cache *self = state;
    fdl_cache_index_free(self->entries.by_record);
    fdl_cache_index_free(self->entries.by_key);
}

const fdl_descriptor fdl_cache_op = {
    .name = "cache",
    .flags = FDL_NEEDS_RANDOM_ACCESS,
    .help = "Keeps each record as it is at this point, so that later epochs neither read it nor "
            "work on it up to here. When full, it keeps what it has. On a device, the image "
            "operators after it run there, as after `to_device`.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(cache, size, TEXT),
             .help = "The most that it holds, such as 8G. By default 2G, or less so that the "
                     "caches fit in a quarter of this rank's memory; on a device, half of that "
                     "device's memory."},
            {FDL_DEVICE_PARAM(cache)},
            {FDL_PARAM(cache, key, COLUMN), .help = "Records that have the same value here, and "
                                                    "the same image, share one copy of that."},
            {FDL_PARAM(cache, column, COLUMN),
             .help = "The column that goes to the device, or is shared. By default `image`."},
            {0},
        },
    .state_size = sizeof(cache),
    .open = open_cache,
    .run = run_cache,
    .close = close_cache,
    .free_local = fdl_image_local_free,
};
