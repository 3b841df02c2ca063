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
    const fdl_kernels *kernels;
    fdl_taps across, down;
    int strip_rows;
    bool by_windows;
    fdl_windows windows;
    fdl_strip_column *columns, *filtered; /* else a strip, before and after the pass across */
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

/* `length` is that of an output row. */
static bool prepare_across(passes *run, const fdl_view *from, size_t length, fdl_arena *scratch)
{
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

static void filter_strip(const passes *run, const fdl_view *from, int top)
{
    const uint8_t *rows[FDL_STRIP_ROWS];
    for (int i = 0; i < run->strip_rows; i++)
        rows[i] = fdl_view_row(from, FDL_MIN(top + i, from->height - 1));
    if (run->by_windows) {
        run->kernels->filter_windows(&run->windows, rows, ring_row(run, top), run->ring_stride);
        return;
    }
    run->kernels->rows_to_columns(rows, fdl_view_row_size(from), run->columns);
    run->kernels->filter_columns(&run->across, from->channels, run->columns, run->filtered);
    run->kernels->columns_to_rows(run->filtered, run->ring_stride, ring_row(run, top),
                                  run->ring_stride);
}

static bool resize_by_strips(passes *run, const fdl_view *from, const fdl_view *to,
                             fdl_arena *scratch)
{
    if (!prepare_across(run, from, fdl_view_row_size(to), scratch) || !allocate_ring(run, scratch))
        return false;
    int top = 0; /* the first row that is not in the ring yet */
    for (int y = 0; y < to->height; y++) {
        const int first = run->down.starts[y], last = first + run->down.count - 1;
        top = FDL_MAX(top, first & -run->strip_rows);
        for (; top <= last; top += run->strip_rows)
            filter_strip(run, from, top);
        for (int tap = 0; tap < run->down.count; tap++)
            run->tap_rows[tap] = ring_row(run, first + tap);
        run->kernels->filter_rows(&run->down, y, run->tap_rows, fdl_view_row_size(to),
                                  fdl_view_row(to, y));
    }
    return true;
}

fdl_status fdl_resize_run(const fdl_kernels *kernels, const fdl_resize *resize,
                          const fdl_view *from, const fdl_view *to, fdl_arena *scratch,
                          fdl_error *error)
{
    if (resize->from_width == resize->to_width && resize->from_height == resize->to_height) {
        fdl_pixels_copy(kernels, from, to);
        return FDL_OK;
    }
    const fdl_axis across = fdl_resize_across(resize), down = fdl_resize_down(resize);
    const fdl_arithmetic arithmetic = fdl_resize_arithmetic(resize, from->depth);
    passes run = {kernels};
    if (!fdl_taps_compute(&across, arithmetic, scratch, &run.across) ||
        !fdl_taps_compute(&down, arithmetic, scratch, &run.down))
        return fdl_fail_memory(error);
    if (from->mirrored)
        fdl_taps_mirror(&run.across, from->width);

    const bool done = arithmetic == FDL_PRECISE
                          ? fdl_resize_precise(&run.across, &run.down, from, to, scratch)
                          : resize_by_strips(&run, from, to, scratch);
    return done ? FDL_OK : fdl_fail_memory(error);
}
