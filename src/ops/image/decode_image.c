#include "core/base.h"
#include "core/error.h"
#include "ops/image/device_decode.h"
#include "ops/image/exif_choice.h"
#include "ops/image/kept_indexes.h"
#include "ops/image/parameters.h"
#include "ops/image/seek_index.h"

#define SHRINK "store the images at the size that training needs"
#define DRAFT ", or let decode_image scale large JPEGs with draft: true"

enum {
    DTYPE_AUTO,
    DTYPE_UINT8,
    DTYPE_UINT16,
};

enum {
    PAGES_SINGLE,
    PAGES_FIRST,
};

enum {
    MIN_KEPT_FILE_SIZE = 12 << 10,
    MAX_KEPT_PIXELS_PER_BYTE = 32,
};

typedef struct decode_image {
    int column, dtype, pages;
    fdl_exif_choice exif;
    bool draft;
    int64_t channels; /* 0 unless it is given */
    int64_t max_pixels;
    fdl_decode_options options;
} decode_image;

static fdl_dtype pixel_type(const decode_image *self)
{
    return self->dtype == DTYPE_UINT16 ? FDL_UINT16 : FDL_UINT8;
}

static fdl_status open_decode(void *state, fdl_operator *op, fdl_error *error)
{
    decode_image *self = state;
    const fdl_column *input = fdl_operator_column(op, self->column);
    FDL_TRY(fdl_operator_require_files(op, self->column, error));
    self->options = (fdl_decode_options){
        .channels = self->channels ? (int)self->channels : 3,
        .depth = (int)fdl_dtype_size(pixel_type(self)),
        .exif = self->exif.given != FDL_EXIF_IGNORE,
        .max_pixels = self->max_pixels,
        .isa = op->run->isa,
        .refuses_lost_bands = self->channels == 0,
        .refuses_lost_pages = self->pages == PAGES_SINGLE,
        .refuses_lost_depth = self->dtype == DTYPE_AUTO,
    };
    const fdl_image_operator part = {self->column, .drafts = self->draft, .exif = &self->exif,
                                     .decode_options = &self->options};
    FDL_TRY(fdl_image_describe(op, &part, error));
    op->report.advice = self->draft ? SHRINK : SHRINK DRAFT;
    op->report.counters[FDL_COUNT_DEPTH_CUT].name = "images whose depth was cut to 8 bits";
    op->report.counters[FDL_COUNT_BY_INDEX].name = "JPEGs decoded by their seek index";
    const fdl_column image = {input->name, pixel_type(self), 3, {0, 0, self->options.channels}};
    return fdl_image_declare(op, image, FDL_VARIES, FDL_VARIES, error);
}

static bool is_on_device(const fdl_operator *op)
{
    return op->schema.fields[op->as_image->column].rendering != NULL;
}

static fdl_status start_decode(void *state, fdl_operator *op, fdl_error *error)
{
    fdl_counter *counters = op->report.counters;
    counters[FDL_COUNT_INDEXED].name =
        is_on_device(op) ? "JPEGs indexed by the device" : "JPEGs indexed by the CPU";
    counters[FDL_COUNT_RECODED].name = "JPEGs recoded to baseline";
    if (!is_on_device(op))
        return FDL_OK;
    counters[FDL_COUNT_FOUND].name = "JPEGs whose seek index was kept";
    counters[FDL_COUNT_ON_HOST].name = "JPEGs decoded on the host";
    return FDL_OK;
}

static fdl_size shrunk_size(const fdl_image_header *header, int shrink)
{
    return (fdl_size){FDL_DIVIDE_UP(header->width, shrink), FDL_DIVIDE_UP(header->height, shrink)};
}

/* The strongest scaling after which the resize that follows still would not enlarge the image. */
static int draft_shrink(fdl_sample *sample, const fdl_image_header *header)
{
    int shrink = header->max_shrink;
    while (shrink > 1 && !fdl_chain_reduces(sample, shrunk_size(header, shrink)))
        shrink /= 2;
    return shrink;
}

/* Without AVX2, decoding a block by the seek index costs about three times as much as skipping a
 * block in libjpeg-turbo. */
static bool seeking_pays(fdl_isa isa, const fdl_image_header *header, fdl_rect region)
{
    return isa >= FDL_ISA_AVX2 || 3 * (int64_t)region.width * region.height <
                                      (int64_t)header->width * (region.y + region.height);
}

/* A small file costs less to decode than to index and keep. A nearly flat picture has too few
 * Huffman codes for an index to save anything. */
static bool keeping_pays(fdl_bytes file, const fdl_image_header *header)
{
    return file.size >= MIN_KEPT_FILE_SIZE &&
           (int64_t)file.size * MAX_KEPT_PIXELS_PER_BYTE >= (int64_t)header->width * header->height;
}

/* With AVX2, building an index and decoding by it is quicker than libjpeg-turbo. Whatever costs
 * more than that waits until the file comes a second time. */
static fdl_kept_effort effort_for(const fdl_sample *sample)
{
    if (sample->ticket.pass > 0)
        return FDL_MAKE_COPY_TOO;
    return sample->op->run->isa >= FDL_ISA_AVX2 ? FDL_MAKE_INDEX : FDL_MAKE_NOTHING;
}

static fdl_status decode_by_index(fdl_sample *sample, fdl_decoder *decoder, fdl_bytes file,
                                  fdl_bytes index, fdl_chain *chain, fdl_error *error)
{
    fdl_seek_plan plan;
    fdl_sample_count(sample, FDL_COUNT_BY_INDEX);
    FDL_TRY(fdl_decode_plan(decoder, index, file.size, chain->region, &plan, error));
    const fdl_view rgb = {
        .width = chain->region.width, .height = chain->region.height, .channels = 3, .depth = 1};
    const bool may_defer = fdl_chain_reads_by_rows(sample->op, chain->next_step, &rgb);
    return fdl_decode_planned(decoder, &plan, may_defer, &chain->view, error);
}

