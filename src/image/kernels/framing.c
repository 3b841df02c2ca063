#include "image/kernels/framing.h"

#include <string.h>

#include "core/base.h"

static inline void pick(const uint8_t *from, const int32_t *places, size_t count, size_t size,
                        const uint8_t *fill, uint8_t *to)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, places[i] < 0 ? fill : from + (size_t)places[i] * size, size);
}

void fdl_pick_pixels(const uint8_t *from, const int32_t *places, int count, size_t pixel_size,
                     const uint8_t *fill, uint8_t *to)
{
    /* A constant size turns each copy into a move or two. */
    switch (pixel_size) {
    case 1:
        pick(from, places, (size_t)count, 1, fill, to);
        break;
    case 2:
        pick(from, places, (size_t)count, 2, fill, to);
        break;
    case 3:
        pick(from, places, (size_t)count, 3, fill, to);
        break;
    default:
        pick(from, places, (size_t)count, pixel_size, fill, to);
    }
}

/* The input under the centre of an output. */
static int nearest(int output, int outputs, int inputs)
{
    return inputs == outputs ? output : (int)((2 * (int64_t)output + 1) * inputs / outputs / 2);
}

typedef struct span {
    int first, end;
} span;

/* The longest run of places that are neighbours in the input too, such as the picture inside a
 * border. */
static span longest_run(const int32_t *places, int count)
{
    span longest = {0, 0};
    for (int x = 0, first = 0; x < count; x++) {
        if (x > first && places[x] != places[x - 1] + 1)
            first = x;
        if (places[x] < 0)
            first = x + 1;
        if (x + 1 - first > longest.end - longest.first)
            longest = (span){first, x + 1};
    }
    return longest;
}

static void pick_row(const uint8_t *from, const int32_t *places, int count, span run, size_t size,
                     const uint8_t *fill, uint8_t *to)
{
    fdl_pick_pixels(from, places, run.first, size, fill, to);
    if (run.end > run.first)
        memcpy(to + (size_t)run.first * size, from + (size_t)places[run.first] * size,
               (size_t)(run.end - run.first) * size);
    fdl_pick_pixels(from, places + run.end, count - run.end, size, fill,
                    to + (size_t)run.end * size);
}

bool fdl_frame(const fdl_framing *framing, const fdl_view *from, const uint8_t *fill,
               const fdl_view *to, fdl_arena *scratch)
{
    const fdl_rect shown = framing->shown;
    int32_t *columns = fdl_arena_alloc(scratch, (size_t)to->width * sizeof *columns);
    if (!columns)
        return false;
    for (int x = 0; x < to->width; x++) {
        const int place =
            nearest(fdl_mirror_if(framing->mirrored, x, 1, to->width), to->width, shown.width);
        const int column = fdl_border_fold(framing->border, shown.x + place, from->width);
        columns[x] = fdl_mirror_if(from->mirrored && column >= 0, column, 1, from->width);
    }

    const size_t size = (size_t)from->channels * (size_t)from->depth;
    const span run = longest_run(columns, to->width);
    for (int y = 0, previous = 0; y < to->height; y++) {
        const int place = shown.y + nearest(y, to->height, shown.height);
        const int row = fdl_border_fold(framing->border, place, from->height);
        uint8_t *target = fdl_view_row(to, y);
        if (y > 0 && row == previous)
            memcpy(target, target - to->stride, fdl_view_row_size(to));
        else if (row >= 0)
            pick_row(fdl_view_row(from, row), columns, to->width, run, size, fill, target);
        else
            fdl_repeat_pixel(fill, size, (size_t)to->width, target);
        previous = row;
    }
    return true;
}

void fdl_repeat_pixel(const uint8_t *pixel, size_t pixel_size, size_t count, uint8_t *to)
{
    const size_t size = pixel_size * count;
    memcpy(to, pixel, FDL_MIN(pixel_size, size));
    for (size_t done = pixel_size; done < size; done *= 2)
        memcpy(to + done, to, FDL_MIN(done, size - done));
}
