/* Looking at part of an image without copying it. */
#ifndef FDL_IMAGE_VIEW_H
#define FDL_IMAGE_VIEW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct fdl_rect {
    int x, y, width, height;
} fdl_rect;

/* Rows of interleaved channels. A view owns nothing. */
typedef struct fdl_view {
    uint8_t *pixels;  /* the lowest address of the top row */
    ptrdiff_t stride; /* bytes from one row to the next */
    int width, height, channels;
    int depth;     /* bytes for one channel of one pixel */
    bool mirrored; /* the picture's left edge is at the end of each row */
} fdl_view;

static inline size_t fdl_view_row_size(const fdl_view *view)
{
    return (size_t)view->width * (size_t)view->channels * (size_t)view->depth;
}

static inline uint8_t *fdl_view_row(const fdl_view *view, int y)
{
    return view->pixels + y * view->stride;
}

/* `rect` lies inside the picture, and counts from the picture's left also when mirrored. */
static inline fdl_view fdl_view_crop(fdl_view view, fdl_rect rect)
{
    const int x = view.mirrored ? view.width - rect.x - rect.width : rect.x;
    view.pixels = fdl_view_row(&view, rect.y) + (ptrdiff_t)x * view.channels * view.depth;
    view.width = rect.width;
    view.height = rect.height;
    return view;
}

#endif
