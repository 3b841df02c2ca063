/* Decodes PBM, PGM and PPM, as text (P1 to P3) or raw (P4 to P6). Netpbm's own library is not used,
 * because it exits on bad input. */
#include <limits.h>
#include <math.h>

#include "core/error.h"
#include "image/codecs/codec.h"
#include "image/codecs/convert.h"
#include "image/codecs/values.h"

typedef struct reader {
    const uint8_t *at, *end;
    bool text, bilevel;
    int channels;
    uint32_t max_value; /* the value of white */
} reader;

static fdl_status fail_cut_off(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "the PNM is cut off");
}

static fdl_status fail_damaged(const char *reason, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "the PNM is damaged: %s", reason);
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static bool recognizes(fdl_bytes file)
{
    return file.size > 2 && file.data[0] == 'P' && file.data[1] >= '1' && file.data[1] <= '6' &&
           (is_space(file.data[2]) || file.data[2] == '#');
}

static void skip_comment(reader *self)
{
    if (self->at < self->end && *self->at == '#')
        while (self->at < self->end && *self->at != '\n' && *self->at != '\r')
            self->at++;
}

static fdl_status find_digit(reader *self, fdl_error *error)
{
    for (skip_comment(self); self->at < self->end && is_space(*self->at); skip_comment(self))
        self->at++;
    if (self->at == self->end)
        return fail_cut_off(error);
    return is_digit(*self->at) ? FDL_OK : fail_damaged("something else stands for a number", error);
}

static fdl_status read_number(reader *self, uint32_t *number, fdl_error *error)
{
    FDL_TRY(find_digit(self, error));
    uint64_t value = 0;
    while (self->at < self->end && is_digit(*self->at) && value <= INT_MAX)
        value = 10 * value + (*self->at++ & 15U);
    *number = (uint32_t)value;
    return value <= INT_MAX ? FDL_OK : fail_damaged("a number is too large", error);
}

/* A row in a text file takes at least as many bytes as a raw row. */
static size_t raw_row_size(const reader *self, size_t width)
{
    const size_t depth = self->max_value > UINT8_MAX ? 2 : 1;
    return self->bilevel ? (width + 7) / 8 : width * (size_t)self->channels * depth;
}

/* A raw file may hold several pictures, each with its own header. */
static bool has_second_picture(const reader *self, size_t width, size_t height)
{
    const size_t stride = raw_row_size(self, width), left = (size_t)(self->end - self->at);
    return !self->text && left / stride >= height &&
           recognizes((fdl_bytes){self->at + stride * height, left - stride * height});
}

static fdl_status read_header(fdl_decoding *image, fdl_error *error)
{
    reader *self = image->state = fdl_arena_alloc(image->scratch, sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    const int kind = image->file.data[1] - '1';
    *self = (reader){
        .at = image->file.data + 2,
        .end = image->file.data + image->file.size,
        .text = kind < 3,
        .bilevel = kind % 3 == 0,
        .channels = kind % 3 == 2 ? 3 : 1,
        .max_value = 1,
    };
    uint32_t width = 0, height = 0;
    FDL_TRY(read_number(self, &width, error));
    FDL_TRY(read_number(self, &height, error));
    if (!self->bilevel)
        FDL_TRY(read_number(self, &self->max_value, error));
    skip_comment(self);
    if (self->at == self->end)
        return fail_cut_off(error);
    if (!is_space(*self->at++) || !width || !height || !self->max_value ||
        self->max_value > UINT16_MAX)
        return fail_damaged("its size or its highest value is impossible", error);
    image->header = (fdl_image_header){
        .width = (int)width,
        .height = (int)height,
        .max_shrink = 1,
        .depth_cut = self->max_value > UINT8_MAX && image->options->depth == 1,
        .colour = self->channels == 3,
    };
    image->more_pages =
        image->options->refuses_lost_pages && has_second_picture(self, width, height);
    return FDL_OK;
}

static fdl_status read_text_value(reader *self, uint32_t *value, fdl_error *error)
{
    if (self->bilevel) { /* the digits of a PBM need no space between them */
        FDL_TRY(find_digit(self, error));
        *value = *self->at++ & 15U;
        return FDL_OK;
    }
    FDL_TRY(read_number(self, value, error));
    if (self->at == self->end && *value <= self->max_value / 10)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the PNM is cut off, or lacks the line end after its last value");
    return FDL_OK;
}

/* Reads one row, and scales its values to the whole range of the view's depth. */
static fdl_status read_values(reader *self, const uint8_t *raw, const fdl_view *view, int y,
                              fdl_error *error)
{
    const int bits = self->bilevel ? 1 : 8 * view->depth;
    const double top = view->depth == 1 ? UINT8_MAX : UINT16_MAX;
    uint8_t *row = fdl_view_row(view, y);
    for (size_t i = 0; i < (size_t)view->width * (size_t)view->channels; i++) {
        uint32_t value = 0;
        if (self->text)
            FDL_TRY(read_text_value(self, &value, error));
        else
            value = fdl_packed_value(raw, i, bits);
        if (value > self->max_value)
            return fail_damaged("a value is above the highest that its header gives", error);
        value ^= self->bilevel; /* where 1 is black */
        if (self->max_value != UINT16_MAX)
            value = (uint32_t)lrint((double)value / self->max_value * top);
        fdl_value_set(row, i, view->depth, value);
    }
    return FDL_OK;
}

static fdl_status read_region(fdl_decoding *image, int shrink, fdl_rect region, fdl_view *view,
                              fdl_error *error)
{
    reader *self = image->state;
    *view = (fdl_view){
        .width = image->header.width,
        .height = image->header.height,
        .channels = self->channels,
        .depth = self->max_value > UINT8_MAX ? 2 : 1,
    };
    const size_t stride = raw_row_size(self, (size_t)view->width);
    const size_t left = (size_t)(self->end - self->at);
    if (left / stride < (size_t)view->height)
        return fail_cut_off(error);
    const uint8_t *raw = self->at;
    if (raw[-1] == '\r' && raw[0] == '\n' && left == stride * (size_t)view->height + 1)
        raw++; /* the header has Windows line endings */

    if (!self->text && self->max_value == UINT8_MAX) {
        view->width = region.width;
        view->height = region.height;
        FDL_TRY(fdl_pixels_allocate(view, image->scratch, error));
        raw += (size_t)region.y * stride + (size_t)region.x * (size_t)view->channels;
        for (int y = 0; y < region.height; y++)
            memcpy(fdl_view_row(view, y), raw + (size_t)y * stride, fdl_view_row_size(view));
        return FDL_OK;
    }
    FDL_TRY(fdl_pixels_allocate(view, image->scratch, error));
    for (int y = 0; y < view->height; y++)
        FDL_TRY(read_values(self, raw + (size_t)y * stride, view, y, error));
    *view = fdl_view_crop(*view, region);
    return FDL_OK;
}

const fdl_codec fdl_pnm_codec = {
    .name = "PNM",
    .recognizes = recognizes,
    .read_header = read_header,
    .read_region = read_region,
};
