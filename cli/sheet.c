#include "sheet.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "core/library.h"

#if !FDL_WITH_SHOW
fdl_status load_drawing_library(fdl_error *error)
{
    return fdl_fail_disabled("show", "drawing images", error);
}

const char *write_sheet(const char *path, const picture *pictures, int count)
{
    g_assert_not_reached();
}
#else
#include <cairo.h>

/* clang-format off */
#define LIBCAIRO_FUNCTIONS(F) \
    F(cairo_clip) F(cairo_create) F(cairo_destroy) F(cairo_get_source) \
    F(cairo_image_surface_create) F(cairo_image_surface_get_data) \
    F(cairo_image_surface_get_height) F(cairo_image_surface_get_stride) \
    F(cairo_image_surface_get_width) F(cairo_move_to) F(cairo_paint) F(cairo_pattern_set_filter) \
    F(cairo_rectangle) F(cairo_restore) F(cairo_save) F(cairo_scale) F(cairo_select_font_face) \
    F(cairo_set_font_size) F(cairo_set_source_rgb) F(cairo_set_source_surface) F(cairo_show_text) \
    F(cairo_status) F(cairo_status_to_string) F(cairo_surface_destroy) \
    F(cairo_surface_mark_dirty) F(cairo_surface_write_to_png) \
    F(cairo_surface_write_to_png_stream) F(cairo_translate)
/* clang-format on */
FDL_LIBRARY(libcairo, FDL_LIBCAIRO_FILE, LIBCAIRO_FUNCTIONS);

fdl_status load_drawing_library(fdl_error *error)
{
    return FDL_LOAD(libcairo, "drawing images", error);
}

enum {
    MIN_CELL = 112,
    MAX_CELL = 256,
    MAX_SURFACE = 2048, /* larger images are subsampled to this size before scaling */
    CAPTION_HEIGHT = 20,
    MARGIN = 6,
};

/* The values that are drawn as black and as white, for red, green and blue. */
typedef struct levels {
    double black[3], white[3];
} levels;

static double value_at(const picture *image, int64_t x, int64_t y, int colour)
{
    const int64_t channel = image->channels >= 3 ? colour : 0;
    return fdl_tensor_number(image->tensor, image->first + x * image->x_step + y * image->y_step +
                                                channel * image->channel_step);
}

/* The least and greatest finite values of each channel, over the whole sheet. */
static levels measure_levels(const picture *pictures, int count)
{
    levels range = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    for (const picture *image = pictures; image < pictures + count; image++) {
        for (int64_t i = 0; i < image->width * image->height * 3; i++) {
            const int colour = (int)(i % 3);
            const double value =
                value_at(image, i / 3 % image->width, i / 3 / image->width, colour);
            if (!isfinite(value))
                continue;
            range.black[colour] = fmin(range.black[colour], value);
            range.white[colour] = fmax(range.white[colour], value);
        }
    }
    return range;
}

/* Only for uint8 does the dtype say which value is white. For other dtypes the range is measured.
 * All channels share one range, which keeps the hues. But if there are negative values, each
 * channel probably had its own mean subtracted, and each gets its own range. */
static levels find_levels(const picture *pictures, int count)
{
    if (pictures[0].tensor->dtype == FDL_UINT8)
        return (levels){{0, 0, 0}, {UINT8_MAX, UINT8_MAX, UINT8_MAX}};
    levels range = measure_levels(pictures, count);
    double black = fmin(fmin(range.black[0], range.black[1]), range.black[2]);
    double white = fmax(fmax(range.white[0], range.white[1]), range.white[2]);
    if (black >= white) { /* if all values are equal, they are white when above zero */
        black = 0;
        white = white > 0 ? white : 1;
    }
    for (int colour = 0; colour < 3; colour++) {
        if (black >= 0 || range.black[colour] >= range.white[colour]) {
            range.black[colour] = black;
            range.white[colour] = white;
        }
    }
    return range;
}

static cairo_surface_t *render(const picture *image, const levels *range)
{
    const int64_t subsampling = (MAX(image->width, image->height) - 1) / MAX_SURFACE + 1;
    const int width = (int)((image->width - 1) / subsampling + 1);
    const int height = (int)((image->height - 1) / subsampling + 1);
    cairo_surface_t *surface =
        libcairo.cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height);
    unsigned char *row = libcairo.cairo_image_surface_get_data(surface);
    for (int y = 0; row && y < height;
         y++, row += libcairo.cairo_image_surface_get_stride(surface)) {
        for (int x = 0; x < width; x++) {
            uint32_t pixel = 0;
            for (int colour = 0; colour < 3; colour++) {
                const double level = (value_at(image, x * subsampling, y * subsampling, colour) -
                                      range->black[colour]) /
                                     (range->white[colour] - range->black[colour]);
                pixel = pixel << 8 | (uint32_t)lrint(255 * fmin(fmax(level, 0), 1));
            }
            ((uint32_t *)row)[x] = pixel;
        }
    }
    libcairo.cairo_surface_mark_dirty(surface);
    return surface;
}

