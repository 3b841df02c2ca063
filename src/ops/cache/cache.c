/* The engine calls `holds` before each stage's work, and on a hit skips the operators before the
 * cache. A cached record is never removed, so a record that an earlier stage saw is still there
 * when the cache itself runs. */
#include <feedline/iterator.h>

#include "core/base.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/prefetch.h"
#include "device/image/render.h"
#include "ops/cache/entries.h"
#include "ops/image/chain.h"
#include "ops/image/device_entry.h"
#include "ops/image/kept_indexes.h"
#include "ops/image/parameters.h"

#define HOST_SIZE ((size_t)2 << 30)
/* So that an array of all records takes at most 1% of the limit. */
#define MIN_BYTES_PER_DENSE_RECORD (100 * sizeof(void *))

enum {
    HITS,
    MISSES,
    BYTES,
};

/* How many samples ahead prefetch() fetches a hash table's slot, the record that it points to, and
 * that record's image; and how much of the last two. */
enum {
    SLOT_DISTANCE = 6,
    RECORD_DISTANCE = 3,
    IMAGE_DISTANCE = 1,
    RECORD_BYTES = 3 * FDL_ALIGNMENT,
    MAX_IMAGE_BYTES = 16 * FDL_ALIGNMENT, /* the CPU's own prefetcher follows a longer read */
};

typedef struct cache {
    const char *size;
    fdl_device_entry entry;
    int column, key;
    fdl_cache_entries entries;
    atomic_int_fast64_t host_space;
} cache;

static bool takes_pixels(const cache *self)
{
    return self->entries.store && !self->entries.of_files;
}

static bool is_hit(const cache *self, const fdl_cached_record *stored)
{
    return stored && (!takes_pixels(self) || stored->image->resident.ready);
}

static bool holds(const fdl_operator *op, int64_t record)
{
    const cache *self = op->state;
    return is_hit(self, fdl_cache_index_find(self->entries.by_record, record));
}

/* A hit follows a chain of pointers into memory that is cold. So each link is fetched a few samples
 * before the next link is read from it. */
static bool prefetch(const fdl_operator *op, const fdl_ticket *next, int64_t count)
{
    const fdl_cache_index *index = ((const cache *)op->state)->entries.by_record;
    if (count > SLOT_DISTANCE)
        fdl_cache_index_prefetch(index, next[SLOT_DISTANCE].record);
    const fdl_cached_record *later =
        count > RECORD_DISTANCE ? fdl_cache_index_find(index, next[RECORD_DISTANCE].record) : NULL;
    if (later)
        fdl_prefetch_bytes(later, RECORD_BYTES);
    const fdl_cached_record *sooner =
        count > IMAGE_DISTANCE ? fdl_cache_index_find(index, next[IMAGE_DISTANCE].record) : NULL;
    if (sooner && sooner->image)
        fdl_prefetch_bytes(sooner->image, FDL_MIN(sooner->image_size, MAX_IMAGE_BYTES));
    return count > 0 && fdl_cache_index_find(index, next->record);
}

static void lend(fdl_sample *sample, int column, const fdl_tensor *tensor)
{
    sample->values[column].tensor = *tensor;
    sample->values[column].buffer = NULL;
}

/* On a miss the recipe carries the pixels in `view`, and a place for them on the device if the
 * cache had free space. */
static fdl_status start_recipe(fdl_sample *sample, fdl_cached_record *stored, const fdl_view *view,
                               fdl_error *error)
{
    const int64_t *cached = view ? NULL : stored->image->tensor.shape;
    const fdl_size size =
        view ? (fdl_size){view->width, view->height} : (fdl_size){(int)cached[1], (int)cached[0]};
    fdl_recipe *recipe = view ? fdl_recipe_start_from(sample, size, fdl_whole(size), view)
                              : fdl_recipe_start(sample, size, fdl_whole(size), 0);
    if (!recipe)
        return fdl_fail_memory(error);
    recipe->resident = stored ? &stored->image->resident : NULL;
    return fdl_recipe_to_column(sample, recipe);
}

/* Builds a seek index here: the device's decoder needs it, and a cached file is decoded many times.
 */
static fdl_status ensure_seek_index(const cache *self, fdl_sample *sample, fdl_error *error)
{
    if (fdl_tensor_sidecar_count(&sample->values[self->column].tensor) > 0)
        return FDL_OK;
    fdl_image_local *local = fdl_image_local_of(sample);
    return local ? fdl_kept_attach(&local->decoder, sample, self->column, error)
                 : fdl_fail_memory(error);
}

static fdl_status run_cache(void *state, fdl_sample *sample, fdl_error *error)
{
    const cache *self = state;
    const fdl_cache_entries *entries = &self->entries;
    fdl_cached_record *stored = fdl_cache_index_find(entries->by_record, sample->ticket.record);
    const bool hit = is_hit(self, stored);
    fdl_sample_count(sample, hit ? HITS : MISSES);
    if (!hit && entries->of_files)
        FDL_TRY(ensure_seek_index(self, sample, error));
    fdl_view view;
    if (!hit && takes_pixels(self))
        FDL_TRY(fdl_image_view(&sample->values[self->column].tensor, false, &view, error));
    if (!stored)
        stored = fdl_cache_entries_add(entries, sample->ticket.record, sample->values);
    for (int i = 0; hit && i < entries->column_count; i++)
        lend(sample, entries->columns[i], &stored->values[i]);
    if (takes_pixels(self))
        return start_recipe(sample, stored, hit ? NULL : &view, error);
    if (hit && stored->image)
        lend(sample, self->column, &stored->image->tensor);
    return FDL_OK;
}

