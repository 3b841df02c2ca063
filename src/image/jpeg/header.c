#include "image/jpeg/header.h"

#include "core/base.h"
#include "image/codecs/jpeg_source.h"

enum {
    MIN_INTERPOLATED_WIDTH = 5, /* in narrower images, libjpeg repeats chroma samples */
    MAX_DC_SYMBOL = 15,
};

/* libjpeg makes the same checks, but only when it starts to decode. No code may be all ones. */
static bool read_huffman(const JHUFF_TBL *given, bool dc, fdl_huffman *table)
{
    if (!given)
        return false;
    int code = 0, count = 0;
    for (int length = 1; length <= FDL_MAX_CODE; length++, code *= 2) {
        table->offsets[length] = count - code;
        count += given->bits[length];
        code += given->bits[length];
        table->limits[length] = code;
        if (code >= 1 << length || count > (int)sizeof table->symbols)
            return false;
    }
    memcpy(table->symbols, given->huffval, (size_t)count);
    for (int i = 0; dc && i < count; i++) {
        if (table->symbols[i] > MAX_DC_SYMBOL)
            return false;
    }
    return true;
}

static bool read_component(const struct jpeg_decompress_struct *info, int number,
                           fdl_jpeg_frame *frame)
{
    const jpeg_component_info *component = &info->comp_info[number];
    const int dc = component->dc_tbl_no, ac = component->ac_tbl_no;
    const JQUANT_TBL *quantisation = component->quant_tbl_no < NUM_QUANT_TBLS
                                         ? info->quant_tbl_ptrs[component->quant_tbl_no]
                                         : NULL;
    if (info->cur_comp_info[number] != component || dc > 1 || ac > 1 || !quantisation)
        return false;
    int largest = 0;
    for (int i = 0; i < DCTSIZE2; i++) {
        largest = FDL_MAX(largest, quantisation->quantval[i]);
        frame->steps[number][i] = (short)quantisation->quantval[i];
    }
    frame->dc_tables[number] = dc;
    frame->ac_tables[number] = 2 + ac;
    return largest <= INT16_MAX &&
           read_huffman(info->dc_huff_tbl_ptrs[dc], true, &frame->tables[dc]) &&
           read_huffman(info->ac_huff_tbl_ptrs[ac], false, &frame->tables[2 + ac]);
}

static bool is_single_sequential_scan(const struct jpeg_decompress_struct *info)
{
    return !info->progressive_mode && !info->arith_code &&
           info->comps_in_scan == info->num_components && info->Ss == 0 &&
           info->Se == DCTSIZE2 - 1 && info->Ah == 0 && info->Al == 0;
}

static bool has_usual_sampling(const struct jpeg_decompress_struct *info)
{
    const jpeg_component_info *luma = info->comp_info;
    for (int i = 1; i < info->num_components; i++) {
        if (info->comp_info[i].h_samp_factor != 1 || info->comp_info[i].v_samp_factor != 1)
            return false;
    }
    return luma->h_samp_factor <= 2 && luma->v_samp_factor <= luma->h_samp_factor &&
           (luma->h_samp_factor == 1 || info->image_width >= MIN_INTERPOLATED_WIDTH);
}

bool fdl_jpeg_picture_fits(const struct jpeg_decompress_struct *info, fdl_bytes file)
{
    return !((const fdl_jpeg_source *)info->src)->ran_out &&
           file.size < 1 << (FDL_SEEK_BIT_BITS - 3) &&
           (info->jpeg_color_space == JCS_GRAYSCALE ||
            (info->jpeg_color_space == JCS_YCbCr && has_usual_sampling(info)));
}

bool fdl_jpeg_frame_read(const struct jpeg_decompress_struct *info, fdl_bytes file,
                         fdl_jpeg_frame *frame)
{
    if (!is_single_sequential_scan(info) || !fdl_jpeg_picture_fits(info, file))
        return false;
    const bool grey = info->num_components == 1;
    *frame = (fdl_jpeg_frame){
        .width = (int)info->image_width,
        .height = (int)info->image_height,
        .components = info->num_components,
        .across = grey ? 1 : info->comp_info->h_samp_factor,
        .down = grey ? 1 : info->comp_info->v_samp_factor,
        .restart_interval = (int)info->restart_interval,
        .scan_start = (int)(info->src->next_input_byte - file.data),
    };
    frame->mcu_blocks = frame->across * frame->down + frame->components - 1;
    frame->mcu_columns = FDL_DIVIDE_UP(frame->width, 8 * frame->across);
    frame->mcu_rows = FDL_DIVIDE_UP(frame->height, 8 * frame->down);
    for (int i = 0; i < frame->components; i++) {
        if (!read_component(info, i, frame))
            return false;
    }
    return true;
}

bool fdl_jpeg_ac_table_read(const struct jpeg_decompress_struct *info, fdl_huffman *table)
{
    return read_huffman(info->ac_huff_tbl_ptrs[info->cur_comp_info[0]->ac_tbl_no], false, table);
}

bool fdl_jpeg_has_all_bits(const struct jpeg_decompress_struct *info)
{
    for (int i = 0; info->progressive_mode && i < info->num_components * DCTSIZE2; i++) {
        if (info->coef_bits[i / DCTSIZE2][i % DCTSIZE2] != 0)
            return false;
    }
    return true;
}
