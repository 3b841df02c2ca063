/* Decodes JPEG with libjpeg-turbo, which reports failure through longjmp(). Every function here
 * that calls the library runs below one of the setjmp() calls. */
#include <setjmp.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "image/codecs/codec.h"
#include "image/codecs/convert.h"
#include "image/codecs/exif.h"
#include "image/codecs/jpeg_memory.h"
#include "image/codecs/jpeg_recode.h"
#include "image/codecs/jpeg_refiner.h"
#include "image/codecs/jpeg_source.h"
#include "image/jpeg/header.h"

#include <jerror.h>

enum {
    /* Encoders write about ten scans. A scan of a few bytes can cost as much as reading the whole
     * image. */
    MAX_SCANS = 500,
    /* Chroma is only upsampled smoothly in rows of three samples or more. */
    MIN_EXACT_CROP_WIDTH = 8,
    /* If a scan is followed by more bytes than this and no end marker, junk was decoded as
     * pixels. */
    MAX_STRAY_BYTES = 16,
    MISALIGNMENT = 8,
    LOSSLESS_FRAME = 0xc3, /* a marker */
};

typedef struct reader {
    struct jpeg_decompress_struct info;
    /* `info` as it was created. Each image starts from this copy, so that it inherits no Huffman or
     * quantisation table, and nothing has to be allocated again. */
    struct jpeg_decompress_struct initial_info;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    fdl_jpeg_memory memory;
    fdl_jpeg_source source;
    fdl_jpeg_refiner refiner;
    fdl_bytes exif;
    bool overlong_scan; /* a scan had more than MAX_STRAY_BYTES after its last block */

    jmp_buf on_failure;
    fdl_status failure; /* FDL_END if libjpeg has to start over, without the refiner */
    fdl_error *error;
} reader;

static fdl_status fail_cut_off(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "the JPEG is cut off");
}

static fdl_status fail_precision(int bits, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "%d-bit JPEG is not supported, only 8-bit", bits);
}

static fdl_status fail_lossless(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "lossless JPEG is not supported");
}

static fdl_status explain_failure(reader *jpeg)
{
    if (jpeg->errors.msg_code == JERR_OUT_OF_MEMORY)
        return fdl_fail_memory(jpeg->error);
    if (jpeg->source.ran_out)
        return fail_cut_off(jpeg->error);
    if (jpeg->errors.msg_code == JERR_BAD_PRECISION)
        return fail_precision(jpeg->info.data_precision, jpeg->error);
    if (jpeg->errors.msg_code == JERR_SOF_UNSUPPORTED &&
        jpeg->errors.msg_parm.i[0] == LOSSLESS_FRAME)
        return fail_lossless(jpeg->error);
    char text[JMSG_LENGTH_MAX];
    jpeg->errors.format_message((j_common_ptr)&jpeg->info, text);
    return fdl_fail(jpeg->error, FDL_ERROR_DATA, "cannot decode the JPEG: %s", text);
}

static _Noreturn void fail_by_longjmp(reader *jpeg, fdl_status failure)
{
    jpeg->failure = failure;
    longjmp(jpeg->on_failure, 1);
}

static void on_error(j_common_ptr common)
{
    fail_by_longjmp(common->client_data, explain_failure(common->client_data));
}

/* After any other warning libjpeg would go on with made-up pixels. */
static bool is_harmless(int warning)
{
    return warning == JWRN_EXTRANEOUS_DATA || warning == JWRN_JFIF_MAJOR ||
           warning == JWRN_ADOBE_XFORM || warning == JWRN_NOT_SEQUENTIAL;
}

static void on_message(j_common_ptr common, int level)
{
    reader *jpeg = common->client_data;
    if (level < 0 && !is_harmless(jpeg->errors.msg_code) && !jpeg->refiner.first_block)
        on_error(common);
    if (jpeg->errors.msg_code == JWRN_EXTRANEOUS_DATA && jpeg->info.input_scan_number > 0 &&
        jpeg->errors.msg_parm.i[0] > MAX_STRAY_BYTES)
        jpeg->overlong_scan = true;
}

static void on_progress(j_common_ptr common)
{
    reader *jpeg = common->client_data;
    if (jpeg->info.input_scan_number > MAX_SCANS)
        fail_by_longjmp(jpeg, fdl_fail(jpeg->error, FDL_ERROR_DATA,
                                       "the JPEG has more than %d scans", MAX_SCANS));
    if (!fdl_jpeg_refiner_step(&jpeg->refiner, &jpeg->info))
        fail_by_longjmp(jpeg, FDL_END);
}

static boolean on_app1_segment(j_decompress_ptr info)
{
    reader *jpeg = info->client_data;
    const fdl_bytes segment = fdl_jpeg_source_segment(info);
    if (jpeg->exif.size == 0 && FDL_BYTES_HAVE(segment, 0, FDL_EXIF_PREFIX))
        jpeg->exif = segment;
    return TRUE;
}

static bool recognizes(fdl_bytes file)
{
    return FDL_BYTES_HAVE(file, 0, "\xff\xd8");
}

