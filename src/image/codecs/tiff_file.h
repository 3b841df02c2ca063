/* libtiff on a file in memory, with its messages kept instead of printed.
 *
 * libtiff takes its memory from malloc(), so whoever opens a file closes it before returning. */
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
    bool cut_off;        /* something was looked for past the end */
    char complaint[200]; /* the first, or empty */
} fdl_tiff_file;

/* Loads libtiff if need be, and opens the first page. On success, `file` must not move until
 * TIFFClose(file->tiff). */
fdl_status fdl_tiff_open(fdl_tiff_file *file, fdl_bytes bytes, fdl_error *error);

/* Judges a call to libtiff. Some decoders complain, make up pixels and then claim success. */
fdl_status fdl_tiff_check(const fdl_tiff_file *file, bool succeeded, fdl_error *error);

/* Whether the open page is the first of a stack. Thumbnails, the smaller levels of a pyramid and
 * transparency masks are not pages. Afterwards the file can only be closed. */
fdl_status fdl_tiff_find_more_pages(fdl_tiff_file *file, bool *found, fdl_error *error);

#endif