/* Returns FDL_END if the file has to be decoded without an index. */
static fdl_status decode_by_kept_index(fdl_sample *sample, fdl_decoder *decoder, fdl_bytes file,
                                       fdl_chain *chain, fdl_error *error)
{
    fdl_kept kept;
    FDL_TRY(fdl_kept_for_host(sample->op->run->kept_indexes, decoder, file, effort_for(sample),
                              &sample->scratch, &kept, error));
    if (kept.built)
        fdl_sample_count(sample, FDL_COUNT_INDEXED);
    if (kept.recoded)
        fdl_sample_count(sample, FDL_COUNT_RECODED);
    if (kept.state != FDL_INDEX_KNOWN)
        return FDL_END;
    const fdl_status status = decode_by_index(sample, decoder, kept.file, kept.index, chain, error);
    return status == FDL_ERROR_DATA ? FDL_END : status; /* a kept index never makes a file bad */
}

/* Makes the chain's view show its region. */
static fdl_status decode_on_host(fdl_sample *sample, fdl_decoder *decoder, const fdl_tensor *value,
                                 const fdl_image_header *header, int shrink, fdl_chain *chain,
                                 fdl_error *error)
{
    const fdl_run *run = sample->op->run;
    const fdl_bytes file = fdl_file_part(value, FDL_FILE),
                    index = fdl_file_part(value, FDL_SEEK_INDEX);
    const bool seeks = shrink == 1 && seeking_pays(run->isa, header, chain->region);
    if (seeks && index.size > 0)
        return decode_by_index(sample, decoder, file, index, chain, error);
    /* A file that a device has left to the CPU has been looked up already. */
    if (seeks && run->kept_indexes && !is_on_device(sample->op) && keeping_pays(file, header)) {
        const fdl_status status = decode_by_kept_index(sample, decoder, file, chain, error);
        if (status != FDL_END)
            return status;
    }
    FDL_TRY(fdl_decode_region(decoder, shrink, chain->region, &chain->view, error));
    if (header->depth_cut)
        fdl_sample_count(sample, FDL_COUNT_DEPTH_CUT);
    return FDL_OK;
}

static fdl_status run_decode(void *state, fdl_sample *sample, fdl_error *error)
{
    decode_image *self = state;
    fdl_image_local *local = fdl_image_local_of(sample);
    if (!local || (!local->decoder && !(local->decoder = fdl_decoder_new(&self->options))))
        return fdl_fail_memory(error);

    const fdl_tensor value = sample->values[self->column].tensor;
    const fdl_bytes file = fdl_file_part(&value, FDL_FILE);
    FDL_TRY(fdl_exif_choice_compare(sample, local->decoder, error));
    fdl_image_header header;
    FDL_TRY(
        fdl_decode_header(local->decoder, file.data, file.size, &sample->scratch, &header, error));
    if (FDL_MAX(header.width, header.height) > FDL_MAX_SIDE)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the image is %d x %d, and the limit for a side is %d", header.width,
                        header.height, FDL_MAX_SIDE);
    FDL_TRY(fdl_exif_choice_check(&self->exif, sample->op->as_image->planned.unturned_column,
                                  header.orientation, error));
    const int shrink = self->draft ? draft_shrink(sample, &header) : 1;
    fdl_chain *chain = fdl_chain_begin(sample, shrunk_size(&header, shrink));
    if (!chain)
        return fdl_fail_memory(error);

    if (is_on_device(sample->op))
        FDL_TRY(fdl_device_decode_start(sample, &value, local->decoder, header.orientation, chain,
                                        error));
    if (!chain->recipe)
        FDL_TRY(decode_on_host(sample, local->decoder, &value, &header, shrink, chain, error));
    return fdl_chain_give(sample, chain);
}

const fdl_descriptor fdl_decode_image_op = {
    .name = "decode_image",
    .help = "Decodes JPEG, PNG, WebP, BMP, GIF, TIFF and PNM, told by content, to [height, width, "
            "channels]. Alpha is dropped. Before a crop, it decodes only what the crop needs: of "
            "most JPEGs, only its blocks.",
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(decode_image, channels, INT), .min = 1, .max = FDL_MAX_CHANNELS,
             .help = "1 for grey, 3 for RGB, or how many of a TIFF's bands to keep. By default "
                     "RGB, and a TIFF with further bands that are not alpha is an error."},
            {FDL_PARAM(decode_image, dtype, CHOICE), .fallback = "auto",
             .choices = (const char *const[]){"auto", "uint8", "uint16", NULL},
             .help = "uint8 keeps a 16-bit image's high bytes. uint16 keeps its depth, and spreads "
                     "8-bit images over 0 to 65535. By default uint8, but a 16-bit image that is "
                     "grey or would be nearly black is an error."},
            {FDL_PARAM(decode_image, pages, CHOICE), .fallback = "single",
             .choices = (const char *const[]){"single", "first", NULL},
             .help = "Whether a TIFF or PNM must hold a single page, or a stack gives its first."},
            {FDL_EXIF_PARAM(decode_image),
             .help = "Whether to turn the picture upright by its EXIF or TIFF orientation. By "
                     "default it is turned, but a rotated photo is an error if masks, boxes or "
                     "another image of the sample would not turn with it."},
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
    .start = start_decode,
    .run = run_decode,
    .free_local = fdl_image_local_free,
};
