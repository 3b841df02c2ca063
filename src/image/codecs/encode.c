#include "image/codecs/encode.h"

#include <png.h>

#include "core/error.h"
#include "image/codecs/jpeg_huffman.h"
#include "image/codecs/jpeg_writer.h"

#include <jerror.h>

/* The start of what libjpeg's `entropy` points to. It is the same from version 6b to libjpeg-turbo
 * 3, but not every system installs the header that declares it. */
typedef struct entropy_encoder {
    void (*start_pass)(j_compress_ptr info, boolean gather_statistics);
    boolean (*encode_mcu)(j_compress_ptr info, JBLOCKROW *blocks);
} entropy_encoder;

typedef struct jpeg_picture {
    const fdl_view *view;
    int quality;
    bool full_chroma;
    fdl_jpeg_symbols *symbols;
} jpeg_picture;

static boolean take_mcu(j_compress_ptr info, JBLOCKROW *blocks)
{
    for (int i = 0; i < info->blocks_in_MCU; i++) {
        if (!fdl_jpeg_symbols_add(info->client_data, info->MCU_membership[i], *blocks[i]))
            ERREXIT1(info, JERR_OUT_OF_MEMORY, 0);
    }
    return TRUE;
}

/* A picture is packed once and read in every epoch, so it gets optimal Huffman tables. libjpeg's
 * way to those takes three times as long as all its other work. So it hands over its blocks, and
 * writes a file with no tables and an empty scan. */
static void divert_blocks(j_compress_ptr info, fdl_jpeg_symbols *symbols)
{
    info->client_data = symbols;
    ((entropy_encoder *)info->entropy)->encode_mcu = take_mcu;
    for (int i = 0; i < 2; i++)
        info->dc_huff_tbl_ptrs[i]->sent_table = info->ac_huff_tbl_ptrs[i]->sent_table = TRUE;
}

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
    jpeg_start_compress(info, TRUE);
    divert_blocks(info, picture->symbols);
    while (info->next_scanline < info->image_height)
        jpeg_write_scanlines(info, &(JSAMPROW){fdl_view_row(view, (int)info->next_scanline)}, 1);
}

fdl_status fdl_encode_jpeg(const fdl_view *view, int quality, bool full_chroma, fdl_arena *scratch,
                           fdl_string *file, fdl_error *error)
{
    const jpeg_picture picture = {view, quality, full_chroma, fdl_jpeg_symbols_new(scratch)};
    if (!picture.symbols)
        return fdl_fail_memory(error);
    fdl_bytes headers, written;
    FDL_TRY(fdl_jpeg_write(write_picture, &picture, 0, scratch, &headers, error));
    const size_t scan_header_size = 8 + 2 * (size_t)view->channels, end_marker_size = 2;
    const fdl_bytes frame = {headers.data, headers.size - scan_header_size - end_marker_size};
    if (!fdl_jpeg_symbols_write(picture.symbols, frame,
                                (fdl_bytes){frame.data + frame.size, scan_header_size}, &written))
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
