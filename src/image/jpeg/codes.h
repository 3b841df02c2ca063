/* Reading a scan on the CPU: its bytes without their stuffing, and tables that turn the next bits
 * into all that a symbol does, with no branch on what kind it is. */
#ifndef FDL_IMAGE_JPEG_CODES_H
#define FDL_IMAGE_JPEG_CODES_H

#include <stdbool.h>

#include "image/codecs/bytes.h"
#include "image/jpeg/frame.h"

enum {
    FDL_CODE_BITS = 10,      /* that are looked up at once: a code, and its coefficient's sign */
    FDL_MAX_QUICK_BITS = 18, /* of a symbol in the table, with its coefficient */
    FDL_MAX_BLOCK_BYTES = 64 * (FDL_MAX_CODE + FDL_MAX_DC_BITS) / 8,
};

typedef struct fdl_code {
    _Alignas(8) uint8_t bits; /* of the code and its coefficient; 0 if it is not in the table */
    uint8_t shift;            /* 64 - bits */
    uint8_t skip, advance;    /* the last coefficient's number becomes (it | skip) + advance */
    uint16_t bias;            /* from the number that those bits make to the coefficient */
    bool bad;
} fdl_code;

typedef struct fdl_codes {
    fdl_code all[4 << FDL_CODE_BITS]; /* for each of the frame's tables */
    const fdl_jpeg_frame *frame;
} fdl_codes;

/* They keep `frame`. */
void fdl_codes_make(fdl_codes *codes, const fdl_jpeg_frame *frame);

/* For what is not in the table. A bad one takes a bit and a coefficient, so that decoding ends. */
fdl_code fdl_codes_search(const fdl_codes *codes, int table, uint64_t window);

/* At least the next 57 bits, at the top. */
static inline uint64_t fdl_bits_at(const uint8_t *stream, size_t position)
{
    uint64_t bytes = 0;
    memcpy(&bytes, stream + position / 8, sizeof bytes);
    return __builtin_bswap64(bytes) << position % 8;
}

static inline int16_t fdl_code_value(const fdl_code *code, uint64_t window)
{
    return (int16_t)((window >> code->shift) + code->bias);
}

/* Copies up to the first marker, without the zero that follows each 0xff. `*from` moves past what
 * was taken, and the end of the copy is returned. */
uint8_t *fdl_unstuff(const uint8_t **from, const uint8_t *end, uint8_t *to);

#endif
