/* Copying pixels out of a view, as they are or as normalised floats. */
#ifndef FDL_IMAGE_KERNELS_PIXELS_H
#define FDL_IMAGE_KERNELS_PIXELS_H

#include <feedline/tensor.h>

#include "image/kernels/kernels.h"
#include "image/view.h"

#define FDL_MAX_CHANNELS 32

/* An output this large will have left the cache before it is read. Stores that bypass the cache
 * avoid reading it first, and leave the next image's working memory in place. */
#define FDL_STREAMED_VALUES (32 << 10)

/* Between views of equal size, channels and depth (any). Only `from` may be mirrored. */
void fdl_pixels_copy(const fdl_kernels *kernels, const fdl_view *from, const fdl_view *to);

/* Each value becomes value * scale + bias in float32, rounded twice, and then `dtype`. */
typedef struct fdl_normalize {
    float scale[FDL_MAX_CHANNELS], bias[FDL_MAX_CHANNELS]; /* never NaN */
    fdl_dtype dtype; /* FDL_FLOAT32, FDL_FLOAT16 or FDL_BFLOAT16 */
    bool planar;     /* CHW rather than HWC */
} fdl_normalize;

/* Whether fdl_pixels_normalize() allows a view of this shape to have a maker. */
bool fdl_normalize_goes_by_rows(const fdl_kernels *kernels, const fdl_view *from);

/* `from` has depth 1 or 2, and may be mirrored. `to` is dense, and aligned to its elements. */
void fdl_pixels_normalize(const fdl_kernels *kernels, const fdl_normalize *normalize,
                          const fdl_view *from, void *to);

#endif
