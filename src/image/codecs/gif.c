/* Decodes the first frame of a GIF with giflib and gif_lzw.h. giflib allocates with malloc(), so
 * read_header() and read_region() each open the file and close it again. */
#include <gif_lib.h>

#include "core/base.h"
#include "core/error.h"
#include "image/codecs/codec.h"
#include "image/codecs/convert.h"
#include "image/codecs/gif_lzw.h"

typedef struct reader {
    GifFileType *gif;
    fdl_bytes unread;
    bool cut_off;
    uint8_t background; /* the palette index of the canvas around the frame */
} reader;

static bool recognizes(fdl_bytes file)
{
    return FDL_BYTES_HAVE(file, 0, "GIF87a") || FDL_BYTES_HAVE(file, 0, "GIF89a");
}

static int read_bytes(GifFileType *gif, GifByteType *to, int size)
{
    reader *self = gif->UserData;
    if ((size_t)size > self->unread.size) {
        self->cut_off = true;
        return 0;
    }
    memcpy(to, self->unread.data, (size_t)size);
    self->unread.data += size;
    self->unread.size -= (size_t)size;
    return size;
}

static fdl_status fail_with(const reader *self, int code, fdl_error *error)
{
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM)
        return fdl_fail_memory(error);
    fdl_fail(error, FDL_ERROR_DATA, "the GIF is %s", self->cut_off ? "cut off" : "damaged");
    return FDL_ERROR_DATA;
}

static bool read_extension(reader *self)
{
    int code = 0;
    GifByteType *block = NULL;
    if (!DGifGetExtension(self->gif, &code, &block))
        return false;
    GraphicsControlBlock control;
    if (block && code == GRAPHICS_EXT_FUNC_CODE &&
        DGifExtensionToGCB(block[0], block + 1, &control))
        self->background = (uint8_t)FDL_MAX(control.TransparentColor, 0);
    while (block)
        if (!DGifGetExtensionNext(self->gif, &block))
            return false;
    return true;
}

/* Stray bytes between blocks are skipped. */
static bool find_first_frame(reader *self)
{
    for (;;) {
        GifRecordType type = UNDEFINED_RECORD_TYPE;
        DGifGetRecordType(self->gif, &type);
        if (type == IMAGE_DESC_RECORD_TYPE)
            return DGifGetImageHeader(self->gif) && self->gif->Image.Width > 0 &&
                   self->gif->Image.Height > 0;
        if (self->cut_off || type == TERMINATE_RECORD_TYPE ||
            (type == EXTENSION_RECORD_TYPE && !read_extension(self)))
            return false;
    }
}

/* On success the caller closes `self->gif`. */
static fdl_status open_first_frame(reader *self, fdl_bytes file, fdl_error *error)
{
    *self = (reader){.unread = file};
    int code = 0;
    self->gif = DGifOpen(self, read_bytes, &code);
    if (!self->gif) /* with a complete screen descriptor, only allocation can fail */
        return fail_with(self, self->cut_off ? code : D_GIF_ERR_NOT_ENOUGH_MEM, error);
    if (find_first_frame(self))
        return FDL_OK;
    code = self->gif->Error;
    DGifCloseFile(self->gif, NULL);
    return fail_with(self, code, error);
}

static fdl_status read_header(fdl_decoding *image, fdl_error *error)
{
    reader self;
    FDL_TRY(open_first_frame(&self, image->file, error));
    const GifImageDesc *frame = &self.gif->Image;
    image->header = (fdl_image_header){
        .width = FDL_MAX(self.gif->SWidth, frame->Left + frame->Width),
        .height = FDL_MAX(self.gif->SHeight, frame->Top + frame->Height),
        .max_shrink = 1,
    };
    DGifCloseFile(self.gif, NULL);
    return FDL_OK;
}

/* In a file without a palette, the indexes are levels of grey. */
static fdl_palette palette_of(const GifFileType *gif)
{
    const ColorMapObject *map = gif->Image.ColorMap ? gif->Image.ColorMap : gif->SColorMap;
    fdl_palette palette = {0};
    for (int i = 0; i < (map ? map->ColorCount : 256); i++) {
        palette.colours[i][0] = map ? map->Colors[i].Red : (uint8_t)i;
        palette.colours[i][1] = map ? map->Colors[i].Green : (uint8_t)i;
        palette.colours[i][2] = map ? map->Colors[i].Blue : (uint8_t)i;
    }
    return palette;
}

/* giflib expands only the frames that have a flaw, and so decides which of them are damaged. */
static bool read_indexes(reader *self, const fdl_view *canvas, fdl_arena *scratch)
{
    static const struct pass {
        int first, step;
    } in_order[] = {{0, 1}, {0}}, interlaced[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}, {0}};
    const GifImageDesc *frame = &self->gif->Image;
    memset(canvas->pixels, self->background, (size_t)canvas->width * (size_t)canvas->height);
    const size_t width = (size_t)frame->Width;
    const uint8_t *expanded = fdl_gif_expand(&self->unread, self->unread.data[-1],
                                             width * (size_t)frame->Height, scratch);
    size_t done = 0;
    for (const struct pass *pass = frame->Interlace ? interlaced : in_order; pass->step; pass++) {
        for (int y = pass->first; y < frame->Height; y += pass->step, done += width) {
            uint8_t *row = fdl_view_row(canvas, frame->Top + y) + frame->Left;
            if (expanded)
                memcpy(row, expanded + done, width);
            else if (!DGifGetLine(self->gif, row, frame->Width))
                return false;
        }
    }
    return true;
}

static bool skip_frame(const reader *self)
{
    GifByteType *block = NULL;
    if (!DGifGetImageHeader(self->gif))
        return false;
    while (DGifGetCodeNext(self->gif, &block))
        if (!block)
            return true;
    return false;
}

/* Skips the later frames without decoding them, to see whether the file is cut off. A missing
 * trailer is accepted, because many writers leave it out. */
static bool ends_intact(reader *self)
{
    GifRecordType type = UNDEFINED_RECORD_TYPE;
    while (self->unread.size > 0 && DGifGetRecordType(self->gif, &type) &&
           type != TERMINATE_RECORD_TYPE)
        if (!(type == EXTENSION_RECORD_TYPE ? read_extension(self) : skip_frame(self)))
            break;
    return !self->cut_off;
}

static fdl_status read_region(fdl_decoding *image, int shrink, fdl_rect region, fdl_view *view,
                              fdl_error *error)
{
    *view = (fdl_view){
        .width = image->header.width, .height = image->header.height, .channels = 1, .depth = 1};
    FDL_TRY(fdl_pixels_allocate(view, image->scratch, error));
    reader self;
    FDL_TRY(open_first_frame(&self, image->file, error));
    const fdl_palette palette = palette_of(self.gif);
    const bool intact = read_indexes(&self, view, image->scratch) && ends_intact(&self);
    const int code = self.gif->Error;
    DGifCloseFile(self.gif, NULL);
    if (!intact)
        return fail_with(&self, code, error);
    *view = fdl_view_crop(*view, region);
    return fdl_convert_palette(view, &palette, image->scratch, error);
}

const fdl_codec fdl_gif_codec = {
    .name = "GIF",
    .recognizes = recognizes,
    .read_header = read_header,
    .read_region = read_region,
};
