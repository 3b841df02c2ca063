/* A tensor together with whatever keeps its data alive. */
#ifndef FDL_CORE_VALUE_H
#define FDL_CORE_VALUE_H

#include "core/arena.h"
#include "core/pool.h"
#include "core/tensor.h"

/* A value is either *kept* or borrowed. A kept value owns its data: it holds a reference to
 * `buffer`, or has the data in `small`. Only fdl_value_move() may move a kept value, because a
 * plain copy of the struct merely borrows. A zeroed value owns nothing. */
typedef struct fdl_value {
    fdl_tensor tensor;
    void *buffer; /* from a pool; NULL if the data is elsewhere */
    union {
        uint64_t number;
        struct {
            fdl_string string;
            char bytes[24];
        };
    } small; /* a few numbers, or one short string */
} fdl_value;

/* Makes `kept` own the data of `value`, and releases what `kept` held before. The data is shared if
 * it is in a pool buffer, and else copied. False when out of memory. */
bool fdl_value_keep(fdl_value *kept, const fdl_value *value, fdl_pool *pool);

/* The same, but host data always lies at the start of a buffer. */
bool fdl_value_keep_in_buffer(fdl_value *kept, const fdl_value *value, fdl_pool *pool);

static inline void fdl_value_drop(fdl_value *kept)
{
    if (kept->buffer)
        fdl_buffer_release(kept->buffer);
    kept->buffer = NULL;
}

/* Hands a kept value over to `to`, which owns nothing yet. */
static inline void fdl_value_move(fdl_value *to, fdl_value *kept)
{
    *to = *kept;
    if (kept->tensor.data == &kept->small) {
        to->tensor.data = &to->small;
        if (fdl_dtype_is_string(to->tensor.dtype))
            to->small.string.data = to->small.bytes;
    }
    kept->buffer = NULL;
}

/* A value of one string may have sidecars: further strings that describe its bytes, such as a seek
 * index. The user never sees them. They are kept and copied with the value, and are discarded when
 * the column is written again. Their number is stored in shape[0], which such a value does
 * not use. */
static inline int fdl_tensor_sidecar_count(const fdl_tensor *tensor)
{
    return tensor->ndim == 0 && tensor->dtype == FDL_BYTES ? (int)tensor->shape[0] : 0;
}

/* The string and its sidecars as one tensor, for measuring and copying. */
static inline fdl_tensor fdl_tensor_with_sidecars(const fdl_tensor *tensor)
{
    const int count = fdl_tensor_sidecar_count(tensor);
    return count == 0 ? *tensor : (fdl_tensor){tensor->data, FDL_BYTES, FDL_HOST, 1, {1 + count}};
}

/* Attaches sidecars to a borrowed value. The sidecars are borrowed too.
 * False when out of memory. */
bool fdl_value_attach_sidecars(fdl_value *value, const fdl_string *sidecars, int count,
                               fdl_arena *scratch);

/* The bytes that a tensor's strings point to, with their zero bytes; 0 for numbers. */
size_t fdl_tensor_payload(const fdl_tensor *tensor);

/* Copies the elements to `to`, and any payload to `*payload`, which moves past it. */
void fdl_tensor_copy(const fdl_tensor *from, void *to, char **payload);

/* Copies numbers to the corner of a dense array at `to`, whose `shape` is at least as large along
 * every axis. */
void fdl_tensor_copy_into(const fdl_tensor *from, void *to, const int64_t *shape);

/* Sets every element to a number that the dtype can hold. */
void fdl_tensor_fill(const fdl_tensor *tensor, double number);

#endif
