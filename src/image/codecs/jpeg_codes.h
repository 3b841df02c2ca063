/* Chooses the Huffman codes for a JPEG's symbols, as annex K.2 of the standard does. */
#ifndef FDL_IMAGE_CODECS_JPEG_CODES_H
#define FDL_IMAGE_CODECS_JPEG_CODES_H

#include <stddef.h>
#include <stdint.h>

#include "image/jpeg/frame.h"

/* A table as a file stores it. */
typedef struct fdl_jpeg_codes {
    uint8_t counts[FDL_MAX_CODE]; /* of the codes of each length, from 1 on */
    uint8_t symbols[256];         /* in the order of their codes */
    size_t symbol_count;
} fdl_jpeg_codes;

/* `uses` says how often each symbol occurs. Ties are broken as in libjpeg. */
void fdl_jpeg_codes_choose(const uint64_t uses[256], fdl_jpeg_codes *codes);

#endif
