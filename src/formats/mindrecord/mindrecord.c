/* The index's metadata holds the extents of the raw records, then one byte that says whether
 * integers are packed, and then the schema. */
#include "formats/mindrecord/mindrecord.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "formats/records/file_hash.h"
#include "io/json.h"

#define ENCRYPTED "ENCRYPT"
#define SQLITE "SQLite format 3"

enum {
    MAX_HEADER = 128 << 20,
};

static bool starts_mindrecord(const char *head, size_t size)
{
    return size >= 10 && memcmp(head + 4, "\0\0\0\0{\"", 6) == 0;
}

static fdl_status read_header(fdl_scan_buffer *scan_buffer, json_t **header, fdl_error *error)
{
    const size_t file_size = scan_buffer->file->size, end = sizeof ENCRYPTED - 1;
    const char *bytes = NULL;
    if (file_size < sizeof SQLITE)
        return fdl_fail(error, FDL_ERROR_DATA, "it is not a MindRecord file, or is cut off");
    FDL_TRY(fdl_scan_buffer_read(scan_buffer, (int64_t)(file_size - end), end, &bytes, error));
    if (memcmp(bytes, ENCRYPTED, end) == 0)
        return fdl_fail(error, FDL_ERROR_DATA, "it is encrypted; write it again without a key");
    FDL_TRY(fdl_scan_buffer_read(scan_buffer, 0, sizeof SQLITE, &bytes, error));
    if (memcmp(bytes, SQLITE, sizeof SQLITE) == 0)
        return FDL_OK;
    uint64_t size = 0;
    memcpy(&size, bytes, sizeof size);
    if (!starts_mindrecord(bytes, sizeof SQLITE) || size > MAX_HEADER)
        return fdl_fail(error, FDL_ERROR_DATA, "it is not a MindRecord file");
    FDL_TRY(fdl_scan_buffer_read(scan_buffer, sizeof size, size, &bytes, error));
    const fdl_status status = fdl_json_parse(bytes, size, header, error);
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "its header: ");
}

fdl_status fdl_mindrecord_read_header(const fdl_file *file, json_t **header, fdl_error *error)
{
    fdl_scan_buffer scan_buffer = {file};
    *header = NULL;
    const fdl_status status = read_header(&scan_buffer, header, error);
    fdl_scan_buffer_free(&scan_buffer);
    return status;
}

/* Consecutive rows whose blobs fill one page, and whose raw records lie together in another
 * page. */
typedef struct row_group {
    json_int_t first_row, end_row;
    fdl_extent blobs, raws; /* each extent reaches to the end of its page's used bytes */
} row_group;

typedef struct scanner {
    fdl_scan_buffer scan_buffer;
    json_int_t header_size, page_size;
    row_group *groups; /* by id */
    size_t group_count;
    fdl_error *error;
    uint64_t data_hash;
} scanner;

static fdl_status fail_header(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "its header's list of pages is damaged");
}

static fdl_status locate_raw_records(scanner *self, const json_t *list, fdl_extent page)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_int_t id = 0, offset = 0;
        if (json_unpack(json_array_get(list, i), "{sI sI}", "id", &id, "offset", &offset) != 0 ||
            (size_t)id >= self->group_count || offset < 0 || offset > page.size)
            return fail_header(self->error);
        self->groups[id].raws = (fdl_extent){page.offset + offset, page.size - offset};
    }
    return FDL_OK;
}

static fdl_status locate_page(scanner *self, json_t *page)
{
    json_int_t number = 0, id = 0, used = 0, first_row = 0, end_row = 0;
    const char *type = NULL;
    if (json_unpack(page, "{sI ss sI sI sI sI}", "page_id", &number, "page_type", &type,
                    "page_type_id", &id, "page_size", &used, "start_row_id", &first_row,
                    "end_row_id", &end_row) != 0 ||
        number < 0 || number > INT32_MAX || used < 0 || used > self->page_size)
        return fail_header(self->error);
    const fdl_extent extent = {self->header_size + number * self->page_size, used};
    if (extent.offset + used > (int64_t)self->scan_buffer.file->size)
        return fdl_fail(self->error, FDL_ERROR_DATA, "the file is cut off");
    if (strcmp(type, "RAW_DATA") == 0)
        return locate_raw_records(self, json_object_get(page, "row_group_ids"), extent);
    if (strcmp(type, "BLOB_DATA") != 0 || (size_t)id >= self->group_count || first_row < 0 ||
        end_row < first_row)
        return fail_header(self->error);
    self->groups[id] = (row_group){first_row, end_row, extent, self->groups[id].raws};
    return FDL_OK;
}

/* Appends the extents of the first `count` records in `area`, and shrinks `area` to what follows
 * them. */
