/* A region of a JPEG that a device is to decode, as it follows its recipe: a job, its seek points,
 * and the segments' bytes unless the file is on the device. */
#ifndef FDL_DEVICE_IMAGE_CODED_H
#define FDL_DEVICE_IMAGE_CODED_H

#include "image/codecs/orientation.h"
#include "image/jpeg/index.h"

#include "device/image/jpeg_job.h"

/* `file` is NULL if it is on the device. */
size_t fdl_coded_size(const fdl_seek_plan *plan, const uint8_t *file);
void fdl_coded_write(const fdl_seek_plan *plan, fdl_orientation orientation, const uint8_t *file,
                     fdl_jpeg_job *job);

static inline size_t fdl_coded_point_count(const fdl_jpeg_job *job)
{
    return (size_t)job->mcu_height * (size_t)(job->count + 1);
}

/* From the job to the segments' bytes. */
static inline size_t fdl_coded_stream_start(const fdl_jpeg_job *job)
{
    return sizeof *job + fdl_coded_point_count(job) * sizeof(uint64_t);
}

#endif
