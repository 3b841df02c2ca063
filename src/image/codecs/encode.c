#include "image/codecs/encode.h"

#include <png.h>

#include "core/error.h"
#include "image/codecs/jpeg_transform.h"

/* A picture is packed once and read in every epoch, so it gets optimal Huffman tables. */
fdl_status fdl_encode_jpeg(const fdl_view *view, int quality, bool full_chroma, fdl_arena *scratch,
                           fdl_string *file, fdl_error *error)
{
    fdl_bytes written;
    fdl_jpeg_tokens tokens = {scratch};
    FDL_TRY(fdl_jpeg_transform(view, quality, full_chroma, &tokens, &written, error));
    if (!fdl_jpeg_tokens_finish(&tokens, view->channels, &written))
        return fdl_fail_memory(error);
    *file = (fdl_string){(const char *)written.data, written.size};
    return FDL_OK;
}

fdl_status fdl_encode_png(const fdl_view *view, fdl_arena *scratch, fdl_string *file,
                          fdl_error *error)
{
    /* libpng calls 16-bit samples linear, and writes them as they are. */
    png_image image = {
        .version = PNG_IMAGE_VERSION,
        .width = (png_uint_32)view->width,
        .height = (png_uint_32)view->height,
        .format = (view->channels == 3 ? PNG_FORMAT_FLAG_COLOR : 0) |
                  (view->depth == 2 ? PNG_FORMAT_FLAG_LINEAR : 0),
    };
    const size_t raw_size = (fdl_view_row_size(view) + 1) * (size_t)view->height;
    png_alloc_size_t size = raw_size + raw_size / 4 + 1024; /* more than deflate can need */
    char *bytes = fdl_arena_alloc(scratch, size);
    if (!bytes)
        return fdl_fail_memory(error);
    if (!png_image_write_to_memory(&image, bytes, &size, false, view->pixels,
                                   (png_int_32)(view->stride / view->depth), NULL))
        return fdl_fail(error, FDL_ERROR_DATA, "cannot encode the PNG: %s", image.message);
    *file = (fdl_string){bytes, size};
    return FDL_OK;
}
