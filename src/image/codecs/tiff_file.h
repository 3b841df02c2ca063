/* Opens a file in memory with libtiff, and records libtiff's messages so that it does not print
 * them.
 *
 * libtiff allocates with malloc(), so a function that opens a file closes it before it returns. */
#ifndef FDL_IMAGE_CODECS_TIFF_FILE_H
#define FDL_IMAGE_CODECS_TIFF_FILE_H

#include <feedline/status.h>
#include <tiffio.h>

#include "core/library.h"
#include "image/codecs/bytes.h"

/* clang-format off */
#define FDL_LIBTIFF_FUNCTIONS(F) \
    F(TIFFClientOpenExt) F(TIFFClose) F(TIFFComputeStrip) F(TIFFComputeTile) F(TIFFFindCODEC) \
    F(TIFFGetField) F(TIFFGetStrileByteCount) F(TIFFGetStrileOffset) F(TIFFIsTiled) \
    F(TIFFLastDirectory) F(TIFFNumberOfStrips) F(TIFFNumberOfTiles) F(TIFFOpenOptionsAlloc) \
    F(TIFFOpenOptionsFree) F(TIFFOpenOptionsSetErrorHandlerExtR) \
    F(TIFFOpenOptionsSetMaxSingleMemAlloc) F(TIFFOpenOptionsSetWarningHandlerExtR) \
    F(TIFFReadDirectory) F(TIFFReadEncodedStrip) F(TIFFReadEncodedTile) \
    F(TIFFReadRGBAImageOriented) F(TIFFSetField)
/* clang-format on */
FDL_LIBRARY(fdl_libtiff, FDL_LIBTIFF_FILE, FDL_LIBTIFF_FUNCTIONS);

typedef struct fdl_tiff_file {
    TIFF *tiff;
    fdl_bytes bytes;
    uint64_t position;
    bool cut_off;      /* libtiff tried to read past the end */
    char message[200]; /* libtiff's first error, or empty */
} fdl_tiff_file;

/* Loads libtiff if need be, and opens the first page. On success, `file` must not move until
 * TIFFClose(file->tiff). */
fdl_status fdl_tiff_open(fdl_tiff_file *file, fdl_bytes bytes, fdl_error *error);

/* Turns the result of a call to libtiff into a status. Some of libtiff's decoders report an error,
 * make up pixels and then claim success, so any message counts as a failure. */
fdl_status fdl_tiff_check(const fdl_tiff_file *file, bool succeeded, fdl_error *error);

/* Whether the open page is the first of a stack. Thumbnails, the smaller levels of a pyramid and
 * transparency masks are not pages. Afterwards the file can only be closed. */
fdl_status fdl_tiff_find_more_pages(fdl_tiff_file *file, bool *found, fdl_error *error);

#endif
