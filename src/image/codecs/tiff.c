/* Decodes the first page of a TIFF. libtiff decompresses the strips or tiles that a region touches;
 * this file calls both "pieces". libtiff's own conversion to RGB is used only for YCbCr, because it
 * cuts the depth to 8 bits and multiplies by alpha. */
#include <limits.h>

#include "core/base.h"
#include "core/error.h"
#include "image/codecs/codec.h"
#include "image/codecs/convert.h"
#include "image/codecs/values.h"
#include "image/kernels/pixels.h"

static bool recognizes(fdl_bytes file)
{
    return FDL_BYTES_HAVE(file, 0, "II*\0") || FDL_BYTES_HAVE(file, 0, "MM\0*") ||
           FDL_BYTES_HAVE(file, 0, "II+\0") || FDL_BYTES_HAVE(file, 0, "MM\0+");
}

#if !FDL_WITH_TIFF
FDL_DISABLED_CODEC(fdl_tiff_codec, "TIFF", recognizes, "tiff");
#else
#include "image/codecs/tiff_file.h"

enum {
    MIN_TILE_PIXEL_LIMIT = 1 << 20, /* a tile may have this many, whatever `max_pixels` is */
};

typedef struct page {
    fdl_tiff_file file;
    uint32_t width, height, piece_width, piece_height;
    uint16_t photometric, compression, bits, samples;
    int colours; /* the number of a pixel's leading samples that are decoded */
    bool tiled, planar, premultiplied;
    bool has_other_bands; /* besides colours and alpha */
    bool keeps_bands;     /* `colours` counts bands, which are not converted */
} page;

static uint16_t short_field(const page *self, uint32_t tag, uint16_t fallback)
{
    fdl_libtiff.TIFFGetField(self->file.tiff, tag, &fallback);
    return fallback;
}

static fdl_status refuse(const char *kind, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "cannot decode a TIFF %s", kind);
}

/* The other compressions that libtiff supports are rare, and some of their libraries abort on
 * damaged data. */
static fdl_status check_compression(uint16_t compression, fdl_error *error)
{
    static const uint16_t supported[] = {
        COMPRESSION_NONE,    COMPRESSION_CCITTRLE, COMPRESSION_CCITTFAX3,     COMPRESSION_CCITTFAX4,
        COMPRESSION_LZW,     COMPRESSION_JPEG,     COMPRESSION_ADOBE_DEFLATE, COMPRESSION_PACKBITS,
        COMPRESSION_DEFLATE, COMPRESSION_LZMA,     COMPRESSION_ZSTD,          COMPRESSION_WEBP,
    };
    for (size_t i = 0; i < FDL_LENGTH(supported); i++)
        if (compression == supported[i])
            return FDL_OK;
    const TIFFCodec *codec = fdl_libtiff.TIFFFindCODEC(compression);
    return fdl_fail(error, FDL_ERROR_DATA, "cannot decode a TIFF with compression %d (%s)",
                    compression, codec ? codec->name : "unknown");
}

static fdl_status check_numbers(const page *self, fdl_error *error)
{
    const uint16_t format = short_field(self, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    const bool unsigned_ints = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID;
    if (self->photometric == PHOTOMETRIC_PALETTE && self->bits > 8)
        return refuse("whose palette has more than 256 colours", error);
    if (unsigned_ints && self->bits >= 1 && self->bits <= 16)
        return FDL_OK;
    const char *kind = format == SAMPLEFORMAT_IEEEFP ? "floating-point"
                       : format == SAMPLEFORMAT_INT  ? "signed"
                       : unsigned_ints               ? "unsigned"
                                                     : "complex";
    return fdl_fail(
        error, FDL_ERROR_DATA,
        "cannot decode a TIFF of %d-bit %s values, only of unsigned ones of up to 16 bits",
        self->bits, kind);
}

static fdl_status find_colours(page *self, fdl_error *error)
{
    static const int colours[] = {
        [PHOTOMETRIC_MINISWHITE] = 1, [PHOTOMETRIC_MINISBLACK] = 1, [PHOTOMETRIC_RGB] = 3,
        [PHOTOMETRIC_PALETTE] = 1,    [PHOTOMETRIC_SEPARATED] = 4,  [PHOTOMETRIC_YCBCR] = 3,
    };
    if (self->photometric >= PHOTOMETRIC_CIELAB && self->photometric <= PHOTOMETRIC_ITULAB)
        return refuse("in Lab colour", error);
    self->colours = self->photometric < FDL_LENGTH(colours) ? colours[self->photometric] : 0;
    if (!self->colours || short_field(self, TIFFTAG_INKSET, INKSET_CMYK) != INKSET_CMYK)
        return refuse("that is not grey, RGB, palette, CMYK or YCbCr", error);

    if (self->samples < self->colours || self->samples > FDL_MAX_CHANNELS)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "cannot decode a TIFF of %d bands whose colour model has %d", self->samples,
                        self->colours);
    return FDL_OK;
}

