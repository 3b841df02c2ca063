/* Decodes PNG with libpng, which reports failure through longjmp(). libpng and zlib take all their
 * memory from the arena, so nothing has to be destroyed. */
#include <png.h>

#include "core/error.h"
#include "image/codecs/codec.h"
#include "image/codecs/convert.h"

enum {
    SIGNATURE_SIZE = 8,
    CHUNK_FRAME_SIZE = 12, /* the length and the type before the content, the checksum after it */
};

typedef struct reader {
    png_structp png;
    png_infop info;
    fdl_bytes unread;
    fdl_arena *scratch;
    fdl_status failure;
    fdl_error *error;
} reader;

static void *allocate(png_structp png, png_alloc_size_t size)
{
    reader *self = png_get_mem_ptr(png);
    void *memory = fdl_arena_alloc(self->scratch, size);
    if (!memory)
        self->failure = fdl_fail_memory(self->error);
    return memory;
}

static void free_nothing(png_structp png, void *memory)
{
}

static void on_error(png_structp png, const char *text)
{
    reader *self = png_get_error_ptr(png);
    if (self->failure == FDL_OK)
        self->failure = fdl_fail(self->error, FDL_ERROR_DATA, "cannot decode the PNG: %s", text);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, const char *text)
{
}

static void read_bytes(png_structp png, png_bytep to, size_t size)
{
    reader *self = png_get_io_ptr(png);
    if (size > self->unread.size) {
        self->failure = fdl_fail(self->error, FDL_ERROR_DATA, "the PNG is cut off");
        png_longjmp(png, 1);
    }
    memcpy(to, self->unread.data, size);
    self->unread.data += size;
    self->unread.size -= size;
}

static bool recognizes(fdl_bytes file)
{
    return FDL_BYTES_HAVE(file, 0, "\x89PNG");
}

/* The eXIf chunk may follow the pixels, where libpng would find it too late. */
static fdl_bytes find_exif(fdl_bytes file)
{
    size_t chunk = SIGNATURE_SIZE;
    while (chunk + CHUNK_FRAME_SIZE <= file.size && !FDL_BYTES_HAVE(file, chunk + 4, "IEND")) {
        const size_t size = png_get_uint_32(file.data + chunk);
        const size_t next = chunk + CHUNK_FRAME_SIZE + size;
        if (next <= file.size && FDL_BYTES_HAVE(file, chunk + 4, "eXIf"))
            return (fdl_bytes){file.data + chunk + 8, size};
        chunk = next;
    }
    return (fdl_bytes){0};
}

static fdl_status read_info(reader *self)
{
    if (setjmp(png_jmpbuf(self->png)))
        return self->failure;
    png_set_read_fn(self->png, self, read_bytes);
    /* Text and colour profiles are skipped unread, so the pixel limit is the only one needed. */
    png_set_keep_unknown_chunks(self->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_chunk_malloc_max(self->png, 0);
    png_set_user_limits(self->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(self->png, self->info);
    return FDL_OK;
}

static fdl_status read_header(fdl_decoding *image, fdl_error *error)
{
    reader *self = fdl_arena_alloc(image->scratch, sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    *self = (reader){.unread = image->file, .scratch = image->scratch, .error = error};
    self->png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, self, on_error, ignore_warning,
                                         self, allocate, free_nothing);
    self->info = png_create_info_struct(self->png);
    if (!self->info)
        return fdl_fail_memory(error);
    FDL_TRY(read_info(self));

    image->state = self;
    image->header = (fdl_image_header){
        .width = (int)png_get_image_width(self->png, self->info),
        .height = (int)png_get_image_height(self->png, self->info),
        .max_shrink = 1,
        .depth_cut = png_get_bit_depth(self->png, self->info) > 8 * image->options->depth,
        .colour = png_get_color_type(self->png, self->info) & PNG_COLOR_MASK_COLOR,
    };
    image->exif = find_exif(image->file);
    return FDL_OK;
}

static void ask_for_format(png_structp png, const fdl_decode_options *options)
{
    png_set_strip_alpha(png);
    if (options->as_stored) {
        png_set_packing(png);
        png_set_swap(png);
        return;
    }
    png_set_expand(png); /* palettes, and grey of fewer than 8 bits */
    if (options->channels == 3)
        png_set_gray_to_rgb(png);
    if (options->depth == 1 && !options->refuses_lost_depth)
        png_set_strip_16(png);
    else
        png_set_swap(png);
}

/* Rows outside the region are decoded too, and dropped, so that damage is found wherever it is. */
static fdl_status decompress(fdl_decoding *image, fdl_rect region, fdl_view *view)
{
    reader *self = image->state;
    ask_for_format(self->png, image->options);
    const int passes = png_set_interlace_handling(self->png);
    png_read_update_info(self->png, self->info);
    *view = (fdl_view){
        .width = image->header.width,
        .height = region.height,
        .channels = png_get_channels(self->png, self->info),
        .depth = png_get_bit_depth(self->png, self->info) / 8,
    };
    FDL_TRY(fdl_pixels_allocate(view, image->scratch, self->error));

    for (int pass = 0; pass < passes; pass++)
        for (int y = -region.y; y < image->header.height - region.y; y++)
            png_read_row(self->png, y >= 0 && y < region.height ? fdl_view_row(view, y) : NULL,
                         NULL);
    png_read_end(self->png, NULL);
    *view = fdl_view_crop(*view, (fdl_rect){region.x, 0, region.width, region.height});
    return FDL_OK;
}

static fdl_status read_region(fdl_decoding *image, int shrink, fdl_rect region, fdl_view *view,
                              fdl_error *error)
{
    reader *self = image->state;
    self->error = error;
    if (setjmp(png_jmpbuf(self->png)))
        return self->failure;
    return decompress(image, region, view);
}

const fdl_codec fdl_png_codec = {
    .name = "PNG",
    .recognizes = recognizes,
    .read_header = read_header,
    .read_region = read_region,
};
