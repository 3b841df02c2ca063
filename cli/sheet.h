/* Draws images in a grid, each with a caption. */
#ifndef FEEDLINE_CLI_SHEET_H
#define FEEDLINE_CLI_SHEET_H

#include "cli.h"

/* One image in a tensor. The steps are in elements, so they can describe both the HWC and the CHW
 * layout. */
typedef struct picture {
    const fdl_tensor *tensor;
    int64_t first;
    int64_t width, height, channels;
    int64_t x_step, y_step, channel_step;
    char *caption;
} picture;

/* This must succeed before write_sheet() is called. */
fdl_status load_drawing_library(fdl_error *error);

/* Writes a PNG. Returns NULL on success, or else a description of the failure. */
const char *write_sheet(const char *path, const picture *pictures, int count);

#endif
