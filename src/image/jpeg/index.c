#include "image/jpeg/index.h"

#include "core/base.h"
#include "core/error.h"

enum {
    MIN_BLOCKS = 12, /* in a segment; starting a segment costs as much as a few blocks */
};

/* The last bytes of a scan header, if the scan has every bit of all coefficients. */
#define END_OF_HEADER "\0\x3f\0"

size_t fdl_seek_index_size(const fdl_jpeg_frame *frame, int spacing)
{
    const size_t segments = (size_t)frame->mcu_rows * FDL_DIVIDE_UP(frame->mcu_columns, spacing);
    return FDL_SEEK_SPACING_SIZE + (segments + 1) * sizeof(uint64_t);
}

int fdl_seek_spacing(const fdl_jpeg_frame *frame, size_t max_bytes)
{
    if (fdl_seek_index_size(frame, frame->mcu_columns) > max_bytes)
        return 0;
    int spacing = MIN_BLOCKS / frame->mcu_blocks;
    while (fdl_seek_index_size(frame, spacing) > max_bytes)
        spacing++;
    return spacing;
}

/* Returns 0 if the index has no seek point. */
static uint64_t first_point(fdl_bytes index)
{
    uint64_t point = 0;
    if (index.size >= FDL_SEEK_SPACING_SIZE + sizeof point)
        memcpy(&point, index.data + FDL_SEEK_SPACING_SIZE, sizeof point);
    return point;
}

size_t fdl_seek_header_size(fdl_bytes file, fdl_bytes index)
{
    size_t size = (size_t)fdl_seek_byte(first_point(index));
    const size_t ending = sizeof END_OF_HEADER - 1;
    if (size < ending || !FDL_BYTES_HAVE(file, size - ending, END_OF_HEADER))
        return file.size;
    while (size < file.size && file.data[size] == 0)
        size++;
    return FDL_MIN(size + 1, file.size);
}

/* If chroma is upsampled, a pixel depends on its neighbour, which may be in the next MCU. */
static void find_mcus(int start, int length, int side, int blocks, int *first, int *count)
{
    const int margin = blocks - 1, last = FDL_MIN(start + length + margin, side) - 1;
    *first = FDL_MAX(start - margin, 0) / (8 * blocks);
    *count = last / (8 * blocks) - *first + 1;
}

fdl_rect fdl_seek_mcus(const fdl_jpeg_frame *frame, fdl_rect region)
{
    fdl_rect mcus;
    find_mcus(region.x, region.width, frame->width, frame->across, &mcus.x, &mcus.width);
    find_mcus(region.y, region.height, frame->height, frame->down, &mcus.y, &mcus.height);
    return mcus;
}

fdl_status fdl_seek_plan_make(fdl_seek_plan *plan, const fdl_jpeg_frame *frame, fdl_bytes index,
                              size_t file_size, fdl_rect region, fdl_error *error)
{
    uint16_t spacing = 0;
    if (index.size >= FDL_SEEK_SPACING_SIZE)
        memcpy(&spacing, index.data, sizeof spacing);
    if (spacing == 0 || index.size != fdl_seek_index_size(frame, spacing) ||
        first_point(index) != 8 * (uint64_t)frame->scan_start) {
        fdl_fail(error, FDL_ERROR_DATA, FDL_SEEK_MISMATCH);
        return FDL_ERROR_DATA;
    }
    *plan = (fdl_seek_plan){frame, region, .spacing = spacing,
                            .points = index.data + FDL_SEEK_SPACING_SIZE,
                            .row_points = FDL_DIVIDE_UP(frame->mcu_columns, spacing)};
    plan->mcus = fdl_seek_mcus(frame, region);
    const fdl_rect *mcus = &plan->mcus;
    plan->first = mcus->x / spacing;
    plan->count = FDL_DIVIDE_UP(mcus->x + mcus->width, spacing) - plan->first;

    bool valid = true;
    uint64_t before = 8 * (uint64_t)frame->scan_start;
    for (int row = 0; row < mcus->height; row++) {
        for (int segment = 0; segment <= plan->count; segment++) {
            const uint64_t point =
                fdl_seek_point(plan, row, segment) & ((1 << FDL_SEEK_BIT_BITS) - 1);
            valid &= point >= before;
            if (segment > 0)
                plan->max_segment_size = FDL_MAX(
                    plan->max_segment_size, (size_t)(fdl_seek_end(point) - fdl_seek_byte(before)));
            before = point;
        }
    }
    valid &= (size_t)fdl_seek_end(before) <= file_size;
    return valid ? FDL_OK : fdl_fail(error, FDL_ERROR_DATA, FDL_SEEK_MISMATCH);
}
