/* Gives a new JPEG optimal Huffman tables. The bytes are those of libjpeg's `optimize_coding`,
 * which is slow: it stores all coefficients, and counts their symbols without vector code.
 *
 * Here libjpeg codes the picture in one pass, with tables that are made to be easy to read. Each
 * code is so long that, with its coefficient's bits, it takes exactly 16 bits. Such a pair is a
 * token. The tokens are then counted, and replaced with the best codes. */
#ifndef FDL_IMAGE_CODECS_JPEG_TOKENS_H
#define FDL_IMAGE_CODECS_JPEG_TOKENS_H

#include "image/codecs/jpeg_writer.h"

/* Takes the place of jpeg_start_compress(), for a baseline file without restart markers. */
void fdl_jpeg_start_tokens(j_compress_ptr info);

/* Overwrites the file that libjpeg then wrote, and replaces `*file` with the finished one, in
 * `scratch`. Returns false when out of memory. */
bool fdl_jpeg_recode_tokens(fdl_bytes *file, fdl_arena *scratch);

#endif
