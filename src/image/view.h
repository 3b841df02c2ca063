/* Looking at part of an image without copying it. */
#ifndef FDL_IMAGE_VIEW_H
#define FDL_IMAGE_VIEW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct fdl_rect {
    int x, y, width, height;
} fdl_rect;

typedef struct fdl_size {
    int width, height;
} fdl_size;

static inline fdl_rect fdl_whole(fdl_size size)
{
    return (fdl_rect){0, 0, size.width, size.height};
}

/* Where a span of `length` pixels that begins at `x` begins once its row is mirrored, or else `x`.
 * It has no branch, since one on a random flip would often be mispredicted. */
static inline int fdl_mirror_if(bool mirrored, int x, int length, int row_width)
{
    return x + mirrored * (row_width - 2 * x - length);
}

#define FDL_MADE_ROWS 16

/* Makes an image's rows as they are read, so that they never leave the CPU's first-level cache. `y`
 * must not decrease from call to call. A row lasts until its `slot`, which is less than
 * FDL_MADE_ROWS, is used again. */
typedef struct fdl_row_maker {
    const uint8_t *(*make)(struct fdl_row_maker *self, int y, int slot);
} fdl_row_maker;

/* Rows of interleaved channels. A view owns nothing. */
typedef struct fdl_view {
    uint8_t *pixels;  /* the lowest address of the top row */
    ptrdiff_t stride; /* bytes from one row to the next */
    int width, height, channels;
    int depth;     /* bytes for one channel of one pixel */
    bool mirrored; /* the picture's left edge is at the end of each row */
    /* If set, the rows are not stored, and only fdl_view_read_row() can give them. Only functions
     * that say so accept such a view. */
    fdl_row_maker *maker;
} fdl_view;

static inline size_t fdl_view_row_size(const fdl_view *view)
{
    return (size_t)view->width * (size_t)view->channels * (size_t)view->depth;
}

/* Makes the view one of this size, with no gaps and not mirrored. The caller gives it pixels. */
static inline void fdl_view_set_size(fdl_view *view, fdl_size size)
{
    view->width = size.width;
    view->height = size.height;
    view->mirrored = false;
    view->maker = NULL;
    view->stride = (ptrdiff_t)fdl_view_row_size(view);
}

static inline uint8_t *fdl_view_row(const fdl_view *view, int y)
{
    return view->pixels + y * view->stride;
}

/* Gives a row for reading, also from a view that has a row maker. */
static inline const uint8_t *fdl_view_read_row(const fdl_view *view, int y, int slot)
{
    return view->maker ? view->maker->make(view->maker, y, slot) : fdl_view_row(view, y);
}

/* `rect` lies inside the picture, and counts from the picture's left also when mirrored. */
static inline fdl_view fdl_view_crop(fdl_view view, fdl_rect rect)
{
    const int x = fdl_mirror_if(view.mirrored, rect.x, rect.width, view.width);
    view.pixels = fdl_view_row(&view, rect.y) + (ptrdiff_t)x * view.channels * view.depth;
    view.width = rect.width;
    view.height = rect.height;
    return view;
}

#endif
