/* A seek index stores the decoder's state in a JPEG's scan at every few MCUs of each row. Each
 * stored state is a seek point. The data from one seek point to the next is a segment, which can be
 * decoded independently. docs/seek.md has the format. */
#ifndef FDL_IMAGE_JPEG_INDEX_H
#define FDL_IMAGE_JPEG_INDEX_H

#include <feedline/status.h>
#include <stdbool.h>

#include "core/arena.h"
#include "image/codecs/bytes.h"
#include "image/jpeg/frame.h"
#include "image/view.h"

#define FDL_SEEK_MISMATCH "the JPEG does not agree with its seek index"

enum {
    FDL_SEEK_SPACING_SIZE = sizeof(uint16_t), /* an index begins with its spacing */
};

/* `spacing` is the number of MCUs from one seek point of a row to the next. */
size_t fdl_seek_index_size(const fdl_jpeg_frame *frame, int spacing);

/* The closest useful spacing whose index has at most `max_bytes`, or 0 if there is none. */
int fdl_seek_spacing(const fdl_jpeg_frame *frame, size_t max_bytes);

/* Builds a seek index by decoding all Huffman codes of the scan. The index is allocated in
 * `scratch`. It is empty if the scan has any irregularity that decoders might handle
 * differently. */
fdl_status fdl_seek_index_build(const fdl_jpeg_frame *frame, fdl_bytes file, int spacing,
                                fdl_arena *scratch, fdl_bytes *index, fdl_error *error);

/* Returns how many bytes of the file are enough to read its header. This includes the scan's first
 * non-zero byte, because trailing zeros are treated as missing data. Returns the whole size if the
 * index does not point to a scan. */
size_t fdl_seek_header_size(fdl_bytes file, fdl_bytes index);

/* The MCUs that a region's pixels depend on. */
fdl_rect fdl_seek_mcus(const fdl_jpeg_frame *frame, fdl_rect region);

/* The segments that a region's pixels depend on. */
typedef struct fdl_seek_plan {
    const fdl_jpeg_frame *frame;
    fdl_rect region;
    fdl_rect mcus;
    int spacing;             /* MCUs in each segment, except the last of a row */
    int first;               /* the first segment needed in each row */
    int count;               /* how many segments are needed in each row */
    size_t max_segment_size; /* the largest of their sizes in the file */
    const uint8_t *points;
    int row_points;
} fdl_seek_plan;

/* Does not trust the index. Checks that the index begins where the scan begins, and that the needed
 * segments lie in order within the file. */
fdl_status fdl_seek_plan_make(fdl_seek_plan *plan, const fdl_jpeg_frame *frame, fdl_bytes index,
                              size_t file_size, fdl_rect region, fdl_error *error);

/* Returns the seek point at which a segment starts. `row` and `segment` count from the plan's
 * first. `segment` may equal `count`, which gives the end of the row's last segment. */
static inline uint64_t fdl_seek_point(const fdl_seek_plan *plan, int row, int segment)
{
    const size_t number = (size_t)(plan->mcus.y + row) * plan->row_points + plan->first + segment;
    uint64_t point = 0;
    memcpy(&point, plan->points + number * sizeof point, sizeof point);
    return point;
}

#endif
