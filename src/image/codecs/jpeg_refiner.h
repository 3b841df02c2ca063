/* Takes a progressive JPEG's refinement scans away from libjpeg, and gives them to refinement.h.
 *
 * libjpeg reads each scan's header. The scan is then decoded into libjpeg's blocks, and the source
 * is moved past it. libjpeg finds a scan with no data: it warns, spoils the first block, which is
 * put back, and leaves all other blocks alone. */
#ifndef FDL_IMAGE_CODECS_JPEG_REFINER_H
#define FDL_IMAGE_CODECS_JPEG_REFINER_H

#include <stdbool.h>
#include <stdint.h>

#include "image/codecs/jpeg_memory.h"

/* Starts zeroed for each image. */
typedef struct fdl_jpeg_refiner {
    bool is_off, was_used;
    int scan_number; /* at the previous step */
    uint8_t *data;   /* a buffer for one scan, without its byte stuffing */
    /* Set only while libjpeg reads the first row of a scan that was already decoded here. libjpeg's
     * warnings must then be ignored. */
    JCOEF *first_block;
    JBLOCK saved; /* the right content of `first_block` */
} fdl_jpeg_refiner;

/* Call this from the progress monitor. libjpeg's memory manager must be an fdl_jpeg_memory. Returns
 * false if a scan has a flaw. libjpeg alone must then decode the image, from its start. */
bool fdl_jpeg_refiner_step(fdl_jpeg_refiner *refiner, j_decompress_ptr info);

#endif
