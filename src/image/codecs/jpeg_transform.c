/* For a file of several scans, libjpeg stores all blocks in arrays that it gets from its memory
 * manager, and works only on the first scan while the pixels arrive. So this file asks for a first
 * scan that costs next to nothing, and never lets libjpeg finish. Its arrays hold one row of MCUs,
 * which is taken out while it is still in the CPU's cache. */
#include "image/codecs/jpeg_transform.h"

#include "core/base.h"
#include "core/prefetch.h"
#include "image/codecs/jpeg_memory.h"
#include "image/codecs/jpeg_writer.h"
#include "image/jpeg/frame.h"

#include <jerror.h>

enum {
    MAX_CHANNELS = 3,
    BASELINE_FRAME = 0xc0, /* markers */
    DEFINE_STEPS = 0xdb,
};

/* One component's blocks in a row of MCUs. */
typedef struct block_rows {
    JBLOCKARRAY rows;
    JDIMENSION top; /* their place in the picture, in blocks */
} block_rows;

typedef struct transform {
    fdl_jpeg_memory memory; /* comes first, so that libjpeg's `mem` points to the whole struct */
    const fdl_view *view;
    int quality;
    bool full_chroma;
    fdl_jpeg_tokens *tokens;
    jpeg_scan_info scans[MAX_CHANNELS];
    block_rows components[MAX_CHANNELS];
    int requested; /* of the components */
} transform;

static jvirt_barray_ptr request_rows(j_common_ptr common, int pool, boolean zeroed,
                                     JDIMENSION width, JDIMENSION height, JDIMENSION max_access)
{
    (void)zeroed, (void)height;
    transform *self = (transform *)common->mem;
    if (self->requested == self->view->channels)
        ERREXIT(common, JERR_NOTIMPL);
    block_rows *blocks = &self->components[self->requested++];
    blocks->rows = common->mem->alloc_barray(common, pool, width, max_access);
    return (jvirt_barray_ptr)blocks;
}

static JBLOCKARRAY access_rows(j_common_ptr common, jvirt_barray_ptr array, JDIMENSION top,
                               JDIMENSION height, boolean writable)
{
    block_rows *blocks = (block_rows *)array;
    blocks->top = top;
    return blocks->rows;
}

/* Each scan has the DC values of one component. Chroma comes first, since it has fewer blocks. */
static void set_parameters(transform *self, j_compress_ptr info)
{
    const int channels = self->view->channels;
    info->image_width = (JDIMENSION)self->view->width;
    info->image_height = (JDIMENSION)self->view->height;
    info->input_components = channels;
    info->in_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(info);
    jpeg_set_quality(info, self->quality, TRUE);
    if (self->full_chroma)
        info->comp_info[0].h_samp_factor = info->comp_info[0].v_samp_factor = 1;
    for (int i = 0; i < channels; i++)
        self->scans[i] = (jpeg_scan_info){1, {channels - 1 - i}};
    info->scan_info = self->scans;
    info->num_scans = channels;
    info->optimize_coding = TRUE;
}

static void write_frame_header(j_compress_ptr info)
{
    static const uint8_t zigzag[] = FDL_ZIGZAG;
    for (int table = 0; table < FDL_MIN(info->num_components, 2); table++) {
        JOCTET steps[1 + DCTSIZE2] = {(JOCTET)table};
        for (int i = 0; i < DCTSIZE2; i++)
            steps[1 + i] = (JOCTET)info->quant_tbl_ptrs[table]->quantval[zigzag[i]];
        jpeg_write_marker(info, DEFINE_STEPS, steps, sizeof steps);
    }
    const JDIMENSION width = info->image_width, height = info->image_height;
    JOCTET frame[6 + 3 * MAX_CHANNELS] = {BITS_IN_JSAMPLE, (JOCTET)(height >> 8),
                                          (JOCTET)height,  (JOCTET)(width >> 8),
                                          (JOCTET)width,   (JOCTET)info->num_components};
    unsigned size = 6;
    for (int i = 0; i < info->num_components; i++) {
        const jpeg_component_info *component = &info->comp_info[i];
        frame[size++] = (JOCTET)component->component_id;
        frame[size++] = (JOCTET)(16 * component->h_samp_factor + component->v_samp_factor);
        frame[size++] = (JOCTET)component->quant_tbl_no;
    }
    jpeg_write_marker(info, BASELINE_FRAME, frame, size);
}

/* A component's part of an MCU is a square, of one block or of four. */
static void take_mcu_row(const transform *self, j_compress_ptr info, JDIMENSION row)
{
    fdl_jpeg_mcu mcu = {0};
    int steps[FDL_MAX_MCU_BLOCKS]; /* to the same block of the next MCU, in coefficients */
    for (int i = 0; i < info->num_components; i++) {
        const block_rows *blocks = &self->components[i];
        const int side = info->comp_info[i].v_samp_factor;
        if (!blocks->rows || blocks->top != row * (JDIMENSION)side) {
            ERREXIT(info, JERR_BAD_VIRTUAL_ACCESS);
            return;
        }
        for (int n = 0; n < side * side; n++, mcu.count++) {
            mcu.components[mcu.count] = i;
            mcu.blocks[mcu.count] = blocks->rows[n / 2][n % 2];
            steps[mcu.count] = side * DCTSIZE2;
        }
    }
    for (int x = 0; x < self->view->width; x += DCTSIZE * info->max_h_samp_factor) {
        if (!fdl_jpeg_tokens_add(self->tokens, &mcu))
            ERREXIT1(info, JERR_OUT_OF_MEMORY, 0);
        for (int i = 0; i < mcu.count; i++)
            mcu.blocks[i] += steps[i];
    }
}

static void run(j_compress_ptr info, void *context)
{
    transform *self = context;
    const fdl_view *view = self->view;
    info->mem = fdl_jpeg_memory_start(&self->memory, self->tokens->arena);
    info->mem->request_virt_barray = request_rows;
    info->mem->access_virt_barray = access_rows;
    set_parameters(self, info);
    jpeg_start_compress(info, FALSE);
    write_frame_header(info);
    const int mcu_height = DCTSIZE * info->max_v_samp_factor;
    for (int y = 0; y < view->height; y++) {
        if (y + 1 < view->height)
            fdl_prefetch_bytes(fdl_view_row(view, y + 1), fdl_view_row_size(view));
        jpeg_write_scanlines(info, &(JSAMPROW){fdl_view_row(view, y)}, 1);
        if ((y + 1) % mcu_height == 0 || y + 1 == view->height)
            take_mcu_row(self, info, (JDIMENSION)(y / mcu_height));
    }
}

fdl_status fdl_jpeg_transform(const fdl_view *view, int quality, bool full_chroma,
                              fdl_jpeg_tokens *tokens, fdl_bytes *head, fdl_error *error)
{
    transform self = {
        .view = view, .quality = quality, .full_chroma = full_chroma, .tokens = tokens};
    return fdl_jpeg_write(run, &self, 0, tokens->arena, head, error);
}
