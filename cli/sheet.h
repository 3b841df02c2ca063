/* Drawing images in a grid, each with a caption. */
#ifndef FEEDLINE_CLI_SHEET_H
#define FEEDLINE_CLI_SHEET_H

#include "cli.h"

/* One image of a tensor. Steps count elements, so either layout can be shown. */
typedef struct picture {
    const fdl_tensor *tensor;
    int64_t first;
    int64_t width, height, channels;
    int64_t x_step, y_step, channel_step;
    char *caption;
} picture;

/* This must succeed before write_sheet() is called. */
fdl_status load_drawing_library(fdl_error *error);

/* Writes a PNG. Returns NULL, or what went wrong. */
const char *write_sheet(const char *path, const picture *pictures, int count);

#endif
