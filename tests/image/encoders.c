#include "encoders.h"

#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <webp/encode.h>

#include <jpeglib.h>

#include "pictures.h"
#include "support/suite.h"

static const fdl_bytes nothing = {(const uint8_t *)"", 0};

fdl_bytes edited(fdl_bytes file, size_t offset, size_t removed, fdl_bytes inserted)
{
    const size_t rest = file.size - offset - removed, size = offset + inserted.size + rest;
    uint8_t *data = test_memory(size);
    memcpy(data, file.data, offset);
    memcpy(data + offset, inserted.data, inserted.size);
    memcpy(data + offset + inserted.size, file.data + offset + removed, rest);
    return (fdl_bytes){data, size};
}

fdl_bytes join(fdl_bytes first, fdl_bytes second)
{
    return edited(first, first.size, 0, second);
}

fdl_bytes cut_to(fdl_bytes file, size_t size)
{
    return edited(file, size, file.size - size, nothing);
}

size_t offset_of(fdl_bytes file, fdl_bytes text)
{
    const uint8_t *found = memmem(file.data, file.size, text.data, text.size);
    ck_assert_ptr_nonnull(found);
    return (size_t)(found - file.data);
}

static fdl_bytes adopt(void *data, size_t size)
{
    const fdl_bytes file = join(nothing, (fdl_bytes){data, size});
    free(data);
    return file;
}

fdl_bytes exif_with_orientation(int orientation, bool big_endian)
{
    const fdl_bytes big = LITERAL("Exif\0\0MM\0*\0\0\0\x08\0\2"
                                  "\1\0\0\3\0\0\0\1\0\6\0\0"
                                  "\1\x12\0\3\0\0\0\1\0?\0\0\0\0\0\0");
    const fdl_bytes little = LITERAL("Exif\0\0II*\0\x08\0\0\0\2\0"
                                     "\0\1\3\0\1\0\0\0\6\0\0\0"
                                     "\x12\1\3\0\1\0\0\0?\0\0\0\0\0\0\0");
    const fdl_bytes exif = big_endian ? big : little;
    const uint8_t value = (uint8_t)orientation;
    return edited(exif, offset_of(exif, LITERAL("?")), 1, (fdl_bytes){&value, 1});
}

static void plan_scans(struct jpeg_compress_struct *info, jpeg_recipe recipe)
{
    jpeg_scan_info *scans = test_memory(sizeof *scans * 4 * 2 * DCTSIZE2);
    info->scan_info = scans;
    for (int component = 0; component < info->num_components; component++) {
        if (recipe.scan_per_component) {
            *scans++ = (jpeg_scan_info){1, {component}, 0, DCTSIZE2 - 1};
            continue;
        }
        for (int i = 0; i < DCTSIZE2; i++) {
            *scans++ = (jpeg_scan_info){1, {component}, i, i, 0, 1};
            *scans++ = (jpeg_scan_info){1, {component}, i, i, 1, 0};
        }
    }
    info->num_scans = (int)(scans - info->scan_info);
}

fdl_bytes encode_jpeg(fdl_view picture, jpeg_recipe recipe)
{
    static const J_COLOR_SPACE spaces[] = {[1] = JCS_GRAYSCALE, [3] = JCS_RGB, [4] = JCS_CMYK};
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
    unsigned char *data = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&info);
    jpeg_mem_dest(&info, &data, &size);
    info.image_width = (JDIMENSION)picture.width;
    info.image_height = (JDIMENSION)picture.height;
    info.input_components = picture.channels;
    info.in_color_space = spaces[picture.channels];
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, recipe.quality ? recipe.quality : 90, TRUE);
    if (recipe.ycck)
        jpeg_set_colorspace(&info, JCS_YCCK);
    info.comp_info[0].h_samp_factor = recipe.sampling_x ? recipe.sampling_x : 1;
    info.comp_info[0].v_samp_factor = recipe.sampling_y ? recipe.sampling_y : 1;
    info.restart_interval = (unsigned)recipe.restart_interval;
    info.arith_code = recipe.arithmetic;
    info.optimize_coding = recipe.optimized;
    if (recipe.progressive)
        jpeg_simple_progression(&info);
    if (recipe.scan_per_component || recipe.scan_per_coefficient)
        plan_scans(&info, recipe);

    jpeg_start_compress(&info, TRUE);
    if (recipe.exif.size > 0)
        jpeg_write_marker(&info, JPEG_APP0 + 1, recipe.exif.data, (unsigned)recipe.exif.size);
    for (int y = 0; y < picture.height; y++)
        jpeg_write_scanlines(&info, (JSAMPROW[]){fdl_view_row(&picture, y)}, 1);
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    return adopt(data, size);
}

