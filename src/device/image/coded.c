#include "device/image/coded.h"

#include "core/base.h"

static size_t row_size(const fdl_seek_plan *plan, int row)
{
    return (size_t)(fdl_seek_end(fdl_seek_point(plan, row, plan->count)) -
                    fdl_seek_byte(fdl_seek_point(plan, row, 0)));
}

/* A row may begin in the last byte of the previous row. That byte is not stored twice. So no offset
 * is larger than it is in the file, and each still fits in its seek point. */
static size_t row_step(const fdl_seek_plan *plan, int row)
{
    if (row == plan->mcus.height - 1)
        return row_size(plan, row);
    return FDL_MIN(row_size(plan, row), (size_t)(fdl_seek_byte(fdl_seek_point(plan, row + 1, 0)) -
                                                 fdl_seek_byte(fdl_seek_point(plan, row, 0))));
}

size_t fdl_coded_size(const fdl_seek_plan *plan, const uint8_t *file)
{
    size_t size = fdl_coded_stream_start(
        &(fdl_jpeg_job){.count = plan->count, .mcu_height = plan->mcus.height});
    for (int row = 0; file && row < plan->mcus.height; row++)
        size += row_step(plan, row);
    return size;
}

static void make_quick(const fdl_huffman *huffman, uint16_t *to)
{
    for (int length = 1, code = 0; length <= FDL_QUICK_CODE_BITS; length++, code *= 2) {
        for (; code < huffman->limits[length]; code++)
            for (int i = 0; i < 1 << (FDL_QUICK_CODE_BITS - length); i++)
                *to++ = (uint16_t)(length << 8 | huffman->symbols[code + huffman->offsets[length]]);
    }
}

void fdl_coded_write(const fdl_seek_plan *plan, fdl_orientation orientation, const uint8_t *file,
                     fdl_jpeg_job *job)
{
    const fdl_rect mcus = plan->mcus, region = plan->region;
    *job = (fdl_jpeg_job){
        .spacing = plan->spacing,
        .first = plan->first,
        .count = plan->count,
        .mcu_x = mcus.x,
        .mcu_y = mcus.y,
        .mcu_width = mcus.width,
        .mcu_height = mcus.height,
        .x = region.x,
        .y = region.y,
        .width = region.width,
        .height = region.height,
        .transpose = orientation.transpose,
        .mirror = orientation.mirror,
        .upend = orientation.upend,
        .frame = *plan->frame,
    };
    for (int i = 0; i < 4; i++)
        make_quick(&job->frame.tables[i], job->quick[i]);

    uint64_t *point = (uint64_t *)(job + 1);
    uint8_t *stream = (uint8_t *)job + fdl_coded_stream_start(job);
    for (size_t row = 0, used = 0; row < (size_t)mcus.height; row++) {
        const size_t start = (size_t)fdl_seek_byte(fdl_seek_point(plan, (int)row, 0));
        for (int segment = 0; segment <= plan->count; segment++)
            *point++ = fdl_seek_point(plan, (int)row, segment) + (file ? 8 * (used - start) : 0);
        if (file)
            memcpy(stream + used, file + start, row_size(plan, (int)row));
        used += row_step(plan, (int)row);
    }
}
