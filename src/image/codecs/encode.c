#include "image/codecs/encode.h"

#include <png.h>

#include "core/error.h"
#include "image/codecs/jpeg_tokens.h"

typedef struct jpeg_picture {
    const fdl_view *view;
    int quality;
    bool full_chroma;
} jpeg_picture;

static void write_picture(j_compress_ptr info, const void *context)
{
    const jpeg_picture *picture = context;
    const fdl_view *view = picture->view;
    info->image_width = (JDIMENSION)view->width;
    info->image_height = (JDIMENSION)view->height;
    info->input_components = view->channels;
    info->in_color_space = view->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(info);
    jpeg_set_quality(info, picture->quality, TRUE);
    if (picture->full_chroma)
        info->comp_info[0].h_samp_factor = info->comp_info[0].v_samp_factor = 1;
    fdl_jpeg_start_tokens(info);
    while (info->next_scanline < info->image_height)
        jpeg_write_scanlines(info, &(JSAMPROW){fdl_view_row(view, (int)info->next_scanline)}, 1);
}

/* A picture is packed once and read in every epoch, so it gets optimal Huffman tables. */
fdl_status fdl_encode_jpeg(const fdl_view *view, int quality, bool full_chroma, fdl_arena *scratch,
                           fdl_string *file, fdl_error *error)
{
    fdl_bytes written;
    const size_t pixels = (size_t)view->width * (size_t)view->height;
    FDL_TRY(fdl_jpeg_write(write_picture, &(jpeg_picture){view, quality, full_chroma}, pixels,
                           scratch, &written, error));
    if (!fdl_jpeg_recode_tokens(&written, scratch))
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
