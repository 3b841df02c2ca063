/* Feeds libjpeg from memory, and knows whether the data ends as it should. */
#ifndef FDL_IMAGE_CODECS_JPEG_SOURCE_H
#define FDL_IMAGE_CODECS_JPEG_SOURCE_H

#include <stdio.h> /* jpeglib.h needs FILE */

#include <jpeglib.h>

#include "image/codecs/bytes.h"

typedef struct fdl_jpeg_source {
    struct jpeg_source_mgr manager;
    /* libjpeg asked for more than there is, and got an end marker. It reads ahead, so this alone
     * does not mean that pixels are missing. */
    bool ran_out;
} fdl_jpeg_source;

/* Returns what to set `src` to. */
struct jpeg_source_mgr *fdl_jpeg_source_start(fdl_jpeg_source *source, fdl_bytes file);

/* Reads a segment whose marker was just read, and gives as much of its content as there is. */
fdl_bytes fdl_jpeg_source_segment(j_decompress_ptr info);

/* What is left of the scan that is being read. */
typedef struct fdl_jpeg_rest {
    size_t size;      /* the unread bytes up to the next marker, or the end of the file */
    bool reaches_end; /* that marker is an end marker of the file's own */
} fdl_jpeg_rest;

fdl_jpeg_rest fdl_jpeg_source_rest(j_decompress_ptr info);

#endif
