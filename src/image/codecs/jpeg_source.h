/* A libjpeg source manager that reads from memory, and records whether the data ends too early. */
#ifndef FDL_IMAGE_CODECS_JPEG_SOURCE_H
#define FDL_IMAGE_CODECS_JPEG_SOURCE_H

#include <stdio.h> /* jpeglib.h needs FILE */

#include <jpeglib.h>

#include "image/codecs/bytes.h"

typedef struct fdl_jpeg_source {
    struct jpeg_source_mgr manager;
    /* libjpeg asked for more bytes than the file has, and was given an end marker. libjpeg reads
     * beyond what it decodes, so this alone does not mean that pixels are missing. */
    bool ran_out;
} fdl_jpeg_source;

/* Returns the value for libjpeg's `src` member. */
struct jpeg_source_mgr *fdl_jpeg_source_start(fdl_jpeg_source *source, fdl_bytes file);

/* Reads the segment whose marker libjpeg has just read. Returns as much of its content as the file
 * has. */
fdl_bytes fdl_jpeg_source_segment(j_decompress_ptr info);

/* What is left of the scan that is being read. */
typedef struct fdl_jpeg_rest {
    size_t size;      /* the unread bytes up to the next marker, or the end of the file */
    bool reaches_end; /* that marker is an end marker, and is really in the file */
} fdl_jpeg_rest;

fdl_jpeg_rest fdl_jpeg_source_rest(j_decompress_ptr info);

#endif
