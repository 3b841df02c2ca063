#include <inttypes.h>

#include "core/error.h"
#include "image/codecs/codec.h"
#include "image/codecs/values.h"
#include "ops/image/describe.h"
#include "ops/image/device_entry.h"
#include "ops/image/exif_choice.h"
#include "ops/image/seek_index.h"

typedef struct decode_mask {
    int column, dtype;
    fdl_exif_choice exif;
    int64_t max_pixels;
    fdl_decode_options options;
} decode_mask;

static fdl_status open_decode(void *state, fdl_operator *op, fdl_error *error)
{
    decode_mask *self = state;
    const fdl_column *input = fdl_operator_column(op, self->column);
    FDL_TRY(fdl_operator_require_files(op, self->column, error));
    self->options = (fdl_decode_options){
        .channels = 3,
        .depth = 1,
        .exif = self->exif.given != FDL_EXIF_IGNORE,
        .max_pixels = self->max_pixels,
        .isa = op->run->isa,
        .as_stored = true,
    };
    self->exif.of_masks = true;
    FDL_TRY(fdl_image_describe(
        op, &(fdl_image_operator){self->column, .annotation_name = input->name}, error));
    const fdl_column mask = {
        input->name, self->dtype ? FDL_UINT16 : FDL_UINT8, 2, {FDL_VARIES, FDL_VARIES}};
    FDL_TRY(fdl_operator_declare(op, &mask, NULL, error));
    op->schema.fields[self->column].lengths = FDL_EVERY_VARYING_AXIS;
    return FDL_OK;
}

/* Some programs save every mask as RGB. Each channel then holds the class number. */
static fdl_status copy_row(const fdl_view *from, int y, int depth, uint8_t *to, fdl_error *error)
{
    const uint8_t *row = fdl_view_row(from, y);
    const size_t width = (size_t)from->width, channels = (size_t)from->channels;
    if (channels == 1 && from->depth == depth && !from->mirrored) {
        memcpy(to, row, fdl_view_row_size(from));
        return FDL_OK;
    }
    for (size_t x = 0; x < width; x++) {
        const uint32_t number = fdl_value_get(row, x * channels, from->depth);
        for (size_t c = 1; c < channels; c++) {
            if (fdl_value_get(row, x * channels + c, from->depth) != number)
                return fdl_fail(
                    error, FDL_ERROR_DATA,
                    "the mask holds colours and no palette, so it has no class numbers");
        }
        if (number >> 8 * depth)
            return fdl_fail(error, FDL_ERROR_DATA,
                            "the mask holds %" PRIu32 ", which needs dtype: uint16", number);
        fdl_value_set(to, from->mirrored ? width - 1 - x : x, depth, number);
    }
    return FDL_OK;
}

static fdl_status run_decode(void *state, fdl_sample *sample, fdl_error *error)
{
    decode_mask *self = state;
    fdl_image_local *local = fdl_image_local_of(sample);
    if (!local || (!local->decoder && !(local->decoder = fdl_decoder_new(&self->options))))
        return fdl_fail_memory(error);
    const fdl_bytes file = fdl_file_part(&sample->values[self->column].tensor, FDL_FILE);
    if (!fdl_png_codec.recognizes(file))
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the mask is no PNG; if its grey levels are the class numbers, use "
                        "decode_image with channels: 1");

    fdl_image_header header;
    fdl_view view;
    FDL_TRY(
        fdl_decode_header(local->decoder, file.data, file.size, &sample->scratch, &header, error));
    FDL_TRY(fdl_exif_choice_check(&self->exif, NULL, header.orientation, error));
    const fdl_rect whole = {0, 0, header.width, header.height};
    FDL_TRY(fdl_decode_region(local->decoder, 1, whole, &view, error));
    uint8_t *to = fdl_sample_write(sample, self->column, (int64_t[]){view.height, view.width});
    const int depth = self->dtype ? 2 : 1;
    for (int y = 0; to && y < view.height; y++)
        FDL_TRY(copy_row(&view, y, depth, to + (ptrdiff_t)y * view.width * depth, error));
    return sample->failure;
}

const fdl_descriptor fdl_decode_mask_op = {
    .name = "decode_mask",
    .help = "Decodes a PNG to [height, width] of the numbers that it stores: a palette's indices "
            "and not its colours, or grey levels without scaling.",
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(decode_mask, dtype, CHOICE), .fallback = "uint8",
             .choices = (const char *const[]){"uint8", "uint16", NULL},
             .help = "A mask with a number that does not fit is a bad sample."},
            {FDL_EXIF_PARAM(decode_mask),
             .help = "Whether to turn the mask upright by its own EXIF orientation. By default, a "
                     "mask that has one is an error."},
            {FDL_PARAM(decode_mask, max_pixels, INT), .fallback = "134217728", .min = 1,
             .max = 0x1p32, .help = "A mask whose header claims more is a bad sample."},
            {FDL_PARAM(decode_mask, column, COLUMN), .fallback = "mask",
             .help = "The column of files."},
            {0},
        },
    .state_size = sizeof(decode_mask),
    .open = open_decode,
    .run = run_decode,
    .free_local = fdl_image_local_free,
};