static bool set_up(reader *jpeg)
{
    jpeg->info.client_data = jpeg;
    jpeg->info.err = jpeg_std_error(&jpeg->errors);
    jpeg->errors.error_exit = on_error;
    jpeg->errors.emit_message = on_message;
    jpeg->progress.progress_monitor = on_progress;
    if (setjmp(jpeg->on_failure)) {
        jpeg_destroy_decompress(&jpeg->info);
        return false;
    }
    jpeg_create_decompress(&jpeg->info);
    jpeg_set_marker_processor(&jpeg->info, JPEG_APP0 + 1, on_app1_segment);
    jpeg->info.progress = &jpeg->progress;
    jpeg->initial_info = jpeg->info;
    return true;
}

static void *create(void)
{
    reader *jpeg = calloc(1, sizeof *jpeg);
    if (jpeg && set_up(jpeg))
        return jpeg;
    free(jpeg);
    return NULL;
}

static void destroy(void *state)
{
    reader *jpeg = state;
    jpeg->info = jpeg->initial_info;
    jpeg_destroy_decompress(&jpeg->info);
    free(jpeg);
}

/* Only some versions of libjpeg-turbo refuse 12-bit and lossless files by themselves. */
static fdl_status check_supported(const struct jpeg_decompress_struct *info, fdl_error *error)
{
    if (info->data_precision != 8)
        return fail_precision(info->data_precision, error);
    if (!info->progressive_mode && info->Ss > 0 && info->Se == 0)
        return fail_lossless(error);
    return FDL_OK;
}

static fdl_status start_image(const fdl_decoding *image, bool refines, fdl_error *error)
{
    reader *jpeg = image->state;
    jpeg->info = jpeg->initial_info;
    jpeg->info.mem = fdl_jpeg_memory_start(&jpeg->memory, image->scratch);
    jpeg->info.src = fdl_jpeg_source_start(&jpeg->source, image->file);
    jpeg->refiner = (fdl_jpeg_refiner){.is_off = !refines};
    jpeg->exif = (fdl_bytes){0};
    jpeg->overlong_scan = false;
    jpeg->error = error;
    if (setjmp(jpeg->on_failure))
        return jpeg->failure;
    jpeg_read_header(&jpeg->info, TRUE);
    return FDL_OK;
}

static fdl_status read_header(fdl_decoding *image, fdl_error *error)
{
    const reader *jpeg = image->state;
    FDL_TRY(start_image(image, true, error));
    image->header = (fdl_image_header){
        .width = (int)jpeg->info.image_width,
        .height = (int)jpeg->info.image_height,
        .max_shrink = 8,
    };
    image->exif = jpeg->exif;
    return check_supported(&jpeg->info, error);
}

static J_COLOR_SPACE output_color_space(J_COLOR_SPACE stored, int channels)
{
    if (stored == JCS_CMYK || stored == JCS_YCCK)
        return JCS_CMYK;
    /* A colour file's luma plane is not quite the grey of its RGB, so it is no shortcut. */
    return stored == JCS_GRAYSCALE && channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
}

/* Makes libjpeg skip the columns that do not affect `region`, and returns the first column that it
 * will decode. Upsampling treats the edges of a crop as the edges of the picture, so the crop gets
 * a margin. */
static int crop_columns(j_decompress_ptr info, fdl_rect region)
{
    /* libjpeg-turbo gets the chroma's width wrong where it is both scaled and upsampled. */
    if (info->scale_denom > 1 && FDL_MAX(info->max_h_samp_factor, info->max_v_samp_factor) > 2)
        return 0;
    int left = region.x, right = region.x + region.width;
    if (info->max_h_samp_factor > 1) {
        right = FDL_MIN(FDL_MAX(right + 1, left + MIN_EXACT_CROP_WIDTH), (int)info->output_width);
        left = FDL_MAX(FDL_MIN(left - 1, right - MIN_EXACT_CROP_WIDTH), 0);
    }
    JDIMENSION first = (JDIMENSION)left, width = (JDIMENSION)(right - left);
    jpeg_crop_scanline(info, &first, &width);
    return (int)first;
}

static JDIMENSION row_size(j_decompress_ptr info)
{
    return info->output_width * (JDIMENSION)info->output_components;
}

/* libjpeg-turbo writes aligned rows with stores that bypass the CPU's cache, so the next step would
 * have to fetch them from memory. These rows are therefore never aligned. They are evenly
 * spaced. */
static JSAMPARRAY allocate_rows(j_decompress_ptr info, JDIMENSION height)
{
    const JDIMENSION size = row_size(info) + MISALIGNMENT;
    JSAMPARRAY rows = info->mem->alloc_sarray((j_common_ptr)info, JPOOL_IMAGE, size, height);
    for (JDIMENSION y = 0; y < height; y++)
        rows[y] += MISALIGNMENT;
    return rows;
}

static void discard_rows_until(j_decompress_ptr info, JDIMENSION end)
{
    JSAMPARRAY discarded = allocate_rows(info, 1);
    while (info->output_scanline < end)
        jpeg_read_scanlines(info, discarded, 1);
}

