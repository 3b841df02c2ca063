#include "formats/tfrecord/tfrecord.h"

#include <isa-l/crc.h>
#include <string.h>

#include "core/base.h"
#include "formats/records/file_hash.h"

enum {
    HEADER_SIZE = 12,
    FRAME_SIZE = HEADER_SIZE + 4,
    MAX_FIRST_SEARCH = 64 << 20, /* a file with no record in this many bytes is not TFRecord */
    ZLIB_METHOD = 0x78,          /* with the next byte, it forms a multiple of 31 */
};

/* TFRecord masks each CRC-32C by rotating it and adding a constant. */
static bool is_followed_by_checksum(const char *bytes, size_t size)
{
    const uint32_t crc = ~crc32_iscsi((unsigned char *)bytes, (int)size, UINT32_MAX);
    uint32_t stored = 0;
    memcpy(&stored, bytes + size, sizeof stored);
    return stored == (crc >> 15 | crc << 17) + UINT32_C(0xa282ead8);
}

static uint64_t length_in(const char *header)
{
    uint64_t length = 0;
    memcpy(&length, header, sizeof length);
    return length;
}

static bool is_header(const char *header)
{
    return length_in(header) <= UINT32_MAX && is_followed_by_checksum(header, sizeof(uint64_t));
}

static bool starts_tfrecord(const char *head, size_t size)
{
    return size >= HEADER_SIZE && is_header(head);
}

/* Moves `*offset` to the next header before `limit`, or else to the limit. */
static fdl_status find_header(fdl_scan_buffer *buffer, int64_t limit, int64_t *offset,
                              const char **header, fdl_error *error)
{
    for (; *offset + HEADER_SIZE <= limit; ++*offset) {
        FDL_TRY(fdl_scan_buffer_read(buffer, *offset, HEADER_SIZE, header, error));
        if (is_header(*header))
            return FDL_OK;
    }
    *offset = limit;
    return FDL_OK;
}

static fdl_status fail_not_tfrecord(fdl_scan_buffer *buffer, fdl_error *error)
{
    const char *head = "\0";
    if (buffer->file->size >= 2)
        FDL_TRY(fdl_scan_buffer_read(buffer, 0, 2, &head, error));
    const bool zlib = head[0] == ZLIB_METHOD && (ZLIB_METHOD << 8 | (uint8_t)head[1]) % 31 == 0;
    return fdl_fail(error, FDL_ERROR_DATA, "it is %s",
                    zlib ? "compressed with ZLIB; write it with GZIP, or unpack it with `pigz -dz`"
                         : "not a TFRecord file");
}

static fdl_status scan_frames(fdl_scan_buffer *buffer, fdl_index *index, fdl_error *error)
{
    const int64_t size = (int64_t)buffer->file->size;
    for (int64_t offset = 0, end = 0; offset < size; offset = end) {
        const char *header = NULL;
        const int64_t limit = offset == 0 ? FDL_MIN(size, MAX_FIRST_SEARCH) : size;
        FDL_TRY(find_header(buffer, limit, &end, &header, error));
        if (offset == 0 && end == limit)
            return fail_not_tfrecord(buffer, error);
        if (end == offset && header)
            end = FDL_MIN(offset + FRAME_SIZE + (int64_t)length_in(header), size);
        const fdl_extent record = {offset, end - offset};
        FDL_TRY(fdl_index_add(index, record, error));
        FDL_TRY(fdl_hash_extent(buffer, record, &index->data_hash, error));
    }
    return FDL_OK;
}

static fdl_status scan_tfrecord(const void *context, const fdl_file *file, fdl_index *index,
                                fdl_error *error)
{
    fdl_scan_buffer buffer = {file};
    const fdl_status status = scan_frames(&buffer, index, error);
    fdl_scan_buffer_free(&buffer);
    return status;
}

const fdl_format fdl_tfrecord_format = {
    .index_name = "tfrecord 1",
    .endings = (const char *const[]){".tfrecord", ".tfrecords", ".tfrec", ".record", NULL},
    .starts = starts_tfrecord,
    .scan = scan_tfrecord,
};

fdl_status fdl_tfrecord_unframe(const char *bytes, size_t size, fdl_string *payload,
                                fdl_error *error)
{
    if (size >= HEADER_SIZE && !is_header(bytes))
        return fdl_fail(error, FDL_ERROR_DATA, "its length has a wrong checksum: it is damaged");
    if (size < FRAME_SIZE || length_in(bytes) != size - FRAME_SIZE)
        return fdl_fail(error, FDL_ERROR_DATA, "the file is cut off in it");
    *payload = (fdl_string){bytes + HEADER_SIZE, size - FRAME_SIZE};
    if (!is_followed_by_checksum(payload->data, payload->size))
        return fdl_fail(error, FDL_ERROR_DATA, "it has a wrong checksum: it is damaged");
    return FDL_OK;
}