/* Decides between the picture's colours, and the first `channels` bands as they are stored. */
static void choose_bands(page *self, int channels)
{
    uint16_t extra_count = 0, *extras = NULL;
    fdl_libtiff.TIFFGetField(self->file.tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    const uint16_t extra = extra_count && self->samples > self->colours ? extras[0] : 0;
    const bool has_alpha = extra == EXTRASAMPLE_ASSOCALPHA || extra == EXTRASAMPLE_UNASSALPHA;
    const bool has_other_bands = self->samples > self->colours + has_alpha;
    const bool grey = self->photometric == PHOTOMETRIC_MINISBLACK;
    const bool wants_colours = channels == 1 || channels == 3;
    self->keeps_bands = (grey || self->photometric == PHOTOMETRIC_RGB) &&
                        self->samples >= channels && (!wants_colours || (grey && has_other_bands));
    if (self->keeps_bands)
        self->colours = channels;
    self->has_other_bands = has_other_bands;
    self->premultiplied = extra == EXTRASAMPLE_ASSOCALPHA && !self->keeps_bands &&
                          self->photometric != PHOTOMETRIC_PALETTE;
}

static fdl_status find_sizes(page *self, fdl_error *error)
{
    TIFF *tiff = self->file.tiff;
    uint32_t slices = 1, rows = UINT32_MAX;
    fdl_libtiff.TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &self->width);
    fdl_libtiff.TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &self->height);
    fdl_libtiff.TIFFGetField(tiff, TIFFTAG_IMAGEDEPTH, &slices);
    fdl_libtiff.TIFFGetField(tiff, TIFFTAG_ROWSPERSTRIP, &rows);
    self->piece_width = self->width;
    self->piece_height = FDL_MIN(rows, self->height);
    if (self->tiled) {
        fdl_libtiff.TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &self->piece_width);
        fdl_libtiff.TIFFGetField(tiff, TIFFTAG_TILELENGTH, &self->piece_height);
    }
    const uint32_t sides[] = {self->width, self->height, self->piece_width, self->piece_height};
    for (size_t i = 0; i < FDL_LENGTH(sides); i++)
        if (sides[i] == 0 || sides[i] > INT_MAX)
            return refuse("whose size is impossible", error);
    uint32_t tile_slices = 1;
    fdl_libtiff.TIFFGetField(tiff, TIFFTAG_TILEDEPTH, &tile_slices);
    return slices == 1 && tile_slices == 1 ? FDL_OK : refuse("that holds a volume", error);
}