static fdl_view read_rows(j_decompress_ptr info, int height)
{
    JSAMPARRAY rows = allocate_rows(info, (JDIMENSION)height);
    for (int y = 0; y < height;)
        y += (int)jpeg_read_scanlines(info, rows + y, (JDIMENSION)(height - y));
    return (fdl_view){
        .pixels = rows[0],
        .stride = height > 1 ? rows[1] - rows[0] : (ptrdiff_t)row_size(info),
        .width = (int)info->output_width,
        .height = height,
        .channels = info->output_components,
        .depth = 1,
    };
}

/* Decodes the rest of a single scan that has no end marker. Only the end of such a scan shows
 * whether data is missing. */
static void read_to_end(j_decompress_ptr info)
{
    discard_rows_until(info, info->output_height);
    if (info->arith_code || fdl_jpeg_source_rest(info).size > MAX_STRAY_BYTES)
        jpeg_consume_input(info); /* looks for the end marker, as after the last of several scans */
}

/* Detects the cuts for which libjpeg gives no warning, or only a harmless one: data that stops
 * between two scans, within an arithmetic code, or before junk that decodes as valid codes. */
static bool lacks_data(const reader *jpeg)
{
    const struct jpeg_decompress_struct *info = &jpeg->info;
    for (int component = 0; component < info->num_components; component++) {
        if (!info->comp_info[component].quant_table) /* set by the component's first scan */
            return true;
    }
    return jpeg->source.ran_out &&
           (info->arith_code || jpeg->overlong_scan || !fdl_jpeg_has_all_bits(info));
}

static fdl_status decompress(fdl_decoding *image, int shrink, fdl_rect region, fdl_view *view)
{
    reader *jpeg = image->state;
    j_decompress_ptr info = &jpeg->info;
    info->out_color_space = output_color_space(info->jpeg_color_space, image->options->channels);
    info->scale_num = 1;
    info->scale_denom = (unsigned)shrink;
    const bool single_scan = !jpeg_has_multiple_scans(info);
    jpeg_start_decompress(info); /* reads all scans, if there are several */
    if (jpeg->refiner.was_used && !fdl_jpeg_has_all_bits(info))
        return FDL_END; /* libjpeg's smoothing depends on where it saw the data end */

    int left = 0;
    if (single_scan) {
        left = crop_columns(info, region);
        jpeg_skip_scanlines(info, (JDIMENSION)region.y);
    } else {
        discard_rows_until(info, (JDIMENSION)region.y);
    }
    const fdl_view rows = read_rows(info, region.height);
    if (single_scan && !fdl_jpeg_source_rest(info).reaches_end)
        read_to_end(info);
    if (lacks_data(jpeg))
        return fail_cut_off(jpeg->error);

    *view = fdl_view_crop(rows, (fdl_rect){region.x - left, 0, region.width, region.height});
    if (info->out_color_space == JCS_CMYK)
        fdl_convert_cmyk_to_rgb(view);
    return FDL_OK;
}

static fdl_status try_region(fdl_decoding *image, int shrink, fdl_rect region, fdl_view *view,
                             fdl_error *error)
{
    reader *jpeg = image->state;
    jpeg->error = error;
    if (setjmp(jpeg->on_failure))
        return jpeg->failure;
    return decompress(image, shrink, region, view);
}

static fdl_status read_region(fdl_decoding *image, int shrink, fdl_rect region, fdl_view *view,
                              fdl_error *error)
{
    const fdl_status status = try_region(image, shrink, region, view, error);
    if (status != FDL_END)
        return status;
    FDL_TRY(start_image(image, false, error));
    return try_region(image, shrink, region, view, error);
}

static bool read_frame(fdl_decoding *image, fdl_jpeg_frame *frame)
{
    return fdl_jpeg_frame_read(&((const reader *)image->state)->info, image->file, frame);
}

static bool can_recode(const fdl_decoding *image)
{
    return fdl_jpeg_picture_fits(&((const reader *)image->state)->info, image->file);
}

static fdl_status try_recode(fdl_decoding *image, fdl_bytes *copy, fdl_error *error)
{
    reader *jpeg = image->state;
    jpeg->error = error;
    if (setjmp(jpeg->on_failure))
        return jpeg->failure;
    jvirt_barray_ptr *blocks = jpeg_read_coefficients(&jpeg->info);
    if (jpeg->source.ran_out || lacks_data(jpeg))
        return fail_cut_off(error);
    return fdl_jpeg_recode(&jpeg->info, blocks, image, copy, error);
}

static fdl_status recode(fdl_decoding *image, fdl_bytes *copy, fdl_error *error)
{
    const fdl_status status = try_recode(image, copy, error);
    if (status != FDL_END)
        return status;
    FDL_TRY(start_image(image, false, error));
    return try_recode(image, copy, error);
}

const fdl_codec fdl_jpeg_codec = {
    .name = "JPEG",
    .recognizes = recognizes,
    .create = create,
    .destroy = destroy,
    .read_header = read_header,
    .read_region = read_region,
    .read_frame = read_frame,
    .can_recode = can_recode,
    .recode = recode,
};
