#include "core/base.h"
#include "core/error.h"
#include "image/decode.h"
#include "ops/window.h"

typedef struct decode_image {
    int column, channels, dtype;
    bool exif, draft;
    int64_t max_pixels;
    fdl_decode_options options;
} decode_image;

static fdl_status open_decode(void *state, fdl_operator *op, fdl_error *error)
{
    decode_image *self = state;
    const fdl_column *input = fdl_operator_column(op, self->column);
    if (input->dtype != FDL_BYTES || input->ndim != 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, not the bytes of one file%s",
                        input->name, fdl_column_type_text(input).text,
                        op->batched ? "; put this before batch" : "");
    self->options = (fdl_decode_options){
        .channels = self->channels ? 3 : 1,
        .depth = self->dtype ? 2 : 1,
        .exif = self->exif,
        .max_pixels = self->max_pixels,
    };
    op->advice = "pack the images at the size that training needs, or let decode_image scale large "
                 "JPEGs with draft: true";
    op->viewing.goes_by_follower = self->draft;
    op->counters[0].name = "images whose depth was cut to 8 bits";
    const fdl_column image = {
        input->name, self->dtype ? FDL_UINT16 : FDL_UINT8, 3, {0, 0, self->options.channels}};
    return fdl_window_declare(op, image, FDL_VARIES, FDL_VARIES, error);
}

/* The strongest scaling after which the resize that follows still would not enlarge. */
static int draft_shrink(const fdl_sample *sample, const fdl_image_header *header)
{
    int shrink = header->max_shrink;
    while (shrink > 1 &&
           !fdl_window_ask(sample->op, &sample->ticket, FDL_DIVIDE_UP(header->width, shrink),
                           FDL_DIVIDE_UP(header->height, shrink))
                .reduces)
        shrink /= 2;
    return shrink;
}

static fdl_status run_decode(void *state, fdl_sample *sample, fdl_error *error)
{
    const decode_image *self = state;
    void **decoder = fdl_sample_local(sample);
    if (!*decoder)
        *decoder = fdl_decoder_new(&self->options);
    if (!*decoder)
        return fdl_fail_memory(error);

    const fdl_string *file = sample->values[self->column].tensor.data;
    fdl_image_header header;
    FDL_TRY(fdl_decode_header(*decoder, (const uint8_t *)file->data, file->size, &sample->scratch,
                              &header, error));
    if (FDL_MAX(header.width, header.height) > FDL_MAX_SIDE)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the image is %d x %d, and the limit for a side is %d", header.width,
                        header.height, FDL_MAX_SIDE);
    const int shrink = self->draft ? draft_shrink(sample, &header) : 1;
    fdl_window window = {.width = FDL_DIVIDE_UP(header.width, shrink),
                         .height = FDL_DIVIDE_UP(header.height, shrink)};
    const fdl_rect region =
        fdl_window_ask(sample->op, &sample->ticket, window.width, window.height).region;
    window.x = region.x;
    window.y = region.y;
    FDL_TRY(fdl_decode_region(*decoder, shrink, region, &window.view, error));
    if (header.depth_cut)
        sample->op->counters[0].value++;
    return fdl_window_give(sample, &window);
}

static void free_decoder(void *decoder)
{
    fdl_decoder_free(decoder);
}

const fdl_descriptor fdl_decode_image_op = {
    .name = "decode_image",
    .help = "Decodes JPEG, PNG and WebP, told by content, to [height, width, channels]. Alpha is "
            "dropped. Before a crop, it decodes only what the crop needs.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(decode_image, channels, CHOICE), .fallback = "3",
             .choices = (const char *const[]){"1", "3", NULL}, .help = "Grey or RGB."},
            {FDL_PARAM(decode_image, dtype, CHOICE), .fallback = "uint8",
             .choices = (const char *const[]){"uint8", "uint16", NULL},
             .help =
                 "uint16 keeps a 16-bit PNG's depth, and spreads 8-bit images over 0 to 65535."},
            {FDL_PARAM(decode_image, exif, BOOL), .fallback = "true",
             .help = "Whether to turn the picture upright by its EXIF orientation."},
            {FDL_PARAM(decode_image, draft, BOOL), .fallback = "false",
             .help = "Lets a big JPEG be decoded at 1/2, 1/4 or 1/8 of its size, if the resize "
                     "that comes next still would not enlarge it. Faster, but it changes pixels."},
            {FDL_PARAM(decode_image, max_pixels, INT), .fallback = "134217728", .min = 1,
             .max = 0x1p32, .help = "An image whose header claims more is a bad sample."},
            {FDL_IMAGE_COLUMN_PARAM(decode_image)},
            {0},
        },
    .state_size = sizeof(decode_image),
    .open = open_decode,
    .run = run_decode,
    .free_local = free_decoder,
};