static fdl_status describe(page *self, const fdl_decode_options *options, fdl_error *error)
{
    self->bits = short_field(self, TIFFTAG_BITSPERSAMPLE, 1);
    self->samples = short_field(self, TIFFTAG_SAMPLESPERPIXEL, 1);
    self->compression = short_field(self, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    self->photometric = /* only faxes may omit this tag */
        short_field(self, TIFFTAG_PHOTOMETRIC,
                    self->bits == 1 ? PHOTOMETRIC_MINISWHITE : UINT16_MAX);
    self->planar = short_field(self, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
    self->tiled = fdl_libtiff.TIFFIsTiled(self->file.tiff);
    FDL_TRY(check_compression(self->compression, error));
    if (self->photometric == PHOTOMETRIC_YCBCR && self->compression == COMPRESSION_JPEG &&
        !self->planar) {
        fdl_libtiff.TIFFSetField(self->file.tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
        self->photometric = PHOTOMETRIC_RGB;
    }
    FDL_TRY(check_numbers(self, error));
    FDL_TRY(find_colours(self, error));
    choose_bands(self, options->channels);
    return find_sizes(self, error);
}

static fdl_status read_header(fdl_decoding *image, fdl_error *error)
{
    page self = {0};
    FDL_TRY(fdl_tiff_open(&self.file, image->file, error));
    fdl_status status = describe(&self, image->options, error);
    image->header = (fdl_image_header){
        .width = (int)self.width,
        .height = (int)self.height,
        .max_shrink = 1,
        .depth_cut = self.bits > 8 * image->options->depth,
        .colour = self.colours > 1 && !self.keeps_bands,
    };
    image->bands = self.has_other_bands ? self.samples : 0;
    image->keeps_bands = self.keeps_bands;
    image->orientation = short_field(&self, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    if (status == FDL_OK && image->options->refuses_lost_pages)
        status = fdl_tiff_find_more_pages(&self.file, &image->more_pages, error);
    fdl_libtiff.TIFFClose(self.file.tiff);
    return status;
}

/* Checks the position of every piece, so that a file that is cut off fails for every region. */
static fdl_status check_pieces(page *self, int64_t max_pixels, fdl_error *error)
{
    if ((int64_t)self->piece_width * self->piece_height > FDL_MAX(max_pixels, MIN_TILE_PIXEL_LIMIT))
        return fdl_fail(error, FDL_ERROR_DATA,
                        "a tile of the TIFF is %u x %u; raise `max_pixels` to decode it",
                        self->piece_width, self->piece_height);
    TIFF *tiff = self->file.tiff;
    const uint32_t count =
        self->tiled ? fdl_libtiff.TIFFNumberOfTiles(tiff) : fdl_libtiff.TIFFNumberOfStrips(tiff);
    for (uint32_t i = 0; i < count && !self->file.cut_off; i++) {
        const uint64_t offset = fdl_libtiff.TIFFGetStrileOffset(tiff, i),
                       size = fdl_libtiff.TIFFGetStrileByteCount(tiff, i);
        if (offset == 0 || size == 0)
            return refuse("that lacks some of its strips or tiles", error);
        self->file.cut_off = size > self->file.bytes.size || offset > self->file.bytes.size - size;
    }
    return fdl_tiff_check(&self->file, true, error);
}

/* Copies `count` values of one band, and scales them to the range of the view's depth. */
static void unpack(const page *self, const uint8_t *row, size_t first, size_t count,
                   const fdl_view *view, uint8_t *to)
{
    const size_t step = self->planar ? 1 : self->samples, channels = (size_t)view->channels;
    const int bits = self->bits, depth = view->depth;
    if (bits == 8 * depth) {
        for (size_t x = 0; x < count; x++)
            fdl_value_set(to, x * channels, depth, fdl_value_get(row, first + x * step, depth));
        return;
    }
    const uint32_t top = (1U << bits) - 1;
    const uint32_t white = self->photometric == PHOTOMETRIC_PALETTE ? top : (1U << 8 * depth) - 1;
    for (size_t x = 0; x < count; x++)
        fdl_value_set(to, x * channels, depth,
                      (fdl_packed_value(row, first + x * step, bits) * white + top / 2) / top);
}

/* Fills `view` from a piece's rows, starting `left` pixels into each. */
static void copy_piece(const page *self, const uint8_t *rows, size_t stride, size_t left, int plane,
                       const fdl_view *view)
{
    const size_t step = self->planar ? 1 : self->samples, depth = (size_t)view->depth;
    const bool as_stored = step == (size_t)view->channels && self->bits == 8 * depth;
    const size_t samples = self->planar ? 1 : (size_t)view->channels;
    for (int y = 0; y < view->height; y++, rows += stride) {
        uint8_t *to = fdl_view_row(view, y) + (size_t)plane * depth;
        if (as_stored)
            memcpy(to, rows + left * step * depth, fdl_view_row_size(view));
        for (size_t i = 0; i < samples && !as_stored; i++)
            unpack(self, rows, left * step + i, (size_t)view->width, view, to + i * depth);
    }
}

/* Decodes the piece whose corner is at `x`, `y`. Its decoded size must be `size` bytes. */
static fdl_status read_piece(page *self, uint32_t x, uint32_t y, uint16_t plane, uint8_t *piece,
                             size_t size, fdl_error *error)
{
    TIFF *tiff = self->file.tiff;
    memset(piece, 0, size); /* bytes that a decoder skips in damaged data are always zero */
    const tmsize_t got =
        self->tiled
            ? fdl_libtiff.TIFFReadEncodedTile(
                  tiff, fdl_libtiff.TIFFComputeTile(tiff, x, y, 0, plane), piece, (tmsize_t)size)
            : fdl_libtiff.TIFFReadEncodedStrip(tiff, fdl_libtiff.TIFFComputeStrip(tiff, y, plane),
                                               piece, (tmsize_t)size);
    return fdl_tiff_check(&self->file, got == (tmsize_t)size, error);
}

static fdl_status read_plane(page *self, int plane, fdl_rect region, uint8_t *piece, size_t stride,
                             const fdl_view *view, fdl_error *error)
{
    const int64_t width = self->piece_width, height = self->piece_height;
    const int right = region.x + region.width, bottom = region.y + region.height;
    for (int64_t y = region.y / height * height; y < bottom; y += height) {
        const int64_t rows = self->tiled ? height : FDL_MIN(height, self->height - y);
        for (int64_t x = region.x / width * width; x < right; x += width) {
            FDL_TRY(read_piece(self, (uint32_t)x, (uint32_t)y, (uint16_t)plane, piece,
                               (size_t)rows * stride, error));
            const int left = (int)FDL_MAX(x, region.x), top = (int)FDL_MAX(y, region.y);
            const fdl_view part =
                fdl_view_crop(*view, (fdl_rect){left - region.x, top - region.y,
                                                (int)FDL_MIN(x + width, right) - left,
                                                (int)FDL_MIN(y + height, bottom) - top});
            copy_piece(self, piece + (size_t)(top - y) * stride, stride, (size_t)(left - x), plane,
                       &part);
        }
    }
    return FDL_OK;
}

static fdl_status read_samples(page *self, fdl_rect region, fdl_arena *scratch, fdl_view *view,
                               fdl_error *error)
{
    *view = (fdl_view){.width = region.width,
                       .height = region.height,
                       .channels = self->colours + self->premultiplied,
                       .depth = self->bits > 8 ? 2 : 1};
    FDL_TRY(fdl_pixels_allocate(view, scratch, error));
    const size_t stride = FDL_DIVIDE_UP(
        (size_t)self->piece_width * (self->planar ? 1 : self->samples) * self->bits, 8);
    if (stride > INT_MAX / self->piece_height)
        return refuse("with a strip or tile of 2 GiB or more", error);
    uint8_t *piece = fdl_arena_alloc(scratch, stride * self->piece_height);
    if (!piece)
        return fdl_fail_memory(error);
    for (int plane = 0; plane < (self->planar ? view->channels : 1); plane++)
        FDL_TRY(read_plane(self, plane, region, piece, stride, view, error));
    return FDL_OK;
}

static fdl_status read_ycbcr(page *self, fdl_rect region, fdl_arena *scratch, fdl_view *view,
                             fdl_error *error)
{
    *view = (fdl_view){
        .width = (int)self->width, .height = (int)self->height, .channels = 4, .depth = 1};
    FDL_TRY(fdl_pixels_allocate(view, scratch, error));
    memset(view->pixels, 0, fdl_view_row_size(view) * self->height);
    const int as_stored = short_field(self, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    const bool read = fdl_libtiff.TIFFReadRGBAImageOriented(
        self->file.tiff, self->width, self->height, (void *)view->pixels, as_stored, true);
    FDL_TRY(fdl_tiff_check(&self->file, read, error));
    *view = fdl_view_crop(*view, region);
    for (int y = 0; y < view->height; y++) {
        uint8_t *row = fdl_view_row(view, y);
        for (size_t x = 0; x < (size_t)view->width; x++)
            memmove(row + 3 * x, row + 4 * x, 3);
    }
    view->channels = 3;
    return FDL_OK;
}

static fdl_status apply_palette(const page *self, fdl_view *view, fdl_arena *scratch,
                                fdl_error *error)
{
    uint16_t *maps[3];
    if (!fdl_libtiff.TIFFGetField(self->file.tiff, TIFFTAG_COLORMAP, &maps[0], &maps[1], &maps[2]))
        return refuse("that lacks its palette", error);
    const int count = 1 << self->bits;
    int shift = 0; /* some writers store 8 bits where 16 belong */
    for (int i = 0; i < 3 * count; i++)
        if (maps[i % 3][i / 3] > UINT8_MAX)
            shift = 8;
    fdl_palette palette = {0};
    for (int i = 0; i < 3 * count; i++)
        palette.colours[i / 3][i % 3] = (uint8_t)(maps[i % 3][i / 3] >> shift);
    return fdl_convert_palette(view, &palette, scratch, error);
}

static fdl_status read_page(page *self, fdl_decoding *image, fdl_rect region, fdl_view *view,
                            fdl_error *error)
{
    FDL_TRY(describe(self, image->options, error));
    FDL_TRY(check_pieces(self, image->options->max_pixels, error));
    if (self->photometric == PHOTOMETRIC_YCBCR)
        return read_ycbcr(self, region, image->scratch, view, error);
    FDL_TRY(read_samples(self, region, image->scratch, view, error));
    if (self->premultiplied)
        fdl_convert_divide_by_alpha(view);
    if (self->photometric == PHOTOMETRIC_MINISWHITE || self->photometric == PHOTOMETRIC_SEPARATED)
        fdl_convert_invert(view);
    if (self->photometric == PHOTOMETRIC_SEPARATED)
        fdl_convert_cmyk_to_rgb(view);
    return self->photometric == PHOTOMETRIC_PALETTE
               ? apply_palette(self, view, image->scratch, error)
               : FDL_OK;
}

static fdl_status read_region(fdl_decoding *image, int shrink, fdl_rect region, fdl_view *view,
                              fdl_error *error)
{
    page self = {0};
    FDL_TRY(fdl_tiff_open(&self.file, image->file, error));
    const fdl_status status = read_page(&self, image, region, view, error);
    fdl_libtiff.TIFFClose(self.file.tiff);
    return status;
}

const fdl_codec fdl_tiff_codec = {
    .name = "TIFF",
    .recognizes = recognizes,
    .read_header = read_header,
    .read_region = read_region,
};
#endif
