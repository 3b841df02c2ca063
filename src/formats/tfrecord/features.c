/* The notes have the number of records, and then for each feature its facts and its name. */
#include "formats/tfrecord/features.h"

#include <string.h>

#include "core/error.h"
#include "formats/records/scan_buffer.h"
#include "formats/tfrecord/example.h"
#include "formats/tfrecord/tfrecord.h"

enum {
    SMALL_RECORD = 4096,
    FIRST_BYTES = 8 << 20, /* of large records; after those, one byte in LATER_SHARE */
    LATER_SHARE = 32,
};

typedef struct facts {
    int64_t dtype, typed, length, records;
} facts;

fdl_feature_kind *fdl_features_find(const fdl_features *features, const char *name)
{
    for (int i = 0; i < features->count; i++) {
        if (strcmp(features->kinds[i].name, name) == 0)
            return &features->kinds[i];
    }
    return NULL;
}

static fdl_status add_kind(fdl_features *self, const char *name, facts seen, fdl_error *error)
{
    fdl_feature_kind *own = fdl_features_find(self, name);
    if (!own && self->count == FDL_MAX_FEATURES)
        return fdl_fail(error, FDL_ERROR_USAGE, "there are more than %d features, the limit",
                        FDL_MAX_FEATURES);
    if (!own) {
        if (!self->kinds)
            self->kinds = fdl_arena_alloc(self->arena, FDL_MAX_FEATURES * sizeof *self->kinds);
        if (!self->kinds || !(name = fdl_arena_text(self->arena, name)))
            return fdl_fail_memory(error);
        own = &self->kinds[self->count++];
        *own = (fdl_feature_kind){name, FDL_BYTES, .length = seen.length};
    }
    if (!own->typed && (seen.typed || seen.dtype != FDL_BYTES))
        own->dtype = (fdl_dtype)seen.dtype;
    own->typed |= seen.typed != 0;
    own->length = own->length == seen.length ? own->length : FDL_VARIES;
    own->records += seen.records;
    return FDL_OK;
}

/* A bad record is left for its turn. */
static fdl_status add_record(fdl_features *self, fdl_string stored, fdl_arena *scratch,
                             fdl_error *error)
{
    char *bytes = fdl_arena_copy(scratch, stored.data, stored.size);
    if (!bytes)
        return fdl_fail_memory(error);
    fdl_string payload;
    fdl_example example;
    fdl_status status = fdl_tfrecord_unframe(bytes, stored.size, &payload, error);
    if (status == FDL_OK)
        status = fdl_example_parse(payload, scratch, &example, error);
    if (status != FDL_OK)
        return status == FDL_ERROR_DATA ? FDL_OK : status;
    self->records++;
    for (const fdl_feature *own = example.features; own < example.features + example.count; own++)
        FDL_TRY(
            add_kind(self, own->name, (facts){own->dtype, own->count > 0, own->count, 1}, error));
    return FDL_OK;
}

static fdl_status add_records(fdl_features *self, fdl_scan_buffer *scan_buffer,
                              const fdl_index *index, fdl_arena *scratch, fdl_error *error)
{
    for (int64_t i = 0, spent = 0; i < index->count; i++) {
        const fdl_extent extent = fdl_index_at(index, i);
        const bool large = extent.size > SMALL_RECORD;
        if (extent.size > FDL_MAX_RECORD ||
            (large && spent > FIRST_BYTES + extent.offset / LATER_SHARE))
            continue;
        fdl_string stored = {.size = (size_t)extent.size};
        fdl_arena_reset(scratch);
        FDL_TRY(fdl_scan_buffer_read(scan_buffer, extent.offset, stored.size, &stored.data, error));
        FDL_TRY(add_record(self, stored, scratch, error));
        spent += large ? extent.size : 0;
    }
    return FDL_OK;
}

static fdl_status write_notes(const fdl_features *self, fdl_blob *notes, fdl_error *error)
{
    FDL_TRY(fdl_blob_append(notes, &self->records, sizeof self->records, error));
    for (int i = 0; i < self->count; i++) {
        const fdl_feature_kind *own = &self->kinds[i];
        const facts seen = {own->dtype, own->typed, own->length, own->records};
        FDL_TRY(fdl_blob_append(notes, &seen, sizeof seen, error));
        FDL_TRY(fdl_blob_append(notes, own->name, strlen(own->name) + 1, error));
    }
    return FDL_OK;
}

static fdl_status scan_examples(const void *context, const fdl_file *file, fdl_index *index,
                                fdl_error *error)
{
    FDL_TRY(fdl_tfrecord_format.scan(context, file, index, error));
    fdl_arena arena = {0}, scratch = {0};
    fdl_features found = {&arena};
    fdl_scan_buffer scan_buffer = {file};
    fdl_status status = add_records(&found, &scan_buffer, index, &scratch, error);
    if (status == FDL_OK)
        status = write_notes(&found, &index->notes, error);
    fdl_scan_buffer_free(&scan_buffer);
    fdl_arena_free(&scratch);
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
    const fdl_blob *notes = &index->notes;
    features->records += *(const int64_t *)notes->data;
    for (size_t at = sizeof(int64_t); at < notes->size;) {
        facts seen;
        memcpy(&seen, notes->data + at, sizeof seen);
        const char *name = notes->data + at + sizeof seen;
        FDL_TRY(add_kind(features, name, seen, error));
        at += sizeof seen + strlen(name) + 1;
    }
    return FDL_OK;
}
