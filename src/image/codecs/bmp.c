/* Decodes BMP. A file has a file header, one of several kinds of picture header, colour masks or a
 * palette, and then the rows, which usually run from the bottom up. */
#include "core/base.h"
#include "core/error.h"
#include "image/codecs/codec.h"
#include "image/codecs/convert.h"
#include "image/codecs/values.h"

enum {
    FILE_HEADER_SIZE = 14,
    OLD_HEADER_SIZE = 12, /* OS/2's first header, with shorter fields and colours */
    INFO_HEADER_SIZE = 40,
    OS2_HEADER_SIZE = 64,
};

enum compression {
    PLAIN,
    RUNS_OF_8_BITS,
    RUNS_OF_4_BITS,
    MASKS,
    EMBEDDED_JPEG,
    EMBEDDED_PNG,
    MASKS_WITH_ALPHA,
};

/* In run-length data, a run of length 0 is followed by one of these codes. Any higher code is a
 * number of literal pixels. */
enum escape {
    END_OF_ROW,
    END_OF_PICTURE,
    MOVE,
};

typedef struct layout {
    size_t start; /* the offset of the pixels in the file */
    int bits, depth;
    bool runs, top_down;
    uint32_t masks[3]; /* of red, green and blue, for more than 8 bits */
    fdl_palette palette;
} layout;

static fdl_status fail_cut_off(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "the BMP is cut off");
}

static fdl_status fail_damaged(const char *reason, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "the BMP is damaged: %s", reason);
}

static uint32_t number_at(const uint8_t *bytes, size_t size)
{
    uint32_t number = 0;
    while (size--)
        number = number << 8 | bytes[size];
    return number;
}

/* Text may begin with these two letters too, but has no zeros where the header's size belongs. */
static bool recognizes(fdl_bytes file)
{
    return FDL_BYTES_HAVE(file, 0, "BM") && (file.size < 18 || FDL_BYTES_HAVE(file, 15, "\0\0\0"));
}

static fdl_status read_palette(layout *self, fdl_bytes file, size_t header_size, fdl_error *error)
{
    const bool old = header_size == OLD_HEADER_SIZE;
    const size_t first = FILE_HEADER_SIZE + header_size, entry_size = old ? 3 : 4;
    size_t count = old ? 0 : number_at(file.data + 46, 4);
    if (count == 0)
        count = (size_t)1 << self->bits;
    if (self->start == first) /* some writers forget to count the palette */
        self->start += count * entry_size;
    if (self->start > file.size)
        return fail_cut_off(error);
    count = FDL_MIN(count, (self->start - first) / entry_size);
    for (size_t i = 0; i < FDL_MIN(count, FDL_LENGTH(self->palette.colours)); i++)
        for (size_t channel = 0; channel < 3; channel++)
            self->palette.colours[i][channel] = file.data[first + i * entry_size + 2 - channel];
    return FDL_OK;
}

static fdl_status read_masks(layout *self, fdl_bytes file, bool given, fdl_error *error)
{
    const size_t first = FILE_HEADER_SIZE + INFO_HEADER_SIZE;
    if (given && self->start < first + sizeof self->masks)
        return fail_damaged("it lacks its colour masks", error);
    for (size_t channel = 0; channel < 3; channel++) {
        const uint32_t usual = self->bits == 16 ? 0x7c00U >> 5 * channel : 0xff0000U >> 8 * channel;
        const uint32_t mask = given ? number_at(file.data + first + 4 * channel, 4) : usual;
        const uint32_t max_value = mask ? mask >> __builtin_ctz(mask) : 0;
        if (max_value == 0 || max_value > UINT16_MAX || max_value & (max_value + 1) ||
            (uint64_t)mask >> self->bits)
            return fail_damaged("a colour mask is impossible", error);
        self->masks[channel] = mask;
        if (max_value > UINT8_MAX)
            self->depth = 2;
    }
    return FDL_OK;
}