static void draw_cell(cairo_t *canvas, const picture *image, const levels *range, int cell)
{
    libcairo.cairo_rectangle(canvas, 0, 0, cell, cell + CAPTION_HEIGHT);
    libcairo.cairo_clip(canvas);
    g_autofree char *caption = g_utf8_make_valid(image->caption, -1);
    libcairo.cairo_set_source_rgb(canvas, 0.1, 0.1, 0.1);
    libcairo.cairo_move_to(canvas, 0, cell + CAPTION_HEIGHT - MARGIN);
    libcairo.cairo_show_text(canvas, caption);

    cairo_surface_t *surface = render(image, range);
    const int width = libcairo.cairo_image_surface_get_width(surface);
    const int height = libcairo.cairo_image_surface_get_height(surface);
    const double scale = (double)cell / MAX(MAX(width, height), 1);
    libcairo.cairo_scale(canvas, scale, scale);
    libcairo.cairo_set_source_surface(canvas, surface, 0, cell / scale - height);
    libcairo.cairo_pattern_set_filter(libcairo.cairo_get_source(canvas),
                                      scale >= 1 ? CAIRO_FILTER_NEAREST : CAIRO_FILTER_GOOD);
    libcairo.cairo_paint(canvas);
    libcairo.cairo_surface_destroy(surface);
}

static cairo_status_t append(void *png, const unsigned char *bytes, unsigned size)
{
    g_byte_array_append(png, bytes, size);
    return CAIRO_STATUS_SUCCESS;
}

/* A regular file is replaced atomically. A symbolic link is followed and stays a link. A pipe is
 * written to directly. */
static const char *save(cairo_surface_t *sheet, const char *path)
{
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return libcairo.cairo_surface_write_to_png(sheet, path) == CAIRO_STATUS_SUCCESS
                   ? NULL
                   : strerror(errno);
    g_autoptr(GByteArray) png = g_byte_array_new();
    const cairo_status_t status = libcairo.cairo_surface_write_to_png_stream(sheet, append, png);
    if (status != CAIRO_STATUS_SUCCESS)
        return libcairo.cairo_status_to_string(status);
    char resolved[PATH_MAX];
    g_autoptr(GError) error = NULL;
    if (g_file_set_contents(realpath(path, resolved) ? resolved : path, (const char *)png->data,
                            png->len, &error))
        return NULL;
    return g_intern_string(error->message);
}

const char *write_sheet(const char *path, const picture *pictures, int count)
{
    int64_t max_side = 1;
    for (int i = 0; i < count; i++)
        max_side = MAX(max_side, MAX(pictures[i].width, pictures[i].height));
    const int cell = (int)MIN(max_side * ((MIN_CELL - 1) / max_side + 1), MAX_CELL);
    const int across = (int)ceil(sqrt(count)), down = (count + across - 1) / across;
    const int step_x = cell + MARGIN, step_y = step_x + CAPTION_HEIGHT;

    cairo_surface_t *sheet = libcairo.cairo_image_surface_create(
        CAIRO_FORMAT_RGB24, across * step_x + MARGIN, down * step_y + MARGIN);
    cairo_t *canvas = libcairo.cairo_create(sheet);
    libcairo.cairo_set_source_rgb(canvas, 1, 1, 1);
    libcairo.cairo_paint(canvas);
    libcairo.cairo_select_font_face(canvas, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                                    CAIRO_FONT_WEIGHT_NORMAL);
    libcairo.cairo_set_font_size(canvas, 12);
    const levels range = find_levels(pictures, count);
    for (int i = 0; i < count; i++) {
        const int x = MARGIN + i % across * step_x, y = MARGIN + i / across * step_y;
        libcairo.cairo_save(canvas);
        libcairo.cairo_translate(canvas, x, y);
        draw_cell(canvas, &pictures[i], &range, cell);
        libcairo.cairo_restore(canvas);
    }
    const cairo_status_t status = libcairo.cairo_status(canvas);
    const char *problem = status == CAIRO_STATUS_SUCCESS ? save(sheet, path)
                                                         : libcairo.cairo_status_to_string(status);
    libcairo.cairo_destroy(canvas);
    libcairo.cairo_surface_destroy(sheet);
    return problem;
}
#endif
