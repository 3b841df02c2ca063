/* The index's metadata holds the number of parsed records, and then each feature's statistics and
 * name. */
#include "formats/tfrecord/features.h"

#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/base.h"
#include "core/error.h"
#include "formats/records/scan_buffer.h"
#include "formats/tfrecord/example.h"
#include "formats/tfrecord/tfrecord.h"

enum {
    SMALL_RECORD = 4096,
    /* Large records are all parsed up to this; then one byte in SAMPLING_RATIO. */
    FIRST_BYTES = 8 << 20,
    SAMPLING_RATIO = 32,
};

typedef struct stored_stats {
    int64_t dtype, typed, length, records;
} stored_stats;

/* Returns the name's slot, or else the empty slot where it belongs. */
static size_t find_slot(const fdl_features *features, fdl_string name)
{
    for (size_t slot = XXH3_64bits(name.data, name.size);; slot++) {
        slot %= FDL_LENGTH(features->by_name);
        if (!features->by_name[slot])
            return slot;
        const fdl_string found = features->kinds[features->by_name[slot] - 1].name;
        if (found.size == name.size && memcmp(found.data, name.data, name.size) == 0)
            return slot;
    }
}

fdl_feature_stats *fdl_features_find(const fdl_features *features, fdl_string name)
{
    const int place = features->by_name[find_slot(features, name)];
    return place > 0 ? &features->kinds[place - 1] : NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const fdl_feature_stats *)a)->name.data,
                  ((const fdl_feature_stats *)b)->name.data);
}

void fdl_features_sort(fdl_features *features)
{
    if (features->count > 0)
        qsort(features->kinds, (size_t)features->count, sizeof *features->kinds, compare_names);
    memset(features->by_name, 0, sizeof features->by_name);
    for (int i = 0; i < features->count; i++)
        features->by_name[find_slot(features, features->kinds[i].name)] = (uint16_t)(i + 1);
}

static fdl_status merge_feature(fdl_features *self, fdl_string name, stored_stats seen,
                                fdl_error *error)
{
    fdl_feature_stats *feature = fdl_features_find(self, name);
    if (!feature && self->count == FDL_MAX_FEATURES)
        return fdl_fail(error, FDL_ERROR_USAGE, "there are more than %d features, the limit",
                        FDL_MAX_FEATURES);
    if (!feature) {
        if (!self->kinds)
            self->kinds = fdl_arena_alloc(self->arena, FDL_MAX_FEATURES * sizeof *self->kinds);
        if (!self->kinds || !(name.data = fdl_arena_copy(self->arena, name.data, name.size)))
            return fdl_fail_memory(error);
        feature = &self->kinds[self->count++];
        *feature = (fdl_feature_stats){name, FDL_BYTES, .length = seen.length};
        self->by_name[find_slot(self, name)] = (uint16_t)self->count;
    }
    if (!feature->typed && (seen.typed || seen.dtype != FDL_BYTES))
        feature->dtype = (fdl_dtype)seen.dtype;
    feature->typed |= seen.typed != 0;
    feature->length = feature->length == seen.length ? feature->length : FDL_VARIES;
    feature->records += seen.records;
    return FDL_OK;
}

/* A bad record is skipped here. Its error is reported when it is read as a sample. */
static fdl_status add_record(fdl_features *self, fdl_string stored, fdl_example *example,
                             fdl_error *error)
{
    fdl_string payload;
    fdl_status status = fdl_tfrecord_unframe(stored.data, stored.size, &payload, error);
    if (status == FDL_OK)
        status = fdl_example_parse(payload, self->arena, example, error);
    if (status != FDL_OK)
        return status == FDL_ERROR_DATA ? FDL_OK : status;
    self->records++;
    for (int64_t i = 0; i < example->count; i++) {
        const fdl_feature *feature = &example->features[i];
        FDL_TRY(merge_feature(self, feature->name,
                              (stored_stats){feature->dtype, feature->count > 0, feature->count, 1},
                              error));
    }
    return FDL_OK;
}

static fdl_status add_records(fdl_features *self, fdl_scan_buffer *buffer, const fdl_index *index,
                              fdl_error *error)
{
    fdl_example example = {0};
    for (int64_t i = 0, parsed_bytes = 0; i < index->count; i++) {
        const fdl_extent extent = fdl_index_at(index, i);
        const bool large = extent.size > SMALL_RECORD;
        if (extent.size > FDL_MAX_FOREIGN_RECORD_SIZE ||
            (large && parsed_bytes > FIRST_BYTES + extent.offset / SAMPLING_RATIO))
            continue;
        fdl_string stored = {.size = (size_t)extent.size};
        FDL_TRY(fdl_scan_buffer_read(buffer, extent.offset, stored.size, &stored.data, error));
        FDL_TRY(add_record(self, stored, &example, error));
        parsed_bytes += large ? extent.size : 0;
    }
    return FDL_OK;
}

static fdl_status write_metadata(const fdl_features *self, fdl_blob *metadata, fdl_error *error)
{
    FDL_TRY(fdl_blob_append(metadata, &self->records, sizeof self->records, error));
    for (int i = 0; i < self->count; i++) {
        const fdl_feature_stats *feature = &self->kinds[i];
        const stored_stats seen = {feature->dtype, feature->typed, feature->length,
                                   feature->records};
        FDL_TRY(fdl_blob_append(metadata, &seen, sizeof seen, error));
        FDL_TRY(fdl_blob_append(metadata, feature->name.data, feature->name.size + 1, error));
    }
    return FDL_OK;
}

static fdl_status scan_examples(const void *context, const fdl_file *file, fdl_index *index,
                                fdl_error *error)
{
    FDL_TRY(fdl_tfrecord_format.scan(context, file, index, error));
    fdl_arena arena = {0};
    fdl_features found = {&arena};
    fdl_scan_buffer buffer = {file};
    fdl_status status = add_records(&found, &buffer, index, error);
    if (status == FDL_OK)
        status = write_metadata(&found, &index->metadata, error);
    fdl_scan_buffer_free(&buffer);
    fdl_arena_free(&arena);
    return status;
}

fdl_format fdl_features_format(void)
{
    fdl_format format = fdl_tfrecord_format;
    format.index_name = "tfrecord 1, features 1";
    format.scan = scan_examples;
    return format;
}

fdl_status fdl_features_add(fdl_features *features, const fdl_index *index, fdl_error *error)
{
    const fdl_blob *metadata = &index->metadata;
    features->records += *(const int64_t *)metadata->data;
    for (size_t at = sizeof(int64_t); at < metadata->size;) {
        stored_stats seen;
        memcpy(&seen, metadata->data + at, sizeof seen);
        const char *text = metadata->data + at + sizeof seen;
        const fdl_string name = {text, strlen(text)};
        FDL_TRY(merge_feature(features, name, seen, error));
        at += sizeof seen + name.size + 1;
    }
    return FDL_OK;
}
