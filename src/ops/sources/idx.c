#include <inttypes.h>

#include "core/base.h"
#include "core/error.h"
#include "core/operator.h"
#include "formats/idx.h"
#include "ops/sources/arrays.h"

typedef struct idx {
    fdl_array_rows rows;
    const char *images, *labels;
} idx;

static fdl_array array_of(const char *name, const fdl_tensor *tensor)
{
    fdl_array array = {{name, tensor->dtype, tensor->ndim - 1}, tensor->data};
    for (int i = 1; i < tensor->ndim; i++)
        array.column.shape[i - 1] = tensor->shape[i];
    return array;
}

static fdl_status read_images(const char *path, fdl_arena *arena, fdl_array *array, int64_t *count,
                              fdl_error *error)
{
    fdl_tensor images;
    FDL_TRY(fdl_idx_read(path, arena, &images, error));
    if (images.ndim == 1)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "%s has one number for each record, like a file of labels, not images",
                        path);
    if (images.ndim == 3)
        images.shape[images.ndim++] = 1;
    *array = array_of("image", &images);
    *count = images.shape[0];
    return FDL_OK;
}

/* Whole-number labels become int64, as they are from every source. */
static fdl_status read_labels(const char *path, int64_t count, fdl_arena *arena, fdl_array *array,
                              fdl_error *error)
{
    fdl_tensor labels;
    FDL_TRY(fdl_idx_read(path, arena, &labels, error));
    if (labels.shape[0] != count)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "there are %" PRId64 " images, but %s has %" PRId64 " labels", count, path,
                        labels.shape[0]);
    *array = array_of("label", &labels);
    if (!fdl_dtype_is_integer(labels.dtype))
        return FDL_OK;

    const int64_t total = fdl_tensor_count(&labels);
    int64_t *wide = fdl_arena_zeroed(arena, (size_t)total, sizeof *wide);
    if (!wide)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < total; i++) {
        wide[i] = (int64_t)fdl_tensor_number(&labels, i);
        array->column.class_count = FDL_MAX(array->column.class_count, wide[i] + 1);
    }
    array->column.dtype = FDL_INT64;
    array->data = wide;
    return FDL_OK;
}

static fdl_status open_idx(void *state, fdl_operator *op, fdl_error *error)
{
    idx *self = state;
    fdl_array arrays[2];
    fdl_array_set set = {.arrays = arrays, .array_count = self->labels ? 2 : 1};
    FDL_TRY(read_images(self->images, &op->arena, &arrays[0], &set.record_count, error));
    if (self->labels)
        FDL_TRY(read_labels(self->labels, set.record_count, &op->arena, &arrays[1], error));
    return fdl_array_rows_open(&self->rows, &set, op, error);
}

const fdl_descriptor fdl_idx_op = {
    .name = "idx",
    .help = "Reads MNIST's format, plain or gzip, into memory. Columns: `image` (grey ones as "
            "[height, width, 1]), `label` and `index`.",
    .kind = FDL_SOURCE,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(idx, images, TEXT), .required = true, .help = "The file of images."},
            {FDL_PARAM(idx, labels, TEXT), .help = "The file of labels."},
            {0},
        },
    .state_size = sizeof(idx),
    .open = open_idx,
    .run = fdl_array_rows_run,
    .run_chunk = fdl_array_rows_run_chunk,
    .prefetch = fdl_array_rows_prefetch,
    .peek = fdl_array_rows_peek,
};
