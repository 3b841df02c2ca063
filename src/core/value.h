/* A tensor together with whatever keeps its data alive. */
#ifndef FDL_CORE_VALUE_H
#define FDL_CORE_VALUE_H

#include "core/arena.h"
#include "core/pool.h"
#include "core/tensor.h"

/* A value that is *kept* owns its data, through a reference to `buffer` or in `small`, so only
 * fdl_value_move() may move it. A plain copy of the struct only borrows. A zeroed value keeps
 * nothing. */
typedef struct fdl_value {
    fdl_tensor tensor;
    void *buffer; /* from a pool; NULL if the data is elsewhere */
    uint64_t small;
} fdl_value;

/* Makes `kept` own what `value` shows, by reference where it can, and drops what it held. False
 * when out of memory. */
bool fdl_value_keep(fdl_value *kept, const fdl_value *value, fdl_pool *pool);

/* The same, but host data always lies at the start of a buffer. */
bool fdl_value_keep_in_buffer(fdl_value *kept, const fdl_value *value, fdl_pool *pool);

static inline void fdl_value_drop(fdl_value *kept)
{
    if (kept->buffer)
        fdl_buffer_release(kept->buffer);
    kept->buffer = NULL;
}

/* Hands a kept value over to `to`, which keeps nothing yet. */
static inline void fdl_value_move(fdl_value *to, fdl_value *kept)
{
    *to = *kept;
    if (kept->tensor.data == &kept->small)
        to->tensor.data = &to->small;
    kept->buffer = NULL;
}

/* A value of one string may have sidecars: more strings after it, which say something of its bytes
 * and which the user never sees. They are kept and copied with it, and end when it is written anew.
 * Its unused first length counts them. */
static inline int fdl_tensor_sidecar_count(const fdl_tensor *tensor)
{
    return tensor->ndim == 0 && tensor->dtype == FDL_BYTES ? (int)tensor->shape[0] : 0;
}

/* All of the strings as one tensor, for measuring and copying. */
static inline fdl_tensor fdl_tensor_with_sidecars(const fdl_tensor *tensor)
{
    const int count = fdl_tensor_sidecar_count(tensor);
    return count == 0 ? *tensor : (fdl_tensor){tensor->data, FDL_BYTES, FDL_HOST, 1, {1 + count}};
}

/* Gives a borrowed value these sidecars, which it borrows too. False when out of memory. */
bool fdl_value_attach_sidecars(fdl_value *value, const fdl_string *sidecars, int count,
                               fdl_arena *scratch);

/* The bytes that a tensor's strings point to, with their zero bytes; 0 for numbers. */
size_t fdl_tensor_payload(const fdl_tensor *tensor);

/* Copies the elements to `to`, and any payload to `*payload`, which moves past it. */
void fdl_tensor_copy(const fdl_tensor *from, void *to, char **payload);

/* Copies numbers to the corner of a dense array at `to`, whose `shape` is nowhere smaller. */
void fdl_tensor_copy_into(const fdl_tensor *from, void *to, const int64_t *shape);

/* Sets every element to a number that the dtype can hold. */
void fdl_tensor_fill(const fdl_tensor *tensor, double number);

#endif