static const char *suggest(const fdl_operator *op)
{
    while (op->parent && op->parent->last_selector)
        op = op->parent;
    const fdl_operator *head = op->last_selector;
    while (head->partitioned && head->as_selector->previous)
        head = head->as_selector->previous;
    const bool share_changes = op->run->world > 1 && head != op->last_selector &&
                               head->as_selector->variation == FDL_BY_PASS;
    return share_changes ? "Each rank's cache comes to hold all the data; with partition before "
                           "shuffle, it would hold only that rank's share."
                         : NULL;
}

static fdl_status require_one_source(const fdl_operator *op, fdl_error *error)
{
    if (!op->last_selector)
        return fdl_operator_refuse_stream(
            op, "it goes by record, so put it before batch and whatever makes a stream", error);
    if (op->run->operators[op->node.branch].input_count > 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it goes by one source's records, so put one into each input of the join");
    return FDL_OK;
}

/* Lists the columns to store, apart from the image. A column that belongs to a position and not to
 * a record, as `valid` does, is not stored, since it is written anew each time. */
static fdl_status list_columns(cache *self, fdl_operator *op, fdl_error *error)
{
    const fdl_schema *schema = op->planned.output;
    int *columns = fdl_arena_zeroed(&op->arena, (size_t)schema->count, sizeof *columns);
    if (!columns)
        return fdl_fail_memory(error);
    for (int i = 0; i < schema->count; i++) {
        const fdl_operator *writer = &op->run->operators[fdl_schema_at(schema, i)->writer];
        if (schema->ids[i] != self->column && !fdl_operator_selects(writer))
            columns[self->entries.column_count++] = schema->ids[i];
    }
    self->entries.columns = columns;
    return FDL_OK;
}

static bool can_go_to_device(const fdl_column *column)
{
    const bool has_levels = column->dtype == FDL_UINT8 || column->dtype == FDL_UINT16;
    return (has_levels && fdl_image_channels(column) > 0) || fdl_column_holds_files(column);
}

static fdl_status open_cache(void *state, fdl_operator *op, fdl_error *error)
{
    cache *self = state;
    self->column = self->column >= 0 ? self->column : fdl_schema_find(&op->schema, "image");
    if (self->key >= 0 && self->column < 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "with key, name the column that records share");
    FDL_TRY(require_one_source(op, error));
    op->cache_holds = holds;
    op->cache_prefetch = prefetch;
    if (self->size && fdl_parse_size(self->size, &self->entries.limit, error) != FDL_OK)
        return fdl_fail_within(error, FDL_ERROR_USAGE, "size: ");
    op->report.counters[HITS].name = "hits";
    op->report.counters[MISSES].name = "misses";
    op->report.counters[BYTES].name = "bytes";
    op->report.suggest = suggest;

    self->entry.can_send =
        self->column >= 0 && can_go_to_device(fdl_operator_column(op, self->column));
    self->entry.is_cache = true;
    self->entry.lacks_size = !self->size;
    return fdl_image_describe(op, &(fdl_image_operator){self->column, .device_entry = &self->entry},
                              error);
}

static fdl_status start_cache(void *state, fdl_operator *op, fdl_error *error)
{
    cache *self = state;
    FDL_TRY(list_columns(self, op, error));
    const fdl_rendering *sent = op->as_image->planned.rendering;
    fdl_cache_entries *entries = &self->entries;
    entries->image = self->column;
    entries->key = self->key;
    entries->store = sent ? fdl_renderer_store(sent->renderer) : NULL;
    entries->of_files = sent && fdl_column_holds_files(fdl_operator_column(op, self->column));
    if (!self->size)
        entries->limit = fdl_memory_default_size(op, FDL_MEMORY_FOR_CACHES, HOST_SIZE);
    self->host_space = (int_fast64_t)FDL_MIN(entries->limit, INT64_MAX);
    entries->host_space = &self->host_space;
    entries->bytes = &op->report.counters[BYTES].value;
    const int64_t records = op->run->operators[op->node.branch].length;
    const bool is_dense =
        records > 0 && (size_t)records <= entries->limit / MIN_BYTES_PER_DENSE_RECORD;
    FDL_TRY(fdl_cache_index_new(is_dense ? records : 0, &entries->by_record, error));
    return self->key >= 0 ? fdl_cache_index_new(0, &entries->by_key, error) : FDL_OK;
}

static void close_cache(void *state)
{
    const cache *self = state;
    fdl_cache_index_free(self->entries.by_record);
    fdl_cache_index_free(self->entries.by_key);
}

const fdl_descriptor fdl_cache_op = {
    .name = "cache",
    .flags = FDL_NEEDS_RANDOM_ACCESS | FDL_READS_ONLY_ITS_COLUMNS,
    .help = "Keeps each record as it is at this point, so that later epochs neither read it nor "
            "work on it up to here. When full, it keeps what it has. On a device, the image "
            "operators after it run there, as after `to_device`.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(cache, size, TEXT),
             .help = "The most that it holds, such as 8G. By default 2G, or less so that the "
                     "caches fit in a quarter of this rank's memory. Only a cache with a size "
                     "goes to a device."},
            {FDL_DEVICE_PARAM(cache)},
            {FDL_PARAM(cache, key, COLUMN), .help = "Records that have the same value here, and "
                                                    "the same image, share one copy of that."},
            {FDL_PARAM(cache, column, COLUMN),
             .help = "The column that goes to the device, or is shared. By default `image`."},
            {0},
        },
    .state_size = sizeof(cache),
    .open = open_cache,
    .start = start_cache,
    .run = run_cache,
    .close = close_cache,
    .free_local = fdl_image_local_free,
};
