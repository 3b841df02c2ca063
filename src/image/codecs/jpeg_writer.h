/* Writes a JPEG into an arena with libjpeg. */
#ifndef FDL_IMAGE_CODECS_JPEG_WRITER_H
#define FDL_IMAGE_CODECS_JPEG_WRITER_H

#include <feedline/status.h>
#include <stdio.h> /* jpeglib.h needs FILE */

#include <jpeglib.h>

#include "core/arena.h"
#include "image/codecs/bytes.h"

/* Sets the parameters, and runs as much of the compression as is wanted. If libjpeg fails, it
 * leaves this function through longjmp(). */
typedef void (*fdl_jpeg_write_fn)(j_compress_ptr info, void *context);

/* `expected_size` is a guess at the file's size, or 0. */
fdl_status fdl_jpeg_write(fdl_jpeg_write_fn write, void *context, size_t expected_size,
                          fdl_arena *scratch, fdl_bytes *file, fdl_error *error);

#endif
