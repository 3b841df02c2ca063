/* Codes a baseline JPEG's blocks with optimal Huffman tables. The bytes are those of libjpeg's
 * `optimize_coding`, which is slow: it stores all coefficients, and goes through them twice.
 *
 * Here each block becomes tokens at once. A token is a symbol and its coefficient's bits. When all
 * symbols have been counted, the tokens are replaced with the best codes. */
#ifndef FDL_IMAGE_CODECS_JPEG_TOKENS_H
#define FDL_IMAGE_CODECS_JPEG_TOKENS_H

#include <feedline/status.h>

#include "core/arena.h"
#include "image/codecs/bytes.h"

enum {
    FDL_JPEG_TABLES = 4, /* DC and AC for luma, and then for chroma, as the file has them */
    FDL_MAX_MCU_BLOCKS = 6,
};

/* A block's 64 quantised coefficients go row by row. They must come from 8-bit pixels. */
typedef struct fdl_jpeg_mcu {
    int count;
    int components[FDL_MAX_MCU_BLOCKS];
    const int16_t *blocks[FDL_MAX_MCU_BLOCKS];
} fdl_jpeg_mcu;

/* Starts zeroed, but for `arena`. */
typedef struct fdl_jpeg_tokens {
    fdl_arena *arena;
    struct fdl_token_list *first, *last;
    int predictors[3]; /* each component's latest DC value */
    /* By a symbol's number, which is its value plus 256 times its table. */
    uint64_t counts[FDL_JPEG_TABLES * 256];
} fdl_jpeg_tokens;

/* Adds the scan's next MCU. Returns false when out of memory. */
bool fdl_jpeg_tokens_add(fdl_jpeg_tokens *tokens, const fdl_jpeg_mcu *mcu);

/* `*file` is the start of a file, up to its Huffman tables. It is replaced with the whole file, in
 * the tokens' arena. Returns false when out of memory. */
bool fdl_jpeg_tokens_finish(const fdl_jpeg_tokens *tokens, int components, fdl_bytes *file);

#endif
