#include "formats/idx.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

#include "core/error.h"
#include "core/tensor.h"
#include "io/file.h"

enum {
    MAX_DEFLATE_RATIO = 1032,
};

static fdl_status fail_stream(gzFile stream, const char *otherwise, fdl_error *error)
{
    int code = Z_OK;
    gzerror(stream, &code);
    if (code == Z_ERRNO)
        return fdl_fail_errno(error, "read the file");
    if (code == Z_MEM_ERROR)
        return fdl_fail_memory(error);
    return fdl_fail(error, FDL_ERROR_DATA, "%s",
                    code == Z_DATA_ERROR  ? "its gzip data is damaged"
                    : code == Z_BUF_ERROR ? "the file is cut off"
                                          : otherwise);
}

static fdl_status read_exactly(gzFile stream, void *bytes, size_t size, fdl_error *error)
{
    if (gzfread(bytes, 1, size, stream) == size)
        return FDL_OK;
    return fail_stream(stream, "the file is cut off", error);
}

static fdl_status read_header(gzFile stream, fdl_tensor *array, fdl_error *error)
{
    static const uint8_t codes[] = {0x08, 0x09, 0x0b, 0x0c, 0x0d, 0x0e};
    static const fdl_dtype dtypes[] = {FDL_UINT8, FDL_INT8,    FDL_INT16,
                                       FDL_INT32, FDL_FLOAT32, FDL_FLOAT64};
    uint8_t magic[4];
    FDL_TRY(read_exactly(stream, magic, sizeof magic, error));
    const uint8_t *code = memchr(codes, magic[2], sizeof codes);
    if (magic[0] || magic[1] || !code || magic[3] == 0)
        return fdl_fail(error, FDL_ERROR_DATA, "it is not an IDX file");
    if (magic[3] >= FDL_MAX_DIMS)
        return fdl_fail(error, FDL_ERROR_DATA, "it has %d dimensions; the limit is %d", magic[3],
                        FDL_MAX_DIMS - 1);

    *array = (fdl_tensor){.dtype = dtypes[code - codes], .ndim = magic[3]};
    for (int i = 0; i < array->ndim; i++) {
        uint32_t length = 0;
        FDL_TRY(read_exactly(stream, &length, sizeof length, error));
        array->shape[i] = be32toh(length);
    }
    return FDL_OK;
}

static void swap_bytes(uint8_t *bytes, size_t size, size_t width)
{
    for (uint8_t *number = bytes; width > 1 && number < bytes + size; number += width) {
        for (size_t i = 0; i < width / 2; i++) {
            const uint8_t byte = number[i];
            number[i] = number[width - 1 - i];
            number[width - 1 - i] = byte;
        }
    }
}

static fdl_status read_array(gzFile stream, size_t file_size, fdl_arena *arena, fdl_tensor *array,
                             fdl_error *error)
{
    FDL_TRY(read_header(stream, array, error));
    size_t size = 0;
    if (!fdl_shape_size(array->dtype, array->ndim, array->shape, &size) ||
        size / (gzdirect(stream) ? 1 : MAX_DEFLATE_RATIO) > file_size)
        return fdl_fail(error, FDL_ERROR_DATA, "the file is cut off: it cannot hold %s",
                        fdl_type_text(array->dtype, array->ndim, array->shape).text);
    array->data = fdl_arena_alloc(arena, size);
    if (!array->data)
        return fdl_fail_memory(error);
    FDL_TRY(read_exactly(stream, array->data, size, error));
    swap_bytes(array->data, size, fdl_dtype_size(array->dtype));

    /* Reading past the end also makes zlib verify the gzip checksum. */
    int code = Z_OK;
    const bool ended = gzgetc(stream) < 0;
    gzerror(stream, &code);
    if (ended && code == Z_OK)
        return FDL_OK;
    return fail_stream(stream, "it holds more data than its header says", error);
}

static fdl_status read_file(const char *path, fdl_arena *arena, fdl_tensor *array, fdl_error *error)
{
    fdl_file file;
    FDL_TRY(fdl_file_open(&file, path, error));
    gzFile stream = gzdopen(file.descriptor, "rb");
    if (!stream) {
        fdl_file_close(&file);
        return fdl_fail_memory(error);
    }
    gzbuffer(stream, 256 << 10);
    const fdl_status status = read_array(stream, file.size, arena, array, error);
    gzclose(stream);
    return status;
}

fdl_status fdl_idx_read(const char *path, fdl_arena *arena, fdl_tensor *array, fdl_error *error)
{
    const fdl_status status = read_file(path, arena, array, error);
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", path);
}
