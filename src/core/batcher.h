/* What an operator that makes batches declares. The engine fills the batches, because many workers
 * may share each batch. */
#ifndef FDL_CORE_BATCHER_H
#define FDL_CORE_BATCHER_H

#include "core/schema.h"

typedef struct fdl_batcher {
    int64_t size;
    bool drop_last;
    /* Columns of varying shape are padded, and their lengths follow the other columns. */
    bool pads;
    double pad_value;
    int64_t pad_multiple;
    struct fdl_open_batches *open_batches; /* NULL where all batches have one size */
} fdl_batcher;

static inline bool fdl_batcher_pads(const fdl_batcher *batcher, const fdl_field *field)
{
    return batcher->pads && !field->fixed && !fdl_dtype_is_string(field->column.dtype);
}

/* The steps that all ranks take, when their passes have from `least` to `most` samples. */
static inline int64_t fdl_batcher_steps(const fdl_batcher *batcher, int64_t least, int64_t most)
{
    return (batcher->drop_last ? least : most + batcher->size - 1) / batcher->size;
}

#endif
