#include "image/codecs/jpeg_refiner.h"

#include "image/jpeg/header.h"
#include "image/jpeg/refinement.h"

/* Gives the data up to the next marker, and that marker. NULL if there is no plain marker. */
static const uint8_t *read_data(fdl_jpeg_refiner *self, j_decompress_ptr info, fdl_bytes *data)
{
    const uint8_t *next = info->src->next_input_byte, *end = next + info->src->bytes_in_buffer;
    if (!self->data) /* it is large enough for all later scans too */
        self->data = info->mem->alloc_large((j_common_ptr)info, JPOOL_IMAGE,
                                            info->src->bytes_in_buffer + FDL_REFINEMENT_SLACK);
    *data = (fdl_bytes){self->data, (size_t)(fdl_unstuff(&next, end, self->data) - self->data)};
    memset(self->data + data->size, 0, FDL_REFINEMENT_SLACK);
    return end - next >= 2 && next[1] != 0xff ? next : NULL;
}

/* libjpeg has checked the scan's header. */
static bool take_scan(fdl_jpeg_refiner *self, j_decompress_ptr info)
{
    const jpeg_component_info *component = info->cur_comp_info[0];
    fdl_refinement scan = {
        .first = info->Ss,
        .last = info->Se,
        .bit = info->Al,
        .rows = ((fdl_jpeg_memory *)info->mem)->blocks[component->component_index],
        .width = component->width_in_blocks,
        .height = component->height_in_blocks,
    };
    const uint8_t *marker = read_data(self, info, &scan.data);
    if (!marker || !fdl_jpeg_ac_table_read(info, &scan.table))
        return true;
    if (!fdl_refine(&scan))
        return false;
    info->src->bytes_in_buffer -= (size_t)(marker - info->src->next_input_byte);
    info->src->next_input_byte = marker;
    self->was_used = true;
    self->first_block = scan.rows[0][0];
    memcpy(self->saved, self->first_block, sizeof self->saved);
    return true;
}

bool fdl_jpeg_refiner_step(fdl_jpeg_refiner *refiner, j_decompress_ptr info)
{
    if (refiner->first_block)
        memcpy(refiner->first_block, refiner->saved, sizeof refiner->saved);
    refiner->first_block = NULL;
    const bool is_new = info->input_scan_number != refiner->scan_number;
    refiner->scan_number = info->input_scan_number;
    const bool suits = info->progressive_mode && !info->arith_code && info->Ss > 0 &&
                       info->Ah > 0 && info->restart_interval == 0;
    return refiner->is_off || !is_new || !suits || take_scan(refiner, info);
}
