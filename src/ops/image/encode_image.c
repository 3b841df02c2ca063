#include <string.h>

#include "image/codecs/encode.h"
#include "ops/image/chain.h"
#include "ops/image/parameters.h"

enum {
    FORMAT_JPEG,
    FORMAT_PNG,
};

typedef struct encode_image {
    int column, format;
    int64_t quality;
    bool full_chroma;
} encode_image;

static fdl_status open_encode(void *state, fdl_operator *op, fdl_error *error)
{
    const encode_image *self = state;
    fdl_column image;
    /* It joins no chain, since a view there may be mirrored, and no encoder reads that. */
    FDL_TRY(fdl_image_require(op, self->column, FDL_INTEGER_PIXELS, &image, error));
    if (image.shape[2] != 1 && image.shape[2] != 3)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, but this takes 1 or 3 channels",
                        image.name, fdl_column_type_text(&image).text);
    if (self->format == FORMAT_JPEG && image.dtype != FDL_UINT8)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "column '%s' has 16 bits, which a JPEG cannot hold; use format: png",
                        image.name);
    return fdl_operator_declare(op, &(fdl_column){image.name, FDL_BYTES}, NULL, error);
}

static fdl_status run_encode(void *state, fdl_sample *sample, fdl_error *error)
{
    const encode_image *self = state;
    fdl_view view;
    fdl_string file;
    FDL_TRY(fdl_image_view(&sample->values[self->column].tensor, false, &view, error));
    if (self->format == FORMAT_PNG)
        FDL_TRY(fdl_encode_png(&view, &sample->scratch, &file, error));
    else
        FDL_TRY(fdl_encode_jpeg(&view, (int)self->quality, self->full_chroma, &sample->scratch,
                                &file, error));
    char *bytes = fdl_sample_write_string(sample, self->column, file.size);
    if (bytes)
        memcpy(bytes, file.data, file.size);
    return sample->failure;
}

const fdl_descriptor fdl_encode_image_op = {
    .name = "encode_image",
    .help = "Turns a grey or RGB image into the bytes of a file, so that photos can be shrunk as "
            "they are packed.",
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(encode_image, format, CHOICE), .fallback = "jpeg",
             .choices = (const char *const[]){"jpeg", "png", NULL},
             .help = "PNG loses nothing, and also takes uint16."},
            {FDL_PARAM(encode_image, quality, INT), .fallback = "90", .min = 1, .max = 100,
             .help = "Of a JPEG."},
            {FDL_PARAM(encode_image, full_chroma, BOOL), .fallback = "false",
             .help = "Whether a JPEG keeps colour at full resolution (4:4:4, not 4:2:0)."},
            {FDL_IMAGE_COLUMN_PARAM(encode_image)},
            {0},
        },
    .state_size = sizeof(encode_image),
    .open = open_encode,
    .run = run_encode,
};
