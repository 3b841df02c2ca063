#include "image/codecs/encode.h"

#include <png.h>
#include <setjmp.h>
#include <stdio.h> /* jpeglib.h needs FILE */
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "core/error.h"

typedef struct jpeg_writer {
    struct jpeg_compress_struct info;
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr destination;
    fdl_arena *scratch;
    JOCTET *bytes;
    size_t capacity;
    jmp_buf on_failure;
} jpeg_writer;

static void on_error(j_common_ptr info)
{
    longjmp(((jpeg_writer *)info)->on_failure, 1);
}

static void ignore_message(j_common_ptr info)
{
}

static void do_nothing(j_compress_ptr info)
{
}

/* libjpeg calls this when the output buffer is full. */
static boolean grow(j_compress_ptr info)
{
    jpeg_writer *self = (jpeg_writer *)info;
    const size_t more = self->capacity + (64 << 10);
    JOCTET *bytes = fdl_arena_alloc(self->scratch, self->capacity + more);
    if (!bytes) {
        self->errors.msg_code = JERR_OUT_OF_MEMORY;
        longjmp(self->on_failure, 1);
    }
    if (self->capacity > 0)
        memcpy(bytes, self->bytes, self->capacity);
    self->destination.next_output_byte = bytes + self->capacity;
    self->destination.free_in_buffer = more;
    self->bytes = bytes;
    self->capacity += more;
    return TRUE;
}

/* Returns false if libjpeg failed, which it reports through longjmp(). */
static bool compress(jpeg_writer *self, const fdl_view *view, int quality, bool full_chroma)
{
    struct jpeg_compress_struct *info = &self->info;
    if (setjmp(self->on_failure))
        return false;
    jpeg_create_compress(info);
    info->dest = &self->destination;
    grow(info);
    info->image_width = (JDIMENSION)view->width;
    info->image_height = (JDIMENSION)view->height;
    info->input_components = view->channels;
    info->in_color_space = view->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(info);
    jpeg_set_quality(info, quality, TRUE);
    info->optimize_coding = TRUE; /* a picture is packed once, and read in every epoch */
    if (full_chroma)
        info->comp_info[0].h_samp_factor = info->comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(info, TRUE);
    while (info->next_scanline < info->image_height)
        jpeg_write_scanlines(info, &(JSAMPROW){fdl_view_row(view, (int)info->next_scanline)}, 1);
    jpeg_finish_compress(info);
    return true;
}

fdl_status fdl_encode_jpeg(const fdl_view *view, int quality, bool full_chroma, fdl_arena *scratch,
                           fdl_string *file, fdl_error *error)
{
    jpeg_writer self = {
        .destination = {.init_destination = do_nothing,
                        .empty_output_buffer = grow,
                        .term_destination = do_nothing},
        .scratch = scratch,
    };
    self.info.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = on_error;
    self.errors.output_message = ignore_message;

    fdl_status status = FDL_OK;
    if (compress(&self, view, quality, full_chroma)) {
        *file = (fdl_string){(char *)self.bytes, self.capacity - self.destination.free_in_buffer};
    } else if (self.errors.msg_code == JERR_OUT_OF_MEMORY) {
        status = fdl_fail_memory(error);
    } else {
        char text[JMSG_LENGTH_MAX];
        self.errors.format_message((j_common_ptr)&self.info, text);
        status = fdl_fail(error, FDL_ERROR_DATA, "cannot encode the JPEG: %s", text);
    }
    jpeg_destroy_compress(&self.info);
    return status;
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