static fdl_status check_compression(uint32_t compression, int bits, size_t header_size,
                                    fdl_error *error)
{
    if (header_size == OS2_HEADER_SIZE && compression > RUNS_OF_4_BITS)
        return fdl_fail(error, FDL_ERROR_DATA, "cannot decode a BMP with OS/2's compression");
    if (compression == EMBEDDED_JPEG || compression == EMBEDDED_PNG)
        return fdl_fail(error, FDL_ERROR_DATA, "cannot decode a BMP that wraps a JPEG or a PNG");
    const bool indexed = bits == 1 || bits == 2 || bits == 4 || bits == 8;
    const bool direct = bits == 16 || bits == 24 || bits == 32;
    if ((compression == PLAIN && (indexed || direct)) ||
        (compression == RUNS_OF_8_BITS && bits == 8) ||
        (compression == RUNS_OF_4_BITS && bits == 4) ||
        ((compression == MASKS || compression == MASKS_WITH_ALPHA) && direct))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "cannot decode a BMP of %d bits a pixel with compression %u", bits,
                    compression);
}

static fdl_status read_header(fdl_decoding *image, fdl_error *error)
{
    const fdl_bytes file = image->file;
    layout *self = image->state = fdl_arena_zeroed(image->scratch, 1, sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    if (file.size < FILE_HEADER_SIZE + OLD_HEADER_SIZE)
        return fail_cut_off(error);
    const size_t header_size = number_at(file.data + FILE_HEADER_SIZE, 4);
    const bool old = header_size == OLD_HEADER_SIZE;
    self->start = number_at(file.data + 10, 4);
    if ((!old && header_size < INFO_HEADER_SIZE) || self->start < FILE_HEADER_SIZE + header_size)
        return fail_damaged("the size of its header is impossible", error);
    if (self->start > file.size)
        return fail_cut_off(error);

    const size_t side_size = old ? 2 : 4;
    const int32_t width = (int32_t)number_at(file.data + 18, side_size);
    const int32_t height = (int32_t)number_at(file.data + 18 + side_size, side_size);
    if (width <= 0 || height == 0 || height == INT32_MIN)
        return fail_damaged("its size is impossible", error);
    const uint32_t compression = old ? PLAIN : number_at(file.data + 30, 4);
    self->bits = (int)number_at(file.data + 20 + 2 * side_size, 2);
    self->depth = 1;
    self->runs = compression == RUNS_OF_8_BITS || compression == RUNS_OF_4_BITS;
    self->top_down = height < 0;
    FDL_TRY(check_compression(compression, self->bits, header_size, error));
    FDL_TRY(self->bits <= 8 ? read_palette(self, file, header_size, error)
                            : read_masks(self, file, compression != PLAIN, error));
    image->header = (fdl_image_header){
        .width = width,
        .height = self->top_down ? -height : height,
        .max_shrink = 1,
        .depth_cut = self->depth > image->options->depth,
        .colour = true,
    };
    return FDL_OK;
}

/* Writes the first `count` pixels of a run, or of a sequence of literal pixels. */
static void paint(uint8_t *to, int64_t count, const uint8_t *from, bool repeated, int bits)
{
    const size_t within_byte = bits == 4;
    for (int64_t i = 0; i < count; i++)
        to[i] =
            (uint8_t)fdl_packed_value(from, repeated ? (size_t)i & within_byte : (size_t)i, bits);
}

/* Decodes run-length data to palette indexes, in the order of the stored rows. A pixel that no run
 * covers has the index 0. */
static fdl_status expand_runs(const layout *self, fdl_bytes file, const fdl_view *view,
                              fdl_error *error)
{
    memset(view->pixels, 0, (size_t)view->width * (size_t)view->height);
    size_t at = self->start;
    int64_t x = 0, y = 0;
    while (x < view->width || y != view->height - 1) {
        if (at + 2 > file.size)
            return fail_cut_off(error);
        const uint8_t run = file.data[at], code = file.data[at + 1];
        const uint8_t *content = file.data + at + (run ? 1 : 2);
        at += 2;
        if (!run && code >= MOVE) /* content is padded to an even size */
            at += code == MOVE ? 2 : (size_t)FDL_DIVIDE_UP(code * self->bits, 16) * 2;
        if (at > file.size)
            return fail_cut_off(error);

        if (run || code > MOVE) {
            const int count = run ? run : code;
            if (y >= view->height)
                return fail_damaged("it has pixels past its last row", error);
            if (x < view->width)
                paint(fdl_view_row(view, (int)y) + x, FDL_MIN(count, view->width - x), content, run,
                      self->bits);
            x += count;
        } else if (code == END_OF_PICTURE) {
            break;
        } else {
            x = code == MOVE ? x + content[0] : 0;
            y += code == MOVE ? content[1] : 1;
        }
    }
    return FDL_OK;
}

static void read_masked_row(const layout *self, const uint8_t *from, size_t width, uint8_t *to)
{
    const size_t step = (size_t)self->bits / 8;
    const uint32_t white = self->depth == 1 ? UINT8_MAX : UINT16_MAX;
    for (size_t channel = 0; channel < 3; channel++) {
        const int shift = __builtin_ctz(self->masks[channel]);
        const uint32_t max_value = self->masks[channel] >> shift;
        for (size_t x = 0; x < width; x++) {
            const uint32_t value = number_at(from + x * step, step) >> shift & max_value;
            fdl_value_set(to, 3 * x + channel, self->depth, value * white / max_value);
        }
    }
}

/* Writes palette indexes or RGB values. */
static void read_row(const layout *self, const uint8_t *row, size_t left, size_t width, uint8_t *to)
{
    const size_t step = (size_t)self->bits / 8;
    const uint8_t *from = row + left * step;
    if (self->bits <= 8) {
        for (size_t x = 0; x < width; x++)
            to[x] = (uint8_t)fdl_packed_value(row, left + x, self->bits);
    } else if (self->masks[0] == 0xff0000 && self->masks[1] == 0xff00 && self->masks[2] == 0xff) {
        for (size_t x = 0; x < width; x++, from += step, to += 3) {
            to[0] = from[2];
            to[1] = from[1];
            to[2] = from[0];
        }
    } else {
        read_masked_row(self, from, width, to);
    }
}

/* `region` counts rows in the order in which they are stored. */
static fdl_status read_rows(fdl_decoding *image, fdl_rect region, fdl_view *view, fdl_error *error)
{
    const layout *self = image->state;
    const size_t row_size = FDL_DIVIDE_UP((size_t)image->header.width * (size_t)self->bits, 8);
    const size_t stride = FDL_ROUND_UP(row_size, 4);
    /* The last row may lack its padding. */
    if ((image->file.size - self->start + stride - row_size) / stride <
        (size_t)image->header.height)
        return fail_cut_off(error);
    *view = (fdl_view){.width = region.width,
                       .height = region.height,
                       .channels = self->bits <= 8 ? 1 : 3,
                       .depth = self->depth};
    FDL_TRY(fdl_pixels_allocate(view, image->scratch, error));
    for (int y = 0; y < region.height; y++)
        read_row(self, image->file.data + self->start + (size_t)(region.y + y) * stride,
                 (size_t)region.x, (size_t)region.width, fdl_view_row(view, y));
    return FDL_OK;
}

static fdl_status read_runs(fdl_decoding *image, fdl_rect region, fdl_view *view, fdl_error *error)
{
    *view = (fdl_view){
        .width = image->header.width, .height = image->header.height, .channels = 1, .depth = 1};
    FDL_TRY(fdl_pixels_allocate(view, image->scratch, error));
    FDL_TRY(expand_runs(image->state, image->file, view, error));
    *view = fdl_view_crop(*view, region);
    return FDL_OK;
}

static fdl_status read_region(fdl_decoding *image, int shrink, fdl_rect region, fdl_view *view,
                              fdl_error *error)
{
    const layout *self = image->state;
    if (!self->top_down)
        region.y = image->header.height - region.y - region.height;
    FDL_TRY((self->runs ? read_runs : read_rows)(image, region, view, error));
    if (!self->top_down) {
        view->pixels = fdl_view_row(view, view->height - 1);
        view->stride = -view->stride;
    }
    return self->bits <= 8 ? fdl_convert_palette(view, &self->palette, image->scratch, error)
                           : FDL_OK;
}

const fdl_codec fdl_bmp_codec = {
    .name = "BMP",
    .recognizes = recognizes,
    .read_header = read_header,
    .read_region = read_region,
};
