/* What a recipe holds in place of pixels when the device is to decode a region of a JPEG: a job,
 * then its seek points, and then the segments' bytes unless the file is on the device. */
#ifndef FDL_DEVICE_IMAGE_CODED_H
#define FDL_DEVICE_IMAGE_CODED_H

#include "image/codecs/orientation.h"
#include "image/jpeg/index.h"

#include "device/image/jpeg_job.h"

/* `file` is NULL if the file is on the device. */
size_t fdl_coded_size(const fdl_seek_plan *plan, const uint8_t *file);
void fdl_coded_write(const fdl_seek_plan *plan, fdl_orientation orientation, const uint8_t *file,
                     fdl_jpeg_job *job);

static inline size_t fdl_coded_point_count(const fdl_jpeg_job *job)
{
    return (size_t)job->mcu_height * (size_t)(job->count + 1);
}

/* The offset of the segments' bytes from the start of the job. */
static inline size_t fdl_coded_stream_start(const fdl_jpeg_job *job)
{
    return sizeof *job + fdl_coded_point_count(job) * sizeof(uint64_t);
}

#endif
