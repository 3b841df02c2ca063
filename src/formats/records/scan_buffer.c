#include "formats/records/scan_buffer.h"

#include <stdbool.h>

#include "core/base.h"
#include "core/error.h"

enum {
    LEAST_READ = 512,
    MOST_READ = 256 << 10,
    NEAR = 8 << 10,
};

fdl_status fdl_lens_look(fdl_lens *lens, int64_t offset, size_t size, const char **bytes,
                         fdl_error *error)
{
    const size_t file_size = lens->file->size;
    if (offset < 0 || size > file_size || (size_t)offset > file_size - size)
        return fdl_fail(error, FDL_ERROR_DATA, "the file is cut off");
    const int64_t end = lens->start + (int64_t)lens->bytes.size;
    if (!lens->bytes.data || offset < lens->start || offset + (int64_t)size > end) {
        const bool near = offset >= lens->start && offset - end < NEAR;
        const size_t ahead = FDL_CLAMP(near ? 2 * lens->bytes.size : 0, LEAST_READ, MOST_READ);
        const size_t wanted = FDL_MIN(FDL_MAX(size, ahead), file_size - (size_t)offset);
        lens->start = offset;
        lens->bytes.size = 0;
        if (!fdl_blob_extend(&lens->bytes, wanted))
            return fdl_fail_memory(error);
        FDL_TRY(fdl_read_at(lens->file->descriptor, offset, lens->bytes.data, wanted, error));
    }
    *bytes = lens->bytes.data + (offset - lens->start);
    return FDL_OK;
}

void fdl_lens_free(fdl_lens *lens)
{
    fdl_blob_free(&lens->bytes);
}
