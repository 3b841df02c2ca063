/* Decoding a file in one call, and the checks that every format must pass. */
#ifndef FDL_TESTS_IMAGE_OUTCOME_H
#define FDL_TESTS_IMAGE_OUTCOME_H

#include "image/codecs/bytes.h"
#include "image/codecs/decode.h"

/* Zeroed, it asks for the whole upright picture as RGB bytes, from a new decoder. */
typedef struct request {
    int channels, depth, shrink;
    fdl_rect region;
    bool ignore_exif;
    int64_t max_pixels;
    fdl_bytes index; /* a seek index to decode by, with the kernels of `isa` */
    fdl_isa isa;
    fdl_decoder *decoder; /* used instead, with its own options */
} request;

typedef struct outcome {
    fdl_status status;
    fdl_error error;
    fdl_image_header header;
    fdl_view picture;    /* in test_memory() */
    size_t scratch_size; /* what the decoder took from its arena */
} outcome;

fdl_decoder *new_decoder(request asked);
outcome try_to_decode(fdl_bytes file, request asked);

/* Fails the test unless it succeeds. */
fdl_view decode(fdl_bytes file, request asked);

/* Expects bad data, with `words` in the message. */
void expect_refusal(fdl_bytes file, request asked, const char *words);

/* Compares `count` random regions with the whole picture, at each shrink on offer. */
void expect_exact_regions(fdl_bytes file, request asked, int count);

#endif
