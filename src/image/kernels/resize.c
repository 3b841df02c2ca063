/* Two passes, always in this order: across, a strip of rows at a time, and then down. The rows
 * between the passes live in a ring that is just tall enough for one output row's taps, so they
 * stay in the CPU's cache. */
#include "image/kernels/resize.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "image/kernels/pixels.h"
#include "image/kernels/resize_precise.h"
#include "image/kernels/windows.h"

typedef struct passes {
    fdl_row_maker maker;
    const fdl_kernels *kernels;
    fdl_view from;
    fdl_view to; /* the whole result, or the row maker's slots */
    int top;     /* the first input row that is not in the ring yet */
    fdl_taps across, down;
    int strip_rows;
    bool by_windows;
    fdl_windows windows;
    fdl_strip_column *columns, *filtered; /* without windows: a strip, before and after */
    int16_t *ring;
    size_t ring_stride, ring_rows; /* the number of rows is a power of two */
    const int16_t **tap_rows;      /* the ring's rows that one output row is made from */
} passes;

fdl_rect fdl_resize_source(const fdl_resize *resize)
{
    const fdl_axis across = fdl_resize_across(resize), down = fdl_resize_down(resize);
    const fdl_axis_span columns = fdl_axis_source(&across), rows = fdl_axis_source(&down);
    return (fdl_rect){columns.first, rows.first, columns.count, rows.count};
}

static bool prepare_across(passes *run, fdl_arena *scratch)
{
    const fdl_view *from = &run->from;
    const size_t length = fdl_view_row_size(&run->to);
    run->by_windows =
        run->kernels->filter_windows && fdl_windows_choose(&run->windows, &run->across, from);
    if (run->by_windows) {
        run->strip_rows = FDL_WINDOW_ROWS;
        run->ring_stride = FDL_ROUND_UP(length, FDL_WINDOW_SLACK) + FDL_WINDOW_SLACK;
        return fdl_windows_fill(&run->windows, &run->across, scratch);
    }
    run->strip_rows = FDL_STRIP_ROWS;
    run->ring_stride = FDL_ROUND_UP(length, FDL_STRIP_ROWS);
    run->columns = fdl_arena_alloc(scratch, fdl_view_row_size(from) * sizeof *run->columns);
    run->filtered = fdl_arena_alloc(scratch, run->ring_stride * sizeof *run->filtered);
    if (!run->columns || !run->filtered)
        return false;
    memset(run->filtered + length, 0, (run->ring_stride - length) * sizeof *run->filtered);
    return true;
}

static bool allocate_ring(passes *run, fdl_arena *scratch)
{
    const size_t tap_count = (size_t)run->down.count;
    run->ring_rows = (size_t)run->strip_rows;
    while (run->ring_rows < tap_count + (size_t)run->strip_rows - 1)
        run->ring_rows *= 2;
    run->ring = fdl_arena_alloc(scratch, run->ring_rows * run->ring_stride * sizeof *run->ring);
    run->tap_rows = fdl_arena_alloc(scratch, tap_count * sizeof *run->tap_rows);
    return run->ring && run->tap_rows;
}

static int16_t *ring_row(const passes *run, int y)
{
    return run->ring + ((size_t)y & (run->ring_rows - 1)) * run->ring_stride;
}

static void filter_strip(const passes *run, int top)
{
    const fdl_view *from = &run->from;
    const uint8_t *rows[FDL_STRIP_ROWS];
    for (int i = 0; i < run->strip_rows; i++)
        rows[i] = fdl_view_read_row(from, FDL_MIN(top + i, from->height - 1), i);
    if (run->by_windows) {
        run->kernels->filter_windows(&run->windows, rows, ring_row(run, top), run->ring_stride);
        return;
    }
    run->kernels->rows_to_columns(rows, fdl_view_row_size(from), run->columns);
    run->kernels->filter_columns(&run->across, from->channels, run->columns, run->filtered);
    run->kernels->columns_to_rows(run->filtered, run->ring_stride, ring_row(run, top),
                                  run->ring_stride);
}

static inline const uint8_t *make_row(fdl_row_maker *maker, int y, int slot)
{
    passes *run = (passes *)maker;
    const int first = run->down.starts[y], last = first + run->down.count - 1;
    run->top = FDL_MAX(run->top, first & -run->strip_rows);
    for (; run->top <= last; run->top += run->strip_rows)
        filter_strip(run, run->top);
    for (int tap = 0; tap < run->down.count; tap++)
        run->tap_rows[tap] = ring_row(run, first + tap);
    uint8_t *row = fdl_view_row(&run->to, slot);
    run->kernels->filter_rows(&run->down, y, run->tap_rows, fdl_view_row_size(&run->to), row);
    return row;
}

/* `run` has its kernels and its views. */
static bool prepare(passes *run, const fdl_resize *resize, fdl_arena *scratch)
{
    const fdl_axis across = fdl_resize_across(resize), down = fdl_resize_down(resize);
    const fdl_arithmetic arithmetic = fdl_resize_arithmetic(resize, run->from.depth);
    if (!fdl_taps_compute(&across, arithmetic, scratch, &run->across))
        return false;
    /* Small images are mostly square, and their taps cost as much as their filtering. */
    if (!run->from.mirrored && memcmp(&across, &down, sizeof down) == 0)
        run->down = run->across;
    else if (!fdl_taps_compute(&down, arithmetic, scratch, &run->down))
        return false;
    if (run->from.mirrored)
        fdl_taps_mirror(&run->across, run->from.width);
    return arithmetic == FDL_PRECISE ||
           (prepare_across(run, scratch) && allocate_ring(run, scratch));
}

static bool keeps_size(const fdl_resize *resize)
{
    return resize->from_width == resize->to_width && resize->from_height == resize->to_height;
}

fdl_status fdl_resize_run(const fdl_kernels *kernels, const fdl_resize *resize,
                          const fdl_view *from, const fdl_view *to, fdl_arena *scratch,
                          fdl_error *error)
{
    if (keeps_size(resize)) {
        fdl_pixels_copy(kernels, from, to);
        return FDL_OK;
    }
    passes run = {.kernels = kernels, .from = *from, .to = *to};
    if (!prepare(&run, resize, scratch))
        return fdl_fail_memory(error);
    if (run.across.arithmetic == FDL_PRECISE)
        return fdl_resize_precise(&run.across, &run.down, from, to, scratch)
                   ? FDL_OK
                   : fdl_fail_memory(error);
    for (int y = 0; y < to->height; y++)
        make_row(&run.maker, y, y);
    return FDL_OK;
}

bool fdl_resize_goes_by_rows(const fdl_resize *resize, int depth)
{
    return !keeps_size(resize) && fdl_resize_arithmetic(resize, depth) != FDL_PRECISE;
}

bool fdl_resize_defer(const fdl_kernels *kernels, const fdl_resize *resize, fdl_view *view,
                      fdl_arena *scratch)
{
    passes *run = fdl_arena_alloc(scratch, sizeof *run);
    if (!run)
        return false;
    *run = (passes){{make_row}, kernels, *view};
    fdl_view_set_size(view, (fdl_size){resize->region.width, resize->region.height});
    view->pixels = fdl_arena_alloc(scratch, FDL_MADE_ROWS * (size_t)view->stride);
    run->to = *view;
    view->maker = &run->maker;
    return view->pixels && prepare(run, resize, scratch);
}
