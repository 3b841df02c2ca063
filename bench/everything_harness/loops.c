#include "loops.h"

#include <stdlib.h>
#include <string.h>

static fdl_error failure;

const char *last_error(void)
{
    return failure.message;
}

static fdl_dtype dtype_named(const char *name)
{
    for (fdl_dtype dtype = 0; dtype <= FDL_TEXT; dtype++) {
        if (strcmp(fdl_dtype_name(dtype), name) == 0)
            return dtype;
    }
    abort();
}

void add_arrays(fdl_pipeline *pipeline, int64_t records, int count, const char *const *names,
                const char *const *dtypes, const int64_t *shapes, const void *const *data)
{
    fdl_array *arrays = calloc((size_t)count, sizeof *arrays);
    if (!arrays)
        abort();
    for (int i = 0; i < count; i++) {
        arrays[i] = (fdl_array){{names[i], dtype_named(dtypes[i]), (int)*shapes++}, data[i]};
        for (int axis = 0; axis < arrays[i].column.ndim; axis++)
            arrays[i].column.shape[axis] = *shapes++;
    }
    fdl_pipeline_add_arrays(pipeline, records, arrays, count);
    free(arrays);
}

void add_arrow(fdl_pipeline *pipeline,
               fdl_status (*open)(void *, struct ArrowArrayStream *, fdl_error *), bool resident)
{
    const fdl_arrow_source source = {sizeof source, open, .resident = resident};
    fdl_pipeline_add_arrow(pipeline, &source);
}

fdl_iterator *open_iterator(const fdl_pipeline *pipeline, const char *const *columns, bool once)
{
    const fdl_options options = {.size = sizeof options,
                                 .epochs = once ? 1 : FDL_ENDLESS,
                                 .epoch_ends = true,
                                 .columns = columns};
    fdl_iterator *iterator = NULL;
    return fdl_iterator_open(pipeline, &options, &iterator, &failure) == FDL_OK ? iterator : NULL;
}

int64_t take_epoch(fdl_iterator *iterator)
{
    int64_t samples = 0;
    fdl_batch *batch = NULL;
    fdl_status status = FDL_OK;
    while ((status = fdl_iterator_next(iterator, &batch, &failure)) == FDL_OK) {
        samples += fdl_batch_size(batch);
        fdl_batch_release(batch);
    }
    return status == FDL_END_OF_EPOCH || status == FDL_END ? samples : -1;
}
