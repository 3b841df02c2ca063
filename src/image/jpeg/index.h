/* A seek index: where a JPEG's scan stands at every few MCUs of each row. From one such point to
 * the next is a segment, which can be decoded by itself. docs/seek.md has the format. */
#ifndef FDL_IMAGE_JPEG_INDEX_H
#define FDL_IMAGE_JPEG_INDEX_H

#include <feedline/status.h>
#include <stdbool.h>

#include "core/arena.h"
#include "image/codecs/bytes.h"
#include "image/jpeg/frame.h"
#include "image/view.h"

#define FDL_SEEK_MISMATCH "the JPEG does not agree with its seek index"

/* Decodes all of the scan's codes. The index lies in `scratch`, and has at most `most_bytes`. It is
 * empty if that is too few, or if the scan has anything at all about which decoders might differ.
 */
fdl_status fdl_seek_index_build(const fdl_jpeg_frame *frame, fdl_bytes file, size_t most_bytes,
                                fdl_arena *scratch, fdl_bytes *index, fdl_error *error);

/* How much of a file is enough to read its header: up to the first byte of its scan that is not
 * zero, since zeros at the end count as missing. All of it, if the index points to no scan. */
size_t fdl_seek_header_size(fdl_bytes file, fdl_bytes index);

/* The segments that a region's pixels depend on. */
typedef struct fdl_seek_plan {
    const fdl_jpeg_frame *frame;
    fdl_rect region;
    fdl_rect mcus;
    int spacing;    /* MCUs in a segment, but for the last of a row */
    int first;      /* of each row */
    int count;      /* in each row */
    size_t largest; /* of their sizes in the file */
    const uint8_t *points;
    int row_points;
} fdl_seek_plan;

/* It trusts nothing of the index, and checks that it begins where the scan does, and that those
 * segments lie in order within the file. */
fdl_status fdl_seek_plan_make(fdl_seek_plan *plan, const fdl_jpeg_frame *frame, fdl_bytes index,
                              size_t file_size, fdl_rect region, fdl_error *error);

/* Both count from the plan's first, and `segment` may be `count`, for where the last one ends. */
static inline uint64_t fdl_seek_point(const fdl_seek_plan *plan, int row, int segment)
{
    const size_t number = (size_t)(plan->mcus.y + row) * plan->row_points + plan->first + segment;
    uint64_t point = 0;
    memcpy(&point, plan->points + number * sizeof point, sizeof point);
    return point;
}

#endif