static fdl_status list_records(scanner *self, fdl_extent *area, int64_t count, fdl_blob *extents)
{
    for (int64_t i = 0; i < count; i++) {
        uint64_t size = UINT64_MAX;
        const char *stated = NULL;
        const int64_t available = area->size - (int64_t)sizeof size;
        if (available >= 0) {
            FDL_TRY(fdl_scan_buffer_read(&self->scan_buffer, area->offset, sizeof size, &stated,
                                         self->error));
            memcpy(&size, stated, sizeof size);
        }
        if (available < 0 || size > (uint64_t)available)
            return fdl_fail(self->error, FDL_ERROR_DATA, "it is damaged at byte %" PRId64,
                            area->offset);
        const fdl_extent record = {area->offset + (int64_t)sizeof size, (int64_t)size};
        FDL_TRY(fdl_blob_append(extents, &record, sizeof record, self->error));
        FDL_TRY(fdl_hash_extent(&self->scan_buffer, record, &self->data_hash, self->error));
        *area = (fdl_extent){record.offset + record.size, available - record.size};
    }
    return FDL_OK;
}

static fdl_status list_rows(scanner *self, const json_t *pages, fdl_index *index)
{
    for (size_t i = 0; i < json_array_size(pages); i++)
        FDL_TRY(locate_page(self, json_array_get(pages, i)));
    for (row_group *group = self->groups; group < self->groups + self->group_count; group++) {
        const int64_t count = group->end_row - group->first_row;
        FDL_TRY(list_records(self, &group->blobs, count, &index->extents));
        FDL_TRY(list_records(self, &group->raws, count, &index->metadata));
        if (group->blobs.size > 0 || (count > 0 && group->first_row != index->count) ||
            index->extents.size > 2 * self->scan_buffer.file->size)
            return fail_header(self->error);
        index->count += count;
    }
    return FDL_OK;
}

static fdl_status scan_pages(scanner *self, json_t *header, fdl_index *index)
{
    const char *version = NULL;
    json_t *pages = NULL, *schema = NULL;
    if (json_unpack(header, "{ss sI sI s?o s[o]}", "version", &version, "header_size",
                    &self->header_size, "page_size", &self->page_size, "page", &pages, "schema",
                    &schema) != 0 ||
        (uint64_t)self->header_size > INT32_MAX || (uint64_t)self->page_size > INT32_MAX)
        return fdl_fail(self->error, FDL_ERROR_DATA, "its header is not that of a MindRecord file");
    if (strcmp(version, "2.0") != 0 && strcmp(version, "3.0") != 0)
        return fdl_fail(self->error, FDL_ERROR_DATA, "its version is %s, not 2.0 or 3.0", version);
    self->group_count = json_array_size(pages);
    self->groups = calloc(self->group_count + 1, sizeof *self->groups);
    if (!self->groups)
        return fdl_fail_memory(self->error);
    FDL_TRY(list_rows(self, pages, index));

    json_object_del(schema, "desc");
    FDL_TRY(fdl_blob_append(&index->metadata, &(char){version[0] == '3'}, 1, self->error));
    char *text = fdl_json_dump(schema, JSON_SORT_KEYS | JSON_ENCODE_ANY);
    const fdl_status status =
        text ? fdl_blob_append(&index->metadata, text, strlen(text) + 1, self->error)
             : fdl_fail_memory(self->error);
    free(text);
    return status;
}

static fdl_status scan_mindrecord(const void *context, const fdl_file *file, fdl_index *index,
                                  fdl_error *error)
{
    json_t *header = NULL;
    FDL_TRY(fdl_mindrecord_read_header(file, &header, error));
    if (!header)
        return FDL_OK;
    scanner self = {{file}, .error = error};
    const fdl_status status = fdl_json_check_memory(scan_pages(&self, header, index), error);
    index->data_hash = self.data_hash;
    free(self.groups);
    fdl_scan_buffer_free(&self.scan_buffer);
    json_decref(header);
    return status;
}

const fdl_format fdl_mindrecord_format = {
    .index_name = "mindrecord 1",
    .endings = (const char *const[]){".mindrecord", NULL},
    .starts = starts_mindrecord,
    .scan = scan_mindrecord,
};

fdl_extent fdl_mindrecord_raw_at(const fdl_index *index, int64_t number)
{
    return ((const fdl_extent *)index->metadata.data)[number];
}

bool fdl_mindrecord_packs_integers(const fdl_index *index)
{
    return index->metadata.data[index->extents.size];
}

const char *fdl_mindrecord_schema_text(const fdl_index *index)
{
    return index->metadata.data + index->extents.size + 1;
}