static void write_exif_chunk(png_structp png, fdl_bytes exif)
{
    const size_t prefix = sizeof "Exif\0";
    if (exif.size > prefix)
        png_write_chunk(png, (png_const_bytep) "eXIf", exif.data + prefix, exif.size - prefix);
}

fdl_bytes encode_png(fdl_view picture, png_recipe recipe)
{
    static const int types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                PNG_COLOR_TYPE_RGB_ALPHA};
    char *data = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&data, &size);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, stream);
    png_set_IHDR(png, info, (uint32_t)picture.width, (uint32_t)picture.height, 8 * picture.depth,
                 recipe.palette ? PNG_COLOR_TYPE_PALETTE : types[picture.channels - 1],
                 recipe.interlaced ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE, 0, 0);
    png_set_gAMA(png, info, 1.0); /* which a decoder must not apply */
    if (recipe.palette) {
        png_color colors[256];
        for (int i = 0; i < 256; i++)
            colors[i] = (png_color){(png_byte)i, (png_byte)(255 - i), 7};
        png_set_PLTE(png, info, colors, 256);
        png_set_tRNS(png, info, (png_byte[]){0}, 1, NULL);
    }

    png_write_info(png, info);
    if (!recipe.exif_after_pixels)
        write_exif_chunk(png, recipe.exif);
    png_set_swap(png);
    for (int passes = png_set_interlace_handling(png); passes > 0; passes--)
        for (int y = 0; y < picture.height; y++)
            png_write_row(png, fdl_view_row(&picture, y));
    if (recipe.exif_after_pixels)
        write_exif_chunk(png, recipe.exif);
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    fclose(stream);
    return adopt(data, size);
}

static fdl_bytes with_number(fdl_bytes before, size_t number, size_t size)
{
    return join(before, (fdl_bytes){(const uint8_t *)&number, size});
}

static fdl_bytes with_size(fdl_bytes before, int width, int height)
{
    return with_number(with_number(before, (size_t)width - 1, 3), (size_t)height - 1, 3);
}

static fdl_bytes riff_chunk(fdl_bytes type, fdl_bytes content)
{
    return with_number(join(with_number(type, content.size, 4), content), 0, content.size % 2);
}

static fdl_bytes simple_webp(fdl_view picture, bool lossy)
{
    WebPConfig config;
    WebPPicture input;
    WebPMemoryWriter output;
    ck_assert(WebPConfigInit(&config) && WebPPictureInit(&input));
    WebPMemoryWriterInit(&output);
    config.lossless = !lossy;
    config.exact = 1;
    config.method = 0;
    input.use_argb = 1;
    input.width = picture.width;
    input.height = picture.height;
    input.writer = WebPMemoryWrite;
    input.custom_ptr = &output;
    ck_assert((picture.channels == 3 ? WebPPictureImportRGB : WebPPictureImportRGBA)(
        &input, picture.pixels, (int)picture.stride));
    ck_assert(WebPEncode(&config, &input));
    WebPPictureFree(&input);
    return adopt(output.mem, output.size);
}

static fdl_bytes webp_bitstream(fdl_view picture, bool lossy)
{
    return edited(simple_webp(picture, lossy), 0, sizeof "RIFFsizeWEBP" - 1, nothing);
}

static fdl_bytes animation_frame(fdl_view picture, webp_recipe recipe)
{
    const size_t place = (size_t)recipe.margin / 2;
    fdl_bytes frame = with_number(with_number(nothing, place, 3), place, 3);
    frame = with_number(with_size(frame, picture.width, picture.height), 100, 4);
    return riff_chunk(LITERAL("ANMF"), join(frame, webp_bitstream(picture, recipe.lossy)));
}

fdl_bytes encode_webp(fdl_view picture, webp_recipe recipe)
{
    enum {
        HAS_ANIMATION = 2,
        HAS_EXIF = 8
    };
    if (recipe.margin == 0 && recipe.exif.size == 0)
        return simple_webp(picture, recipe.lossy);

    const size_t flags = (recipe.margin ? HAS_ANIMATION : 0) | (recipe.exif.size ? HAS_EXIF : 0);
    const fdl_bytes canvas =
        with_size(with_number(nothing, flags, 4), picture.width + recipe.margin,
                  picture.height + recipe.margin);
    fdl_bytes body = join(LITERAL("WEBP"), riff_chunk(LITERAL("VP8X"), canvas));
    if (recipe.margin) {
        body = join(body, riff_chunk(LITERAL("ANIM"), LITERAL("\xff\xff\xff\xff\0\0")));
        body = join(body, animation_frame(picture, recipe));
        body = join(body, animation_frame(random_picture(2, 2, 3, 1), recipe));
    } else {
        body = join(body, webp_bitstream(picture, recipe.lossy));
    }
    if (recipe.exif.size)
        body = join(body, riff_chunk(LITERAL("EXIF"), recipe.exif));
    return riff_chunk(LITERAL("RIFF"), body);
}
