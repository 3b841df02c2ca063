#include "formats/records/scan_buffer.h"

#include <stdbool.h>

#include "core/base.h"
#include "core/error.h"

enum {
    MIN_READ = 512,
    MAX_READ = 256 << 10,
    MAX_NEAR_GAP = 8 << 10,
};

fdl_status fdl_scan_buffer_read(fdl_scan_buffer *buffer, int64_t offset, size_t size,
                                const char **bytes, fdl_error *error)
{
    const size_t file_size = buffer->file->size;
    if (offset < 0 || size > file_size || (size_t)offset > file_size - size)
        return fdl_fail(error, FDL_ERROR_DATA, "the file is cut off");
    const int64_t end = buffer->start + (int64_t)buffer->bytes.size;
    if (!buffer->bytes.data || offset < buffer->start || offset + (int64_t)size > end) {
        const bool near = offset >= buffer->start && offset - end < MAX_NEAR_GAP;
        const size_t ahead = FDL_CLAMP(near ? 2 * buffer->bytes.size : 0, MIN_READ, MAX_READ);
        const size_t wanted = FDL_MIN(FDL_MAX(size, ahead), file_size - (size_t)offset);
        buffer->start = offset;
        buffer->bytes.size = 0;
        if (!fdl_blob_extend(&buffer->bytes, wanted))
            return fdl_fail_memory(error);
        FDL_TRY(fdl_read_at(buffer->file->descriptor, offset, buffer->bytes.data, wanted, error));
    }
    *bytes = buffer->bytes.data + (offset - buffer->start);
    return FDL_OK;
}

void fdl_scan_buffer_free(fdl_scan_buffer *buffer)
{
    fdl_blob_free(&buffer->bytes);
}
